"""The mechanisms that split queries between sellers."""
