"""What strategic holders can take from a controller by trading against its reactions.

They know the policy, and have `stake` tokens to dump and the dollars to corner as many. Their trades move the price
along the Cambridge curve. The gain is what the trades earn, less what the same trades would earn from a treasury
that did not react: so a bet on the forecast's trend does not count.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from scipy.optimize import minimize

from tatonne.core.compiling import compiled_once
from tatonne.core.contracts import Agent, Key, Outcome
from tatonne.core.errors import InputError
from tatonne.core.types import Tensor
from tatonne.engine.rollout import signals
from tatonne.engine.seating import seated_agent
from tatonne.engine.wrapping import Wrapper
from tatonne.treasury.rollouts import system_of
from tatonne.treasury.world import State, Treasury

_MOST_PROBES = 36
"""In a longer run, positions are held over blocks of steps."""
_ROUNDING = 1e-12
"""A gain below this share of the market's capitalisation is none."""
_PERIODS = (2, 3, 4, 6, 8, 12, 18)
"""Of the square waves, dumping and cornering in turn, from which the search starts."""


class Attack(NamedTuple):
    """The most profitable trades that were found against a controller."""

    gain: float
    """In dollars. It is the best that the search found, so the true figure may be higher."""
    round_trip: float
    """The gain of holders who end with what they began with. Above 0, the controller is a money pump."""
    sold: np.ndarray
    """Tokens that the holders have sold, net, when the treasury acts at each step."""


class _Trades(NamedTuple):
    gain: float
    sold: np.ndarray


def extraction(world: Treasury, controller: Agent, steps: int, stake: float) -> Attack:
    """Search for the trades that gain most from a controller's reactions, along the forecast and without shocks.

    Args:
        world: The treasury.
        controller: A fitted controller, or any compiled agent that can run the treasury.
        steps: The length of the run.
        stake: The tokens that the holders can dump or corner, below half the supply.

    Returns:
        The holders' `gain` in dollars, their gain on a `round_trip`, and the tokens that they have `sold` at each step.
    """
    if not 0 < stake < world.supply / 2:
        raise InputError(f"stake = {stake:g}: it must be above 0 and below half the supply of {world.supply:g}.")
    with jax.enable_x64(True):
        parts = jax.device_put((world.replace(shocks=None), seated_agent(controller, world, world.roles()[0])))
        program = compiled_once(_floats, *parts, np.zeros(steps + 1))
        calm, caps = map(np.asarray, program(*parts, np.zeros(steps + 1)))

        def reaction(sold: np.ndarray) -> np.ndarray:
            return np.asarray(program(*parts, sold)[0]) - calm

        def gain(sold: np.ndarray, issued: np.ndarray) -> float:
            earned = _proceeds(sold, calm + issued, caps) - _proceeds(sold, calm, caps)
            is_rounding = abs(earned) < _ROUNDING * caps.mean()
            return 0.0 if is_rounding else float(np.nan_to_num(earned, nan=-np.inf))

        # Positions are held over blocks of steps, and the last step is a block of its own.
        count = min(steps, _MOST_PROBES)
        basis = stake * np.eye(count + 1)[np.arange(steps + 1) * count // steps]
        response = np.column_stack([(reaction(column) - reaction(-column)) / 2 for column in basis.T])
        # To first order, a token sold gains -price / supply for each token that the treasury has issued.
        form = -np.diff(basis, axis=0, prepend=0).T @ ((caps / calm**2)[:, None] * response)

        def best(free: int) -> _Trades:
            """Climb the first-order gain from several shapes, then play each out. Only `free` blocks may be open."""
            blocks, own = np.arange(free), form[:free, :free]
            shapes = [(blocks + 1) / free, *(np.where(blocks % n < n / 2, 1.0, -1.0) for n in _PERIODS)]
            shapes += [_climb(own + own.T, shape) for shape in shapes]
            trials = [basis[:, :free] @ (sign * shape) for shape in shapes for sign in (1, -1)]
            found = [_Trades(gain(sold, reaction(sold)), sold) for sold in trials]
            return max([_Trades(0.0, np.zeros(steps + 1)), *found], key=attrgetter("gain"))

        closed, left_open = best(count), best(count + 1)
    most = max(closed, left_open, key=attrgetter("gain"))
    return Attack(most.gain, closed.gain, most.sold)


def _climb(form: np.ndarray, first: np.ndarray) -> np.ndarray:
    form = form / max(np.abs(form).max(), 1e-300)
    bounds = [(-1, 1)] * len(first)
    return minimize(lambda x: (-x @ form @ x / 2, -form @ x), first, jac=True, bounds=bounds, method="TNC").x


def _proceeds(sold: np.ndarray, supply: np.ndarray, caps: np.ndarray) -> float:
    """Selling from supply S to S' at the price cap / S brings in cap · log(S' / S)."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return float((caps * np.log((supply + sold) / (supply + np.append(0, sold[:-1])))).sum())


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _Traded(Wrapper):
    """The treasury, where holders trade just before each of its decisions."""

    sold: Array

    def _after_trade(self, state: State) -> State:
        books, trade = state.books, jnp.diff(self.sold, prepend=0.0)[state.step]
        supply = books.supply + trade
        return state._replace(books=books._replace(supply=supply, price=books.price * books.supply / supply))

    def init(self, key: Key) -> State:
        return self._after_trade(self.world.init(key))

    def step(self, key: Key, state: State, actions: Mapping[str, Array]) -> tuple[State, Outcome]:
        books, (after, outcome) = state.books, self.world.step(key, state, actions)
        flows = {"float": books.supply - self.sold[state.step], "cap": books.supply * books.price}
        return self._after_trade(after), Outcome(outcome.rewards, flows)


def _floats(world: Treasury, agent: Agent, sold: Array) -> tuple[Tensor, Tensor]:
    """At each step, the supply without the holders' own sales, and the market's capitalisation."""
    found = signals(system_of(world, agent)._replace(world=_Traded(world, sold)), 0, len(sold))
    return found["float"], found["cap"]
