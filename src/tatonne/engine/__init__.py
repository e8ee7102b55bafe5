"""Runs agents in a world: compiled and batched over seeds, or step by step for plain Python."""
