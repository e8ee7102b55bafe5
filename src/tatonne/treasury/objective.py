"""What a treasury minimises, and within which limits.

A setting that is left out takes the benchmark's value, rescaled to the treasury's own units. The unit of money is
1% of the opening market capitalisation, and the unit of price is the opening target. In the benchmark both are 1.
"""

from typing import Any, NamedTuple

from tatonne.core.params import Params
from tatonne.core.spec import NonNegative, Positive


class Units(NamedTuple):
    dollars: Any
    price: Any
    tokens: Any

    @property
    def of_controls(self) -> tuple[Any, Any, Any]:
        """For the buy-back, the payout and the premium."""
        return self.dollars, self.tokens, self.price


class Weights(Params):
    price: NonNegative | None = None
    """Of the price's squared miss. Those left out are scaled to the treasury's size."""
    buy_back: Positive | None = None
    """Of the buy-back's squared distance from income."""
    payout: Positive | None = None
    """Of the payout's squared distance from income, in tokens."""
    premium: Positive | None = None
    """Of the squared premium."""
    wealth: NonNegative = 0.0
    """Tuned controllers also value the certainty equivalent of the closing reserves, by this much a dollar."""

    def filled(self, units: Units) -> Any:
        squared = units.tokens**2
        return _filled(self, price=1000 * squared, buy_back=1.0, payout=units.price**2, premium=100 * squared)


class Limits(Params):
    buy_back: Positive | None = None
    """The most dollars in a step. Those left out are scaled to the treasury's size."""
    payout: Positive | None = None
    """The most tokens in a step."""
    premium: NonNegative | None = None
    """The highest, in dollars a token."""
    least_supply: Positive | None = None
    """Buy-backs leave at least so many tokens in circulation."""
    least_price: Positive | None = None
    """For planners. Demand alone can take the price lower."""

    def filled(self, units: Units) -> Any:
        most = {"buy_back": 6 * units.dollars, "payout": 8 * units.tokens, "premium": 0.2 * units.price}
        return _filled(self, **most, least_supply=units.tokens, least_price=0.01 * units.price)


def _filled(part: Params, **defaults: Any) -> Any:
    return part.model_copy(update={name: value for name, value in defaults.items() if getattr(part, name) is None})
