"""Prices as the table writes them: to so many decimals, perhaps all with one ending."""

from math import ceil, floor, log10
from typing import NamedTuple

import numpy as np
import polars as pl

_CENT = 0.01
_FIGURES = 3
"""Significant figures for prices that are finer than any coin, such as a price for one query."""
_STEPS_IN_CENTS = (100_000, 10_000, 5000, 1000, 500, 100, 50, 10)
"""The round steps that sellers keep to, as with 4.99 and 5.99. The coarsest that fits is taken."""
_WORTH_OF_DECIMALS = 0.01
"""A table of whole prices may have no smaller coin, so decimals are added only to gain this share of profit."""
_WORTH_OF_AN_ENDING = 0.002
"""An ending such as .99 is only a habit, so it is kept only where it costs less than this share of profit."""
_MOST_OPTIONS = 1000
"""Prices compared. Over a tenfold range they are 0.2% apart, and profit is flat near its peak."""
_LEAST_IN_COINS = 0.2
"""Below this usual price, a cent would be a step of over 5%."""


class Precision(NamedTuple):
    """The prices `ending + tick × n`, written with `decimals` places. With a tick of 0, any price to three figures."""

    decimals: int = 0
    tick: float = 0.0
    ending: float = 0.0

    @classmethod
    def like(cls, prices: np.ndarray) -> "Precision":
        """The precision that these prices seem to keep to."""
        prices = np.unique(prices)
        usual = float(prices[len(prices) // 2])
        decimals = next((places for places in range(3) if np.abs(prices - prices.round(places)).max() < 1e-9), None)
        if usual < _LEAST_IN_COINS:
            return cls()
        if decimals is None:  # Averages over orders have every decimal, but the prices behind them were in coins.
            return cls(2, _CENT) if usual >= 1 else cls()
        cents = np.rint(np.minimum(prices, 1e15) * 100).astype(int)
        common_step = int(np.gcd.reduce(np.diff(cents))) if len(prices) > 2 else 1
        for step in _STEPS_IN_CENTS:
            if common_step % step == 0 and step / 100 > 10.0**-decimals:
                return cls(2 if decimals else 0, step / 100, cents[0] % step / 100)
        return cls(2 if decimals else 0, 10.0**-decimals)

    @property
    def worth(self) -> float:
        """The share of profit that may be given up to keep to it."""
        return _WORTH_OF_DECIMALS if self.tick == 10.0**-self.decimals else _WORTH_OF_AN_ENDING

    def finer(self) -> "Precision":
        """The next precision down, for when a whole step of this one would cost too much."""
        tick = 10.0 ** ceil(log10(self.tick) - 1 - 1e-9)
        if tick < _CENT:
            return Precision()
        return Precision(2 if tick < 1 else self.decimals, tick, round(self.ending % tick, 2))

    def between(self, low: float, high: float) -> np.ndarray:
        """Its prices in a range, or an even spread of them where they are very many."""
        options = np.unique(self.nearest(np.geomspace(low, high, _MOST_OPTIONS)))
        return options[(options >= low * (1 - 1e-9)) & (options <= high * (1 + 1e-9))]

    def nearest(self, prices: np.ndarray) -> np.ndarray:
        """The nearest prices that keep to this precision."""
        if self.tick:
            return (self.ending + self.tick * np.rint((prices - self.ending) / self.tick)).round(2)
        return pl.Series(prices).round_sig_figs(_FIGURES).to_numpy()

    def show(self, price: float) -> str:
        """A price as the table would write it."""
        if self.tick and price >= _CENT:
            return f"{price:,.{self.decimals if price == round(price, self.decimals) else 2}f}"
        return f"{price:.{_FIGURES}g}" if price < 10**_FIGURES else f"{price:,.0f}"

    def outward(self, low: float, high: float) -> tuple[float, float]:
        """An interval, widened to the figures that are shown."""
        units = [10.0 ** (floor(log10(end)) + 1 - _FIGURES) for end in (low, high)]
        if self.tick and low > _CENT:
            units = [float(np.clip(unit, _CENT, 1)) for unit in units]
        below, above = units
        return float(f"{floor(low / below + 1e-9) * below:.12g}"), float(f"{ceil(high / above - 1e-9) * above:.12g}")
