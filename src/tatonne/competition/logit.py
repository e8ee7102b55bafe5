"""Logit demand, which both airlines and oligopolists face."""

import numpy as np


def shares(utilities: np.ndarray) -> np.ndarray:
    """The chance of each option on the last axis, when buying nothing has utility 0. An option at −∞ is closed."""
    top = np.maximum(utilities.max(axis=-1, keepdims=True), 0)
    weights = np.exp(utilities - top)
    return weights / (np.exp(-top) + weights.sum(axis=-1, keepdims=True))
