"""The simulated market: who wants what, how it clears, and how a run is scored."""
