"""Price queries with Agora cost models, and measure what they cost to serve."""
