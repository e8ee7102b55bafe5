"""Demand shapes: the share of buyers who will pay a price y, in units of the budget."""

from abc import abstractmethod
from typing import Annotated, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from pydantic import Field, model_validator

from tatonne.core.errors import InputError
from tatonne.core.params import Params
from tatonne.core.spec import Fraction

Curve = Float[Array, "..."]
_QUADRATURE_NODES = 12
"""Gauss–Legendre nodes for the logit's surplus, whose integrand is smooth after a change of variable."""
_SHARES_TOLERANCE = 1e-3
"""Shares that a user has rounded, such as three of 0.3333, still count as a whole."""


class Demand(Params):
    """A demand curve: the share of buyers who will pay a price y, where y is in units of the budget.

    Example:
        >>> from tatonne.pricing import Linear
        >>> float(Linear().share(0.25))
        0.75
    """

    family: ClassVar[str] = "demand"

    @abstractmethod
    def share(self, price: Curve) -> Curve:
        """The share of buyers whose value is above the price.

        Args:
            price: Any array of prices, in units of the budget.

        Returns:
            A share from 0 to 1 for each price.
        """

    @abstractmethod
    def surplus(self, price: Curve) -> Curve:
        """What the buyers keep: the integral of `share` from the price up.

        Args:
            price: Any array of prices, in units of the budget.

        Returns:
            The surplus for each query offered, in units of the budget.
        """

    def cliffs(self) -> tuple[float, ...]:
        """Where the curve is not continuous.

        Returns:
            The prices at which the share jumps, in units of the budget.
        """
        return ()


class Cliff(Demand):
    """Everyone buys below the budget, and nobody at or above it."""

    def share(self, price: Curve) -> Curve:
        return jnp.where(price < 1, 1.0, 0.0)

    def surplus(self, price: Curve) -> Curve:
        return jnp.maximum(1 - price, 0)

    def cliffs(self) -> tuple[float, ...]:
        return (1.0,)


class Linear(Demand):
    """Demand that falls in a straight line to nothing at the budget: the share is max(1 − y, 0)."""

    def share(self, price: Curve) -> Curve:
        return jnp.maximum(1 - price, 0)

    def surplus(self, price: Curve) -> Curve:
        return self.share(price) ** 2 / 2


class Logit(Demand):
    """Smooth demand with a long tail: the share is 1 / (1 + y^steepness), so half of the buyers pay the budget.

    At a steepness of 1 or less, no price would be too high.
    """

    steepness: Annotated[float, Field(ge=1.05, le=1000)] = 3.0
    """How sharply sales fall as the price passes the budget."""

    def share(self, price: Curve) -> Curve:
        return 1 / (1 + price**self.steepness)

    def surplus(self, price: Curve) -> Curve:
        # The buyer at rank u values (1/u − 1)^(1/k). Putting u = share · v^power removes the pole at 0.
        nodes, weights = np.polynomial.legendre.leggauss(_QUADRATURE_NODES)
        power, share = self.steepness / (self.steepness - 1), self.share(price)
        smooth = (1 - share[..., None] * ((nodes + 1) / 2) ** power) ** (1 / self.steepness)
        return power * share ** (1 / power) * (smooth * weights / 2).sum(axis=-1) - price * share


class Sigmoid(Demand):
    """A cliff with a rounded edge: the share is 1 / (1 + exp((y − 1) / width))."""

    width: Annotated[float, Field(ge=1e-4, le=10)] = 0.1
    """The width of the fall, as a share of the budget."""

    def share(self, price: Curve) -> Curve:
        return jax.nn.sigmoid((1 - price) / self.width)

    def surplus(self, price: Curve) -> Curve:
        return self.width * jax.nn.softplus((1 - price) / self.width)


class Tiers(Demand):
    """Classes of buyers: `shares[i]` of them pay anything below `budgets[i]` times the budget."""

    budgets: Annotated[tuple[Annotated[float, Field(ge=1e-3, le=1e3)], ...], Field(max_length=200)] = (1.0, 5.0)
    """Each class's budget, as a multiple of the market's."""
    shares: tuple[Fraction, ...] = (0.6, 0.4)
    """Each class's part of the buyers."""

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if len(self.shares) != len(self.budgets) or abs(sum(self.shares) - 1) > _SHARES_TOLERANCE:
            raise InputError(f"shares = {list(self.shares)} must add up to 1, with one for each of the budgets")
        return self

    def share(self, price: Curve) -> Curve:
        return (jnp.array(self.shares) * (price[..., None] < jnp.array(self.budgets))).sum(axis=-1)

    def surplus(self, price: Curve) -> Curve:
        return (jnp.array(self.shares) * jnp.maximum(jnp.array(self.budgets) - price[..., None], 0)).sum(axis=-1)

    def cliffs(self) -> tuple[float, ...]:
        return self.budgets
