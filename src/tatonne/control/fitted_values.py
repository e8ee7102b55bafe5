"""Fitted value iteration: dynamic programming by regression, for continuous states."""

import numpy as np
from numpy.typing import ArrayLike

from tatonne.control.problem import AnyArray
from tatonne.core.errors import InputError

_FAR = 30
"""A term this many times larger or smaller than 1 is rescaled."""
_DIVERGED = 100
"""Values this many times larger than the rewards can add up to have diverged."""


def quadratic_values(form: AnyArray, states: AnyArray, choices: np.ndarray) -> AnyArray:
    """Evaluate Q(s, a) = z' form z, where z = (1, s, a). It works on NumPy and JAX arrays.

    Args:
        form: From `fitted_value_iteration`.
        states: One state, or a row for each of several.
        choices: A row for each action to value.

    Returns:
        The values, with a last axis for the choices.
    """

    def times(rows: AnyArray, matrix: AnyArray) -> AnyArray:
        # For one state the product is spelt out as a sum, which JAX can compile into its caller's kernel.
        return (rows[..., None] * matrix).sum(-2) if states.ndim == 1 else rows @ matrix

    state, action = slice(1, 1 + states.shape[-1]), slice(1 + states.shape[-1], None)
    of_state = form[0, 0] + ((2 * form[0, state] + times(states, form[state, state])) * states).sum(-1)
    of_both = 2 * times(form[0, action] + times(states, form[state, action]), choices.T)
    of_action = (times(choices, form[action, action]) * choices).sum(-1)
    return of_state[..., None] + of_both + of_action


def _units(terms: np.ndarray) -> np.ndarray:
    """Each column's typical size, where that is far from 1. Unscaled, the regression would drop the smaller terms."""
    sizes = np.sqrt((terms**2).mean(axis=0))
    is_far = (sizes > _FAR) | ((sizes < 1 / _FAR) & (sizes > 0))
    return np.where(is_far, sizes, 1)


def fitted_value_iteration(
    states: ArrayLike,
    actions: ArrayLike,
    rewards: ArrayLike,
    next_states: ArrayLike,
    choices: ArrayLike,
    discount: float = 0.9,
    iterations: int = 50,
) -> np.ndarray:
    """Regress r + γ max Q(s', ·) on the squares and products of (1, s, a), over and over.

    Args:
        states: A row for each sampled transition: where it began.
        actions: The action taken in each.
        rewards: What each earned.
        next_states: Where each ended.
        choices: A row for each action over which the maximum is taken.
        discount: γ.
        iterations: How many regressions to run.

    Returns:
        The symmetric matrix of the quadratic Q function, for `quadratic_values`.

    Raises:
        InputError: If the values diverge.
    """
    here, taken, there, options = (
        np.asarray(rows, float).reshape(np.shape(rows)[0], -1) for rows in (states, actions, next_states, choices)
    )
    gains = np.asarray(rewards, float)
    terms = np.hstack([np.ones((len(here), 1)), here, taken])
    units = _units(terms)
    rows, columns = np.triu_indices(terms.shape[1])
    sizes = units[rows] * units[columns]
    regress = np.linalg.pinv(terms[:, rows] * terms[:, columns] / sizes, rcond=1e-6) / sizes[:, None]
    form = np.zeros((terms.shape[1],) * 2)
    for count in range(1, iterations + 1):
        targets = gains + discount * quadratic_values(form, there, options).max(-1)
        if not np.abs(targets).max() <= _DIVERGED * count * np.abs(gains).max():
            raise InputError("fitted value iteration diverged. Lower the discount, or sample more states.")
        upper = np.zeros_like(form)
        upper[rows, columns] = regress @ targets
        form = (upper + upper.T) / 2
    return form
