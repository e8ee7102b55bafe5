"""Value and policy iteration on a finite Markov decision process given as arrays.

`transitions[s, a, s']` are probabilities. `rewards[s, a]` is -inf for an action that is not allowed.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from tatonne.control.episodes import best_total
from tatonne.control.process import MOST_SWEEPS, Process, Solved
from tatonne.core.errors import InputError


def value_iteration(transitions: ArrayLike, rewards: ArrayLike, discount: float, tolerance: float = 1e-9) -> Solved:
    """Solve a finite MDP by applying V ← max (r + γ P V) until the values settle.

    Args:
        transitions: Probabilities by state, action and next state.
        rewards: By state and action, with -inf for an action that is not allowed.
        discount: γ, from 0 to 1. At 1 nothing bounds the error, so policy iteration gives the answer.
        tolerance: How far the values may be from the optimum.

    Returns:
        The best action in each state, and each state's value.
    """
    if discount == 1:
        return policy_iteration(transitions, rewards, discount)
    return _process(*_checked(transitions, rewards, discount), discount).iterate_values(tolerance, 100 * MOST_SWEEPS)


def policy_iteration(transitions: ArrayLike, rewards: ArrayLike, discount: float) -> Solved:
    """Solve a finite MDP by evaluating a policy exactly and improving it, until no action is better.

    Args:
        transitions: Probabilities by state, action and next state.
        rewards: By state and action, with -inf for an action that is not allowed.
        discount: From 0 to 1. A discount of 1 needs an end: a state that every action stays in, with no reward.

    Returns:
        The best action in each state, and each state's value.

    Example:
        >>> from tatonne import control
        >>> moves = [[[1, 0], [0, 1]], [[1, 0], [0, 1]]]
        >>> control.policy_iteration(moves, [[0, -1], [0, 2]], discount=0.5).values.tolist()
        [1.0, 4.0]
    """
    chances, gains = _checked(transitions, rewards, discount)
    if discount < 1:
        return _process(chances, gains, discount).iterate_policies()
    states = np.arange(len(gains))
    is_idle = (chances[states, :, states] == 1) & (gains == 0)
    is_end = (is_idle | ~np.isfinite(gains)).all(axis=1)
    may_end = chances[..., is_end].any(axis=-1)
    return best_total(_process(chances * ~is_end, gains, discount), may_end.ravel(), str)


def _process(chances: np.ndarray, gains: np.ndarray, discount: float) -> Process:
    return Process(gains, sparse.csr_array(discount * chances.reshape(gains.size, -1)), discount)


def _checked(transitions: ArrayLike, rewards: ArrayLike, discount: float) -> tuple[np.ndarray, np.ndarray]:
    """The transitions, with rounding taken out of their sums, and the rewards."""
    moves, gains = np.asarray(transitions, float), np.asarray(rewards, float)
    if not 0 <= discount <= 1:
        raise InputError(f"discount = {discount}: it must be from 0 to 1.")
    if gains.ndim != 2 or moves.shape != (*gains.shape, len(gains)):
        raise InputError(f"transitions {moves.shape} and rewards {gains.shape} must be shaped (S, A, S) and (S, A).")
    if not np.isfinite(gains.max(1)).all():
        raise InputError(f"state {np.isfinite(gains.max(1)).argmin()} needs an action with a finite reward.")
    if not ((moves >= 0).all() and np.allclose(moves.sum(2)[np.isfinite(gains)], 1, rtol=0, atol=1e-6)):
        raise InputError("each transitions[state, action] must be probabilities that add up to 1.")
    return moves / np.maximum(moves.sum(2, keepdims=True), 1e-300), gains
