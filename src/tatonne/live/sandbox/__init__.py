"""A stand-in for an indexer's stack and The Graph's gateway, over real HTTP on loopback."""
