"""From the fits to a price for each product, or the reason why none can be given."""
