"""Pricing seats over a selling season, on networks where rivals meet."""
