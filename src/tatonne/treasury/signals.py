"""What learnt policies see and do: a few signals of order 1, and one number that tilts buy-backs against payouts."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from tatonne.learners.tasks import Task
from tatonne.treasury.world import LOOK_AHEAD, Treasury, View

NAMES = ("n1", "n2", "n4", "n8", "cash", "stock", "size")
SHORTFALL = "shortfall(k) = tokens to add to the supply for the price to be on target in k steps, given the forecast"
_FAR = 5.0
"""Signals are cut to this size, so that a wild path cannot swamp training."""


def read(view: View) -> Array:
    """The signals that `NAMES` lists, from what a controller sees."""
    unit = view.most_buy_back
    needs = view.shortfalls * view.target / unit
    trends = (needs[1:] - needs[0]) / (LOOK_AHEAD[1:] - 1).astype(needs.dtype)
    reserves = jnp.tanh(jnp.stack([view.dollars, view.tokens * view.target / 3]) / unit)
    return jnp.concatenate([needs[:1], trends, reserves, view.income[None] / unit]).clip(-_FAR, _FAR)


def control(view: View, tilt: Array) -> Array:
    """The buy-back, payout and premium for a tilt, which is a share of the buy-back limit."""
    dollars = view.most_buy_back * tilt
    return jnp.stack([view.income - dollars, (view.income + dollars) / view.target, 0])


def task(world: Treasury, steps: int, tilts: np.ndarray | None = None) -> Task:
    """The treasury for a learner, whose action is an index into `tilts` or else a vector of one tilt."""

    def decode(view: View, action: Array) -> Array:
        return control(view, action[0] if tilts is None else jnp.asarray(tilts)[action])

    return Task.of(world, steps, read, decode, reward_scale=world.costs.buy_back * world.bounds.buy_back**2)


def as_sum(weights: np.ndarray, names: Sequence[str]) -> str:
    """Signed terms of a formula, as in "+ 0.5 * n1 - 2 * n2"."""
    return " ".join(f"{'-' if w < 0 else '+'} {abs(w):.6g} * {name}" for w, name in zip(weights, names, strict=True))


def explained(tilt: str) -> str:
    """A formula for the tilt `a`, between the signals' definitions and what is done with it."""
    lines = [
        "L = the buy-back limit",
        SHORTFALL,
        "n1 = shortfall(1) * target / L",
        "nk = (shortfall(k) - shortfall(1)) * target / L / (k - 1), for k = 2, 4, 8",
        "cash = tanh(dollars / L); stock = tanh(tokens * target / (3 * L)); size = income / L",
        f"each of these signals is kept between -{_FAR:g} and {_FAR:g}",
        tilt,
        "buy-back = income - a * L\npayout = (income + a * L) / target\npremium = 0",
    ]
    return "\n".join(lines)
