"""Estimating how sales answer to price, apart from all else that moves them."""
