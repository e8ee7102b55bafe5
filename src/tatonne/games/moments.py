"""When to look at learners, whose play changes most at the start."""

import numpy as np


def log_spaced(first: int, last: int, count: int) -> list[int]:
    """Up to `count` rounds in rising order, evenly spaced on a log axis. If there is only one, it is the last."""
    return np.unique(np.geomspace(last, first, count).round().astype(int)).tolist()
