"""One query of a log, whatever kind of log it came from."""

Entry = tuple[str, str, str, float | None]
"""Deployment, query, variables, and milliseconds if it was timed. A plain tuple, as there are millions."""
