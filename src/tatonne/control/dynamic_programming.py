"""Value and policy iteration on a finite Markov decision process.

`transitions[s, a, s']` are probabilities. `rewards[s, a]` is -inf for an action that is not allowed.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tatonne.core.errors import InputError


class Solved(NamedTuple):
    policy: np.ndarray
    """The best action in each state."""
    values: np.ndarray


def value_iteration(transitions: ArrayLike, rewards: ArrayLike, discount: float, tolerance: float = 1e-9) -> Solved:
    """Apply V ← max (r + γ P V) until the values are within `tolerance` of the optimum."""
    moves, gains = _checked(transitions, rewards, discount)
    values = np.zeros(len(gains))
    while True:
        worth = gains + discount * (moves @ values)
        change, values = worth.max(1) - values, worth.max(1)
        # MacQueen's bounds: the optimum lies within these multiples of the least and greatest change.
        low, high = discount / (1 - discount) * np.array([change.min(), change.max()])
        if high - low <= tolerance or np.ptp(change) <= 1e-14 * np.abs(values).max():
            return Solved(worth.argmax(1), values + (low + high) / 2)


def policy_iteration(transitions: ArrayLike, rewards: ArrayLike, discount: float) -> Solved:
    """Evaluate a policy exactly and improve it, until no action is better."""
    moves, gains = _checked(transitions, rewards, discount)
    states, policy = np.arange(len(gains)), gains.argmax(1)
    while True:
        values = np.linalg.solve(np.eye(len(gains)) - discount * moves[states, policy], gains[states, policy])
        worth = gains + discount * (moves @ values)
        is_better = worth.max(1) > worth[states, policy] + 1e-12 * np.abs(values).max()
        if not is_better.any():
            return Solved(policy, values)
        policy = np.where(is_better, worth.argmax(1), policy)


def _checked(transitions: ArrayLike, rewards: ArrayLike, discount: float) -> tuple[np.ndarray, np.ndarray]:
    moves, gains = np.asarray(transitions, float), np.asarray(rewards, float)
    if not 0 <= discount < 1:
        raise InputError(f"discount = {discount}: it must be at least 0 and below 1.")
    if gains.ndim != 2 or moves.shape != (*gains.shape, len(gains)):
        raise InputError(f"transitions {moves.shape} and rewards {gains.shape} must be shaped (S, A, S) and (S, A).")
    if not np.isfinite(gains.max(1)).all():
        raise InputError(f"state {np.isfinite(gains.max(1)).argmin()} needs an action with a finite reward.")
    if not ((moves >= 0).all() and np.allclose(moves.sum(2)[np.isfinite(gains)], 1, rtol=0, atol=1e-6)):
        raise InputError("each transitions[state, action] must be probabilities that add up to 1.")
    return moves / np.maximum(moves.sum(2, keepdims=True), 1e-300), gains
