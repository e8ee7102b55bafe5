"""Rules that set a price. Each runs in the simulator and, through `Pricer`, in a real service."""
