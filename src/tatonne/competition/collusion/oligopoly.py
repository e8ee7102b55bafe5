"""The repeated logit oligopoly of Calvano, Calzolari, Denicolò and Pastorello (2020). The defaults are theirs."""

from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import wrightomega

from tatonne.competition.logit import shares
from tatonne.core.errors import InputError
from tatonne.core.spec import NonNegative, Positive, Spec

_MOST_CELLS = 20_000_000
_RESPONSES = 60


def _best_markup(lead: float) -> float:
    """In units of scale, where utility at cost beats all else by `lead`: the root of m = 1 + exp(lead − m)."""
    return 1 + wrightomega(lead - 1)


class Oligopoly(Spec):
    """Firms that set prices again and again, under logit demand.

    A state is everyone's last price, with the last firm's varying fastest.

    Example:
        >>> from tatonne.competition import Oligopoly
        >>> Oligopoly().nash_prices.round(3).tolist()
        [1.473, 1.473]
    """

    firms: Annotated[int, Field(ge=2, le=4)] = 2
    """How many compete."""
    quality: float | tuple[float, ...] = 2.0
    """One for all firms, or one each; so too the cost."""
    cost: float | tuple[float, ...] = 1.0
    """Of one sale."""
    outside_quality: float = 0.0
    """Of buying nothing."""
    scale: Positive = 0.25
    """Of the logit demand. The larger it is, the less a price matters."""
    discount: Annotated[float, Field(ge=0, lt=1)] = 0.95
    """On the next period's profit."""
    prices: Annotated[int, Field(ge=2, le=200)] | Annotated[tuple[float, ...], Field(min_length=2)] = 15
    """The prices; or how many, evenly spaced from the one-shot Nash price to the cartel's and a margin beyond."""
    margin: NonNegative = 0.1
    """How far the prices reach beyond the Nash and the cartel's, as a share of the gap between them."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        for name, given in (("quality", self.quality), ("cost", self.cost)):
            if isinstance(given, tuple) and len(given) != self.firms:
                raise InputError(f"{name} has {len(given)} entries for {self.firms} firms. Give one, or one each")
        count = self.prices if isinstance(self.prices, int) else len(self.prices)
        if self.firms * count ** (self.firms + 1) > _MOST_CELLS:
            raise InputError(f"{count} prices for {self.firms} firms need over {_MOST_CELLS:,} Q-values. Use fewer")
        return self

    def demand(self, prices: np.ndarray) -> np.ndarray:
        """Share out the customers.

        Args:
            prices: With a last axis for the firm.

        Returns:
            Each firm's share of the market.
        """
        return shares((np.array(self.quality) - self.outside_quality - prices) / self.scale)

    def profit(self, prices: np.ndarray) -> np.ndarray:
        """Work out one period's profits.

        Args:
            prices: With a last axis for the firm.

        Returns:
            Each firm's margin times its share.
        """
        return (prices - self.cost) * self.demand(prices)

    @cached_property
    def _utilities_at_cost(self) -> np.ndarray:
        return np.full(self.firms, np.subtract(self.quality, self.cost) - self.outside_quality) / self.scale

    @cached_property
    def nash_prices(self) -> np.ndarray:
        """The one-shot equilibrium. Best responses in turn reach it, as each follows a rival's price only in part."""
        utilities, markups = self._utilities_at_cost, np.ones(self.firms)
        for _ in range(_RESPONSES):
            for firm in range(self.firms):
                alternatives = np.logaddexp.reduce(np.delete(utilities - markups, firm), initial=0)
                markups[firm] = _best_markup(utilities[firm] - alternatives)
        return self.scale * markups + self.cost

    @cached_property
    def cartel_prices(self) -> np.ndarray:
        """The prices that maximise total profit, which put one markup on every good."""
        markup = _best_markup(np.logaddexp.reduce(self._utilities_at_cost))
        return np.full(self.firms, self.scale * markup) + self.cost

    @cached_property
    def grid(self) -> np.ndarray:
        """The prices that a firm may post, in rising order."""
        if isinstance(self.prices, tuple):
            return np.unique(self.prices)
        low, high = self.nash_prices.min(), self.cartel_prices.max()
        return np.linspace(low - self.margin * (high - low), high + self.margin * (high - low), self.prices)

    @cached_property
    def last_prices(self) -> np.ndarray:
        """Each state's prices by [state, firm], as places in the grid."""
        return np.indices((len(self.grid),) * self.firms).reshape(self.firms, -1).T.copy()

    @cached_property
    def strides(self) -> np.ndarray:
        """What one step up the grid by each firm adds to the state's number."""
        return len(self.grid) ** np.arange(self.firms)[::-1]

    @cached_property
    def profits(self) -> np.ndarray:
        """[state, firm]: what the state's prices earn."""
        return self.profit(self.grid[self.last_prices])

    @cached_property
    def gains(self) -> np.ndarray:
        """[state]: total profit, on a scale from the one-shot Nash equilibrium (0) to the cartel (1)."""
        nash, cartel = self.profit(self.nash_prices).sum(), self.profit(self.cartel_prices).sum()
        if not cartel - nash > 1e-9 * cartel:
            raise InputError("a cartel earns no more than rivals here, so there is no gain to measure. Raise quality")
        return (self.profits.sum(axis=1) - nash) / (cartel - nash)
