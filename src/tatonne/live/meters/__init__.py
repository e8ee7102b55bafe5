"""Measuring what sold: Prometheus counters, scraped or queried, and The Graph's receipts."""
