"""Many settings of one scenario: sweeps, the search for a mechanism, and the search for what breaks it."""
