"""Markets of people, written in plain NumPy and apart from the simulator, to drive a `Pricer` through."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

HOUR, DAY = 3600, 86_400
PRICES = np.geomspace(0.02, 12, 700)


def logit(y, steepness=3):
    return 1 / (1 + y**steepness)


def daily_traffic(windows, seconds=1800, level=300, seed=0):
    """Invented: daily and weekly cycles, bursts and noise."""
    draw, days = np.random.default_rng(seed), np.arange(windows) * seconds / DAY
    bursts = np.convolve(draw.normal(size=windows + 19), 0.06 * 0.8 ** np.arange(20), "valid")
    cycles = 0.7 * np.sin(2 * np.pi * days) * (seconds < DAY) - 0.3 * (days % 7 >= 5)
    return level * np.exp(cycles + bursts + draw.normal(0, 0.05, windows))


class Run(NamedTuple):
    prices: np.ndarray
    profits: np.ndarray
    """Each window's, holdout included."""
    kept: np.ndarray
    """What the starting price would have earned in each."""
    gains: list
    share: float
    """Of the optimum."""

    @property
    def over_keeping(self):
        return self.profits.sum() / self.kept.sum()


@dataclass
class Market:
    """Prices are in units of a budget that the seller does not know."""

    traffic: np.ndarray
    """Visitors in each window."""
    seconds: float = 1800
    demand: Any = logit
    """The share who buy, at a price; or with `memory`, at a price and the one remembered."""
    memory: float | None = None
    budget: Any = 1.0
    """One number, or one for each window."""
    cost: float = 0.0
    capacity: float = np.inf
    """Sales a window."""
    stock: float = np.inf
    settings: dict = field(init=False)
    """What the seller knows."""

    def __post_init__(self):
        self.budget = np.broadcast_to(self.budget, len(self.traffic))
        self.settings = {"cost": self.cost}
        if self.capacity < np.inf:
            self.settings["capacity"] = self.capacity / self.seconds
        if self.stock < np.inf:
            self.settings |= {"stock": self.stock, "deadline": len(self.traffic) * self.seconds}

    def share(self, price, remembered, budget):
        return self.demand(price / budget, remembered / budget) if self.memory else self.demand(price / budget)

    @cached_property
    def optimum(self):
        """The best price to hold, and the profit of one who may change it every window if there is no stock."""
        sales = np.minimum(self.traffic[:, None] * self.share(PRICES, PRICES, self.budget[:, None]), self.capacity)
        held = np.minimum(sales.sum(axis=0), self.stock) * (PRICES - self.cost)
        best = held.max() if self.stock < np.inf else (sales * (PRICES - self.cost)).max(axis=1).sum()
        return float(PRICES[held.argmax()]), best

    def run(self, pricer, seed=0, holdout_share=0.0, read_gain=False):
        draw, start = np.random.default_rng(seed), pricer.propose()
        remembered, stock, rows, gains = start, self.stock, [], []
        elapsed = self.seconds / (self.memory or 1)
        closed = -np.expm1(-elapsed)
        for visitors, budget in zip(self.traffic, self.budget, strict=True):
            price = pricer.propose()
            in_mind = price + (remembered - price) * closed / elapsed
            remembered += closed * (price - remembered)
            due = visitors * (1 - holdout_share) * self.share(price, in_mind, budget)
            at_start = visitors * self.share(start, start, budget)
            sold, held = min(draw.poisson(due), self.capacity, stock), draw.poisson(at_start * holdout_share)
            stock -= sold
            pricer.observe(sold, self.seconds, **({"holdout": held} if holdout_share else {}))
            rows.append((price, (price - self.cost) * sold + (start - self.cost) * held, min(at_start, self.capacity)))
            if read_gain:
                gains.append(pricer.gain)
        prices, profits, kept_sales = np.transpose(rows)
        kept = np.diff(np.minimum(np.cumsum(kept_sales), self.stock), prepend=0) * (start - self.cost)
        return Run(prices, profits, kept, gains, profits.sum() / self.optimum[1])


def largest_daily_change(prices, seconds):
    """The highest price over the lowest in any 24 hours, less 1."""
    spans = np.lib.stride_tricks.sliding_window_view(prices, min(int(np.ceil(DAY / seconds)) + 1, len(prices)))
    return (spans.max(axis=1) / spans.min(axis=1)).max() - 1


def ever_misses(run):
    """Whether the gain's interval was ever read without the true gain in it."""
    truth = np.cumsum(run.profits) / np.maximum(np.cumsum(run.kept), 1e-300) - 1
    return any(not gain.low <= true <= gain.high for gain, true in zip(run.gains, truth, strict=True))


def run_catalogue(catalogue, traffic, shares, seconds=1800, costs=0.0, seed=0):
    """The prices asked and the expected profit, given each product's share of the visitors at an array of prices."""
    draw, asked, profit = np.random.default_rng(seed), [], 0.0
    for visitors in traffic:
        proposal = catalogue.propose()
        asked.append(prices := np.array(list(proposal.values())))
        due = visitors * shares(prices)
        catalogue.observe(dict(zip(proposal, draw.poisson(due).tolist(), strict=True)), seconds)
        profit += due @ (prices - costs)
    return np.array(asked), profit
