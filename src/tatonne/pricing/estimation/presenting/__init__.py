"""A backtest as a Result: its words, tables and panels, and a scenario of the fitted market."""
