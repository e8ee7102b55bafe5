"""Design, stress-test and run prices and economic policies with learning agents."""
