"""What the daemon stores, and who may write it."""
