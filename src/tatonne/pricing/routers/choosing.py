"""Markets with no gateway, in which people choose between sellers or between a seller's products."""

from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
from pydantic import Field
from scipy.special import ndtri

from tatonne.core.errors import InputError
from tatonne.core.params import STATIC
from tatonne.pricing.arrays import BySeller
from tatonne.pricing.routers.splitting import Offers, Router, Routing
from tatonne.pricing.trade import Seller


class Choice(Router[BySeller]):
    """Each buyer takes the seller who suits it best, or nobody: a multinomial logit. It needs no demand curve.

    Seller i's share is in proportion to exp((appeal[i] − ask) / width), against 1 for buying nothing.
    """

    width: Annotated[float, Field(ge=1e-3, le=100)] = 0.25
    """How far tastes differ, in units of the budget. The narrower, the closer the substitutes."""
    appeal: tuple[Annotated[float, Field(ge=0, le=1e3)], ...] = ()
    """What each seller's product is worth on average, in units of the budget; by default 1."""
    learning_seconds: Annotated[float, Field(ge=0, le=1e10)] = 0.0
    """Buyers learn which seller to use: their habits close the gap to those shares by a factor of e in this time."""

    def init(self, sellers: Seller) -> BySeller:
        if self.appeal and len(self.appeal) != jnp.size(sellers.quality):
            raise InputError(f"router.appeal has {len(self.appeal)} numbers. Give one for each seller.")
        return jnp.full(jnp.shape(sellers.quality), jnp.nan)

    def route(self, habits: BySeller, offers: Offers) -> tuple[BySeller, Routing]:
        appeal = jnp.array(self.appeal) if self.appeal else 1.0
        utility = jnp.where(offers.listed, (appeal * offers.worth - offers.ask) / self.width, -jnp.inf)
        inclusive = jax.nn.logsumexp(jnp.append(utility, 0))
        best = jnp.exp(utility - inclusive)
        kept = jnp.exp(-offers.seconds / jnp.maximum(self.learning_seconds, 1e-20))
        habits = jnp.where(jnp.isnan(habits), best, best + kept * (habits - best))
        # However loyal, a buyer still walks away from a price at which buying nothing is better.
        queries = jnp.minimum(habits, jax.nn.sigmoid(utility)) * offers.sellers.quality
        surplus = self.width * inclusive * queries / jnp.maximum(best.sum(), 1e-30)
        return habits, Routing(queries, queries, queries * offers.ask, surplus, jnp.zeros_like(queries))


class Separate(Router[tuple[()]]):
    """Each seller has an equal share of the buyers to itself, as unrelated products do."""

    spread: Annotated[float, Field(ge=0, le=3), STATIC] = 0.0
    """Their budgets are the market's times evenly spaced quantiles of a log-normal this wide."""

    def budgets(self, sellers: int) -> np.ndarray:
        return np.exp(self.spread * ndtri((np.arange(sellers) + 0.5) / sellers))

    def route(self, memory: tuple[()], offers: Offers) -> tuple[tuple[()], Routing]:
        budgets = self.budgets(len(offers.ask))
        reached = offers.listed * offers.sellers.quality / jnp.maximum(offers.listed.sum(), 1)
        queries = reached * offers.demand.share(offers.ask / budgets)
        surplus = reached * budgets * offers.demand.surplus(offers.ask / budgets)
        return memory, Routing(queries, queries, queries * offers.ask, surplus, jnp.zeros_like(queries))
