"""Direct solvers. Each verifies its answer before returning it."""
