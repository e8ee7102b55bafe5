"""What a treasury minimises, and within which limits.

A setting that is left out takes the benchmark's value, rescaled to the treasury's own units. The unit of money is
1% of the opening market capitalisation, and the unit of price is the opening target. In the benchmark both are 1.
"""

from typing import NamedTuple

from tatonne.core.params import Params
from tatonne.core.spec import NonNegative, Positive


class Units(NamedTuple):
    """A treasury's natural sizes: 1% of its opening capitalisation, its opening target, and their ratio."""

    dollars: float
    price: float
    tokens: float

    @property
    def of_controls(self) -> tuple[float, float, float]:
        """For the buy-back, the payout and the premium."""
        return self.dollars, self.tokens, self.price


class FilledWeights(NamedTuple):
    """`Weights`, with a number for each."""

    price: float
    buy_back: float
    payout: float
    premium: float
    wealth: float


class FilledLimits(NamedTuple):
    """`Limits`, with a number for each."""

    buy_back: float
    payout: float
    premium: float
    least_supply: float
    least_price: float


class Weights(Params):
    """What the price's misses and the treasury's effort cost. Each is the weight of a square."""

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

    def filled(self, units: Units) -> FilledWeights:
        """Fill in the weights that were left out.

        Args:
            units: The treasury's own, to which the benchmark's weights are rescaled.

        Returns:
            Every weight as a number.
        """
        squared = units.tokens**2
        usual = FilledWeights(
            price=1000 * squared, buy_back=1.0, payout=units.price**2, premium=100 * squared, wealth=0
        )
        return usual._replace(**_given(self))


class Limits(Params):
    """The most that the treasury may do in a step, and the least supply and price that it may leave."""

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

    def filled(self, units: Units) -> FilledLimits:
        """Fill in the limits that were left out.

        Args:
            units: The treasury's own, to which the benchmark's limits are rescaled.

        Returns:
            Every limit as a number.
        """
        usual = FilledLimits(
            buy_back=6 * units.dollars,
            payout=8 * units.tokens,
            premium=0.2 * units.price,
            least_supply=units.tokens,
            least_price=0.01 * units.price,
        )
        return usual._replace(**_given(self))


def _given(part: Params) -> dict[str, float]:
    return {name: value for name, value in part if value is not None}
