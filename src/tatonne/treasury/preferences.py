"""Attitudes to risk in the treasury's closing value."""

from abc import abstractmethod
from typing import Annotated, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from scipy.special import logsumexp

from tatonne.core.params import Params


class Preference(Params):
    """An attitude to risk in the treasury's closing reserves."""

    family: ClassVar[str] = "preference"

    aversion: Annotated[float, Field(ge=0)] = 0.0
    """0 is neutral to risk."""

    @abstractmethod
    def utility(self, wealth: ArrayLike) -> np.ndarray:
        """How much wealth is valued.

        Args:
            wealth: Any array of amounts, in dollars.

        Returns:
            The utility of each.
        """

    @abstractmethod
    def certainty_equivalent(self, wealth: ArrayLike) -> np.ndarray:
        """The sure amount that is as good as a gamble.

        Args:
            wealth: Equally likely amounts along the last axis, in dollars.

        Returns:
            The sure amount, in dollars, for each gamble.
        """


def _exponential_mean(values: np.ndarray, rate: float) -> np.ndarray:
    """log E exp(rate · x) / rate, which does not overflow."""
    return values.mean(-1) if rate == 0 else logsumexp(rate * values, -1, 1 / values.shape[-1]) / rate


class Cara(Preference):
    """Constant absolute risk aversion: (1 - exp(-a x)) / a."""

    def utility(self, wealth: ArrayLike) -> np.ndarray:
        amounts = np.asarray(wealth, float)
        return -np.expm1(-self.aversion * amounts) / self.aversion if self.aversion else amounts

    def certainty_equivalent(self, wealth: ArrayLike) -> np.ndarray:
        return _exponential_mean(np.asarray(wealth, float), -self.aversion)


class Crra(Preference):
    """Constant relative risk aversion: (x^(1 - g) - 1) / (1 - g), or log x when g is 1.

    Example:
        >>> from tatonne import treasury
        >>> float(treasury.Crra(aversion=1).certainty_equivalent([1, 4]).round(6))
        2.0
    """

    def utility(self, wealth: ArrayLike) -> np.ndarray:
        power = 1 - self.aversion
        return np.expm1(power * _logs(wealth)) / power if power else _logs(wealth)

    def certainty_equivalent(self, wealth: ArrayLike) -> np.ndarray:
        return np.exp(_exponential_mean(_logs(wealth), 1 - self.aversion))

    def risky_share(self, excess_return: float, volatility: float) -> float:
        """Merton's share of wealth to hold in a risky asset: excess return / (aversion · volatility²).

        Args:
            excess_return: Its mean return above the safe rate.
            volatility: The standard deviation of its return, over the same period.

        Returns:
            The share, which is above 1 if it pays to borrow.
        """
        return excess_return / (self.aversion * volatility**2)


def _logs(wealth: ArrayLike) -> np.ndarray:
    return np.log(np.maximum(np.asarray(wealth, float), 1e-300))
