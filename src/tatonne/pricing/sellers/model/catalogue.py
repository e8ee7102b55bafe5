"""Demand models for a seller's whole range, which share what they learn and take sales from each other.

Every product's margin is changed in the same proportion at the same time. What product i then sees is the response of
its sales to all prices together, Σⱼ mⱼ·∂qᵢ/∂pⱼ. Cross-price effects are symmetric when buyers weigh each price against
what the product is worth to them (Slutsky), so that equals Σⱼ mⱼ·∂qⱼ/∂pᵢ: the effect of its own price on the whole
range. Each product therefore climbs the total profit, with no table of cross-price effects, in time that grows only
with the number of products.

One more model follows the total sales. Each product's elasticity is shrunk towards that one's, by as much as the
differences between products allow (empirical Bayes), so a product that seldom sells borrows from the rest.
"""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from tatonne.core.contracts import Experience, Key, Role
from tatonne.pricing.arrays import Scalar
from tatonne.pricing.sellers.batching import one_at_a_time
from tatonne.pricing.sellers.model import belief as filtering
from tatonne.pricing.sellers.model import response
from tatonne.pricing.sellers.model.agent import DemandModel, ModelState
from tatonne.pricing.sellers.model.belief import Belief, Curve, Reading
from tatonne.pricing.sellers.model.exploring import Amplitudes, Dither
from tatonne.pricing.trade import UNLIMITED, SellerExperience, Window

ByProduct = Float[Array, " products"]

_VOLUME_MEMORY = 2000.0
"""Windows over which a product's share of the sales is averaged."""
_USUAL_DIFFERENCE = 0.4
"""The prior standard deviation of products' elasticities, in log-margin."""
_PRIOR_WEIGHT = 30.0
"""The precision with which that is believed."""
_LEAST_DIFFERENCE = 0.1
"""Products' elasticities are taken to differ by at least this standard deviation, so none is pooled wholly."""


class CatalogueState(NamedTuple):
    """All that a catalogue carries between windows."""

    products: ModelState
    """Stacked, with a leading axis of products."""
    total: Belief
    """About the total sales, against the mean log-margin."""
    dither: Dither
    volume: ByProduct
    """A fading sum of sales."""


class CatalogueModel(DemandModel):
    """Prices the members of a group as one seller's products, for their total profit.

    Example:
        >>> from tatonne import Group
        >>> from tatonne.pricing import CatalogueModel
        >>> products = Group(CatalogueModel(start_price=20), count=50)
    """

    joint: ClassVar[bool] = True

    def _each(self, count: int) -> DemandModel:
        """The products' own models, stacked. A setting may be one number, or one for each product."""
        return jax.tree.map(lambda setting: jnp.broadcast_to(setting, count), DemandModel.model_construct(**dict(self)))

    def init(self, key: Key, role: Role) -> CatalogueState:  # type: ignore[override]
        products = jax.vmap(DemandModel.init, (0, None, None))(self._each(role.count), key, role)
        return CatalogueState(products, Belief.blank(), Dither.start(key), jnp.zeros(role.count))

    def act(self, key: Key, state: CatalogueState, observation: Window) -> tuple[ByProduct, tuple[()]]:  # type: ignore[override]
        return super().act(key, state.products, observation)

    def allowed(self, state: CatalogueState, window: Window) -> tuple[ByProduct, ByProduct]:  # type: ignore[override]
        return jax.vmap(DemandModel.allowed)(self._each(len(state.volume)), state.products, window)

    def describe(self, state: CatalogueState) -> dict[str, ByProduct]:  # type: ignore[override]
        return jax.vmap(DemandModel.describe)(self._each(len(state.volume)), state.products)

    def learn(self, key: Key, state: CatalogueState, experience: SellerExperience) -> CatalogueState:  # type: ignore[override]
        return one_at_a_time(CatalogueModel._learn_all)(self, key, state, experience._replace(step=None, ended=None))

    def _learn_all(self, key: Key, state: CatalogueState, experience: SellerExperience) -> CatalogueState:
        window, each = experience.next_observation, self._each(len(state.volume))
        # A product that can run out does not show how its buyers respond, and stays out of the pool.
        is_pooled = jnp.ones(len(state.volume), bool)
        if window.supply is not None:
            is_pooled = (window.supply.capacity >= UNLIMITED) & (window.supply.stock >= UNLIMITED)
        volume = state.volume * (1 - 1 / _VOLUME_MEMORY) + jnp.nan_to_num(window.queries)
        share = is_pooled * (state.volume + 1)
        share /= jnp.maximum(share.sum(), 1)

        log_margins = self._log_margin(self.log_price(experience.action), window)
        common = (share * log_margins).sum()
        relative = (log_margins - common) * self.margin(state.products.centre, window)

        def observe(parts: tuple[DemandModel, ModelState, Experience, Scalar]) -> tuple[ModelState, Curve]:
            product = DemandModel.observe(*parts)
            return product, product.belief.curve(product.centre)

        products, curves = jax.lax.map(observe, (each, state.products, experience, relative))
        centres, margins = self._log_margin(products.centre, window), self.margin(products.centre, window)
        total = _observe_total(state.total, common, (share * centres).sum(), share, window)
        pool = total.curve((share * centres).sum())
        curves = _shrink(curves, jax.vmap(DemandModel.prior)(each, window), pool, centres, margins, is_pooled)

        dither = state.dither.advance(key, window.elapsed()[0])
        own_sizes = jax.vmap(DemandModel.sizes, (0, 0, None, 0, 0))(each, products, dither, curves, window)
        sizes = jax.tree.map(jnp.mean, own_sizes)
        products = jax.vmap(_plan, (0, 0, 0, None, None, 0))(each, products, curves, dither, sizes, window)
        return CatalogueState(products, total, dither, volume)

    def _log_margin(self, log_price: ByProduct, window: Window) -> ByProduct:
        """The log of the profit on a sale, over that at the starting price."""
        return log_price + jnp.log(self.margin(log_price, window) / self.margin(0.0, window))


def _plan(
    model: DemandModel, state: ModelState, curve: Curve, dither: Dither, sizes: Amplitudes, window: Window
) -> ModelState:
    return model.plan(state._replace(dither=dither), curve, sizes, window)


def _observe_total(
    total: Belief, log_margin: Scalar, log_margin_centre: Scalar, share: ByProduct, window: Window
) -> Belief:
    """Products that were not measured are taken to have sold their usual share."""
    is_counted = (window.queries >= 0) & (share > 0)
    sales = jnp.where(is_counted, window.queries, 0).sum() / (share * is_counted).sum()
    reading = Reading(
        log_margin, jnp.zeros(()), sales, jnp.asarray(False), window.seconds[0], window.elapsed()[0], None
    )
    return filtering.observe(total, reading, response.Prior.of(jnp.ones(()), None, None), log_margin_centre)


def _shrink(
    curves: Curve, priors: response.Prior, pool: Curve, centres: ByProduct, margins: ByProduct, is_pooled: ByProduct
) -> Curve:
    """Each product's curve, with its own prior replaced by what the others have shown. Slopes are per log-margin."""
    expected = pool.elasticity + jnp.minimum(pool.curvature, 0) * (centres - pool.centre)
    unaided = jax.vmap(response.prior_elasticity)(priors, curves.centre) * margins
    variance = (curves.immediate_error * margins) ** 2
    learnt = jnp.clip(1 - (curves.immediate_error / priors.error) ** 2, 0, 1)
    # An elasticity that the seller gave is evidence, and is not replaced.
    learnt = jnp.maximum(learnt, 1 - (curves.immediate_error / priors.steepness) ** 2)
    innovation = curves.elasticity * margins - learnt * expected - (1 - learnt) * unaided

    # The variance between products is estimated by the method of moments.
    weight = is_pooled / (learnt * _USUAL_DIFFERENCE**2 + variance + 1e-6) ** 2
    excess = (weight * (innovation**2 - learnt * variance)).sum() + _PRIOR_WEIGHT * _USUAL_DIFFERENCE**2
    between = jnp.maximum(excess / ((weight * learnt**2).sum() + _PRIOR_WEIGHT), _LEAST_DIFFERENCE**2)

    gain = between / (learnt * between + variance)
    trust = gain * learnt
    shrunk = curves._replace(
        elasticity=(expected + gain * innovation) / margins,
        curvature=trust * curves.curvature + (1 - trust) * (pool.curvature + expected * (1 - margins)) / margins**2,
        error=trust * curves.error + (1 - trust) * pool.error / margins,
        immediate_error=jnp.sqrt(gain * variance) / margins,
    )

    def if_pooled(new: Array, old: Array) -> Array:
        return jnp.where(is_pooled, new.T, old.T).T

    return jax.tree.map(if_pooled, shrunk, curves)
