"""Calvano's Q-learners: Q ← (1 − α)·Q + α·(profit + δ·max Q(next state)), exploring with chance exp(−β·t)."""

from threading import Event
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from tatonne.competition.collusion.oligopoly import Oligopoly
from tatonne.core.kernels import next_uniform, random_streams, uncounted
from tatonne.core.spec import NonNegative, Spec

_PERIODS_A_CALL = 4_000_000


class Trained(NamedTuple):
    """The greedy policies at which learning stopped."""

    policy: np.ndarray
    """[state, firm]: the next price, as a place in the grid."""
    state: int
    """Where learning stopped."""
    periods: int
    converged: bool


class _Tables(NamedTuple):
    q: np.ndarray
    """[row, price]. Each firm has a row for each thing that it can see."""
    others: np.ndarray
    """[row]: a bound on every Q but the greedy one. A row is scanned only when its top may have changed."""
    greedy: np.ndarray
    best: np.ndarray
    rows: np.ndarray
    """[state, firm]."""
    profits: np.ndarray
    posted: np.ndarray
    """[firm]: room for this period's prices."""


@uncounted
def _train(
    tables: _Tables,
    strides: tuple[int, ...],
    settings: tuple[float, float, float],
    stream: np.ndarray,
    clock: tuple[int, int, int],
    last: int,
    patience: int,
) -> tuple[int, int, int]:
    """Run on from (state, period, the last period in which a greedy price changed)."""
    q, others, greedy, best, rows, profits, posted = tables
    rate, discount, decay = settings
    state, period, changed = np.uint64(clock[0]), clock[1], clock[2]
    explore, fading, count = np.exp(-decay * period), np.exp(-decay), q.shape[1]
    while period < last and period - changed < patience:
        joint = 0
        for firm in range(len(strides)):
            draw, price = next_uniform(stream, 0), int(greedy[rows[state, firm]])
            if draw < explore:
                price = min(int(draw / explore * count), count - 1)
            joint += price * strides[firm]
            posted[firm] = price
        following = np.uint64(joint)  # unsigned indices skip the test for wrapping round
        period += 1
        for firm in range(len(strides)):
            row, own = rows[state, firm], posted[firm]
            target = profits[following, firm] + discount * best[rows[following, firm]]
            value = q[row, own] = (1 - rate) * q[row, own] + rate * target
            if own == greedy[row] and value > others[row]:
                best[row] = value
            elif own != greedy[row] and value < best[row]:
                others[row] = max(others[row], value)
            else:
                top, most, second = 0, -np.inf, -np.inf
                for price in range(count):
                    top = price if q[row, price] > most else top
                    most, second = max(most, q[row, price]), max(second, min(most, q[row, price]))
                changed = changed if top == greedy[row] else period
                greedy[row], best[row], others[row] = top, most, second
        # Stopping at a floor keeps the chance out of the subnormal numbers, which are slow.
        state, explore = following, max(explore * fading, 1e-30)
    return int(np.int64(state)), period, changed


class QPricing(Spec):
    """The Q-learning rule by which every firm sets its price."""

    rate: Annotated[float, Field(gt=0, le=1)] = 0.15
    """The learning rate."""
    explore_decay: NonNegative = 4e-6
    """A firm prices at random with chance exp(−explore_decay · period)."""
    sees: Literal["all", "own"] = "all"
    """Whose last prices."""
    patience: Annotated[int, Field(ge=1)] = 100_000
    """Learning stops once no greedy price has changed for this many periods."""
    most_periods: Annotated[int, Field(ge=1, le=10**12)] = 10**9
    """Learning stops after this many, settled or not."""

    def train(self, market: Oligopoly, seed: int = 0, stop: Event | None = None) -> Trained:
        """Train all the firms together. Each Q starts at the value of that price against random rivals.

        Args:
            market: The firms and their demand.
            seed: Of the first prices and of exploration.
            stop: Once it is set, learning ends early.

        Returns:
            The greedy `policy`, the last `state`, the `periods` taken, and whether learning `converged`.
        """
        last, count = market.last_prices, len(market.grid)
        seen = last if self.sees == "own" else np.arange(len(last))[:, None]
        size = seen.max() + 1
        means = [np.bincount(own, paid) * count / len(last) for own, paid in zip(last.T, market.profits.T, strict=True)]
        q = np.repeat(means, size, axis=0) / (1 - market.discount)
        rows = (seen + size * np.arange(market.firms)).astype(np.uint32)
        tables = _Tables(
            q=q,
            others=q.max(axis=1),
            greedy=q.argmax(axis=1).astype(np.uint8),
            best=q.max(axis=1),
            rows=rows,
            profits=market.profits,
            posted=np.zeros(market.firms, np.uint32),
        )
        stream = random_streams(seed, 2)
        state, period, changed = int(stream[1]) % len(last), 0, 0
        fixed = (tables, tuple(market.strides.tolist()), (self.rate, market.discount, self.explore_decay), stream)
        while period < self.most_periods and period - changed < self.patience and not (stop and stop.is_set()):
            until = min(period + _PERIODS_A_CALL, self.most_periods)
            state, period, changed = _train(*fixed, (state, period, changed), until, self.patience)
        return Trained(tables.greedy[rows], state, period, period - changed >= self.patience)
