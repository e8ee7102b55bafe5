"""From a table of past sales, as its owner keeps it, to one row for each product, store and period."""
