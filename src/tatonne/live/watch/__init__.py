"""What the daemon shows: the status page, health and metrics."""
