"""From TOML to plans, and from plans to one checked Result."""
