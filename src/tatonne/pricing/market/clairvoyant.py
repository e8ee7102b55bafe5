"""The benchmark: what the learning sellers would earn by posting the best common price at every step.

The clairvoyant knows the budget, the traffic, the rules and each fixed rival's distribution, but not the
rival's draws. It foresees how a rival who follows will answer, and where buyers' memories will settle.
Its earnings are tabulated once over the budgets and traffic that can occur.
"""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.ndimage import map_coordinates
from jaxtyping import Array, Float
from scipy.special import ndtri

from tatonne.core.params import Numbers, Params
from tatonne.core.plan import Group
from tatonne.pricing.arrays import BySeller, Index, Scalar
from tatonne.pricing.market.schedules import Constant, Schedule, Span
from tatonne.pricing.sellers.fixed import FixedLogNormal, FixedPrice
from tatonne.pricing.sellers.follower import Follower
from tatonne.pricing.trade import UNLIMITED

_GRID = np.geomspace(1e-3, 1e2, 60)
"""The asks that are tried first, in units of the budget."""
_KNOTS = 49
"""Levels of the budget, and of the traffic, between which the best earnings are interpolated."""
_DRAWS, _FEWEST_DRAWS, _MOST_RIVAL_ASKS = 512, 16, 8192
"""Draws of random rivals' asks. A large market gets fewer, to bound the asks in all."""

Earnings = Callable[[BySeller, Scalar, Scalar], Float[Array, "2 sellers"]]
"""Asks, budget and traffic to each seller's revenue and profit for each query offered."""
_ZOOMS, _ZOOM, _NARROWING = 6, np.linspace(-1, 1, 8), 0.25
"""The search then looks about the best ask so many times, at these offsets, each time over this part of the range."""
_JUST_UNDER = 1 - 1e-6
"""A little further under a cliff than float32 can round."""
_WIDEST_SPAN = 1000
"""A level that can fall to 0 is tabulated down to its highest over this."""


class Clairvoyant(Params):
    """A seller who knows the market. It stands in for the subjects: the learners or, if none, the first group."""

    is_subject: Numbers
    """For each seller, 1 if it is a subject."""
    is_subject_group: Numbers
    """The same for each group."""
    rival_asks: Numbers
    """Stratified draws of every seller's ask, shaped (draws, sellers)."""
    rival_medians: Numbers
    rival_ratios: Numbers
    """For a rival who follows, its ask over the subjects'; `rival_asks` is then its floor. 0 for all others."""
    unit: Numbers
    """Each seller's price when it asks just the budget of what it sells."""
    objectives: int
    """2 when profit differs from revenue."""
    knots: tuple[int, int]
    """How many budgets and traffics are tabulated; 1 where earnings simply scale."""

    @classmethod
    def facing(cls, groups: Sequence[Group], budget: Schedule, traffic: Schedule, unit: np.ndarray) -> "Clairvoyant":
        """The clairvoyant for these groups of sellers."""
        is_rival = np.array([isinstance(group.agent, FixedPrice | FixedLogNormal | Follower) for group in groups])
        is_rival[0] &= not is_rival.all()
        agents = [group.agent if rival else None for group, rival in zip(groups, is_rival, strict=True)]
        medians, spreads, ratios, floors = (
            np.array([getattr(agent, name, 0.0) for agent in agents]) for name in ("price", "spread", "ratio", "floor")
        )
        medians = np.where(ratios > 0, np.maximum(floors, [group.traits.cost for group in groups]), medians)
        counts = [group.count for group in groups]
        affordable = _MOST_RIVAL_ASKS // sum(counts)
        draws = min(max(affordable, _FEWEST_DRAWS), _DRAWS) if spreads.any() else 1
        strata = np.tile(ndtri((np.arange(draws) + 0.5) / draws)[:, None], sum(counts))
        normals = np.random.default_rng(0).permuted(strata, axis=0)
        has_cost = any(group.traits.cost for group in groups)
        by_budget = (is_rival.any() or has_cost) and not isinstance(budget, Constant)
        by_traffic = any(group.traits.capacity < UNLIMITED for group in groups) and not isinstance(traffic, Constant)
        return cls(
            is_subject=np.repeat(~is_rival, counts),
            is_subject_group=~is_rival,
            rival_asks=np.repeat(medians, counts) * np.exp(np.repeat(spreads, counts) * normals),
            rival_medians=medians[is_rival],
            rival_ratios=np.repeat(ratios, counts),
            unit=unit,
            objectives=1 + has_cost,
            knots=(_KNOTS if by_budget else 1, _KNOTS if by_traffic else 1),
        )

    def tabulate(self, earnings: Earnings, cliffs: Sequence[Array | float], *spans: Span) -> Float[Array, "..."]:
        """The best revenue and profit a query, in units of the budget, shaped (objective, budget, traffic)."""

        def best(knot: Sequence[Scalar]) -> Scalar:
            objective, budget, traffic = knot

            def value(ask: Scalar) -> Scalar:
                own = ask * budget * self.unit
                asks = jnp.where(self.is_subject > 0, own, jnp.maximum(self.rival_asks, self.rival_ratios * own))
                earned = jax.vmap(earnings, (0, None, None))(asks, budget, traffic)
                return (earned[:, objective] * self.is_subject).sum() / (len(asks) * budget)

            edges = [jnp.ravel(edge) for edge in (*cliffs, 1.0, self.rival_medians / budget)]
            just_under = jnp.concatenate(edges) * _JUST_UNDER
            return _maximise(value, jnp.concatenate([_GRID, just_under, jnp.zeros(1)]))

        levels = [jnp.geomspace(*_positive(span)[::-1], knots) for span, knots in zip(spans, self.knots, strict=True)]
        grid = jnp.meshgrid(jnp.arange(self.objectives), *levels, indexing="ij")
        return jax.lax.map(best, [axis.ravel() for axis in grid]).reshape(grid[0].shape)

    def look_up(
        self, table: Float[Array, "objectives budgets traffics"], levels: Sequence[Scalar], *spans: Span
    ) -> tuple[Scalar, Scalar]:
        """The best revenue and profit at a budget and a traffic."""
        if self.knots == (1, 1):
            return table[0, 0, 0], table[-1, 0, 0]
        places = [
            (knots - 1) * jnp.log(high / jnp.maximum(level, low)) / jnp.maximum(jnp.log(high / low), 1e-6)
            for level, (low, high), knots in zip(levels, map(_positive, spans), self.knots, strict=True)
        ]
        revenue, profit = (map_coordinates(table[row], places, order=1, mode="nearest") for row in (0, -1))
        return revenue, profit


def _positive(span: Span) -> tuple[Scalar, Scalar]:
    low, high = span[0], jnp.maximum(span[1], 1e-20)
    return jnp.where(low > 0, low, high / _WIDEST_SPAN), high


def _maximise(value: Callable[[Scalar], Scalar], candidates: Float[Array, " asks"]) -> Scalar:
    """Take the best candidate, then look ever closer around the best so far."""

    def attempt(index: Index, search: tuple[Scalar, ...]) -> tuple[Scalar, ...]:
        best, best_ask, centre = search
        zoom, place = jnp.divmod(index - len(candidates), len(_ZOOM))
        centre = jnp.where(place == 0, best_ask, centre)
        nearby = centre * jnp.exp(np.log(_GRID[1] / _GRID[0]) * _NARROWING**zoom * jnp.asarray(_ZOOM)[place])
        ask = jnp.where(zoom < 0, candidates[index], nearby)
        found = value(ask)
        return jnp.maximum(found, best), jnp.where(found > best, ask, best_ask), centre

    best, _, _ = jax.lax.fori_loop(0, len(candidates) + _ZOOMS * len(_ZOOM), attempt, tuple(jnp.zeros(3)))
    return best
