"""Places to sell: The Graph, and any metered service."""
