"""What the learners with networks share: they bring what they see, and what they earn, to a common scale."""

from typing import Annotated, Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from tatonne.core.contracts import State
from tatonne.core.errors import InputError
from tatonne.core.params import LEAF
from tatonne.core.spec import internal
from tatonne.core.types import RealLike, Tensor
from tatonne.learners.contract import Batch, Learner, Survey
from tatonne.learners.features import Scaler, Seen, standardised
from tatonne.learners.trained import Weights

_FOLLOWING = 0.1  # the share of the gap to a round's rewards by which their scale moves
_MOST_LABELS, _MOST_FLAGS = 32, 128
_FLAG = 2.0  # in standard units, about what a rare event is
_SETTLED_COUNT = 1e6  # decisions that the scale of a policy to go on from counts for


class Categories(NamedTuple):
    """Values of whole-numbered features. A network gets a flag for each, since such numbers are often only labels."""

    feature: Tensor
    value: Tensor

    @classmethod
    def of(cls, features: np.ndarray) -> "Categories":
        distinct = (np.unique(column[np.isfinite(column)]) for column in features.T)
        pairs = [
            (feature, value)
            for feature, values in enumerate(distinct)
            if 2 < len(values) <= _MOST_LABELS and (values % 1 == 0).all()
            for value in values
        ]
        return cls(*np.reshape(pairs[:_MOST_FLAGS], (-1, 2)).T.astype(float))


class Scales(NamedTuple):
    """They move as training goes on."""

    features: Scaler
    categories: Categories
    reward_mean: RealLike
    return_size: RealLike
    """The root mean square of returns, once the mean is taken off rewards."""

    def inputs(self, seen: Seen) -> Array:
        return inputs_of(self.as_weights(), seen)

    @property
    def size(self) -> int:
        """Of a network's input."""
        return len(self.features.mean) + len(self.categories.value)

    def as_weights(self) -> Weights:
        rewards: dict[str, RealLike] = {"reward_mean": self.reward_mean, "return_size": self.return_size}
        flags = {"flag_feature": self.categories.feature, "flag_value": self.categories.value}
        return {name: getattr(self.features, name) for name in ("mean", "spread", "farthest")} | flags | rewards


def inputs_of(weights: Weights, seen: Seen) -> Array:
    """What a network is fed: each feature in standard units, and then the flags."""
    scores = standardised(seen.features, weights["mean"], weights["spread"], weights["farthest"])
    if not len(weights["flag_value"]):
        return scores
    flags = seen.features[..., jnp.asarray(weights["flag_feature"]).astype(int)] == weights["flag_value"]
    return jnp.concatenate([scores, _FLAG * flags.astype(jnp.float32)], axis=-1)


class Normalising(Learner[State]):
    """A learner whose networks work in standard units, whatever the world's."""

    normalise: bool = True
    """False feeds it observations and rewards as they are."""

    categories: Annotated[Any, LEAF] = internal(Categories(np.zeros(0), np.zeros(0)))
    reward_mean: float = internal(0.0)
    return_size: float = internal(1.0)

    def informed(self, survey: Survey) -> Self:
        learner = super().informed(survey)
        if not self.normalise:
            return learner.model_copy(update={"scaler": Scaler.identity(survey.features.shape[-1]), "centring": 0.0})
        mean = learner.centring * float(survey.rewards.mean())
        returns = survey._replace(rewards=survey.rewards - mean).returns(learner.gamma)
        size = float(np.sqrt((returns**2).mean())) or learner.reward_spread
        return learner.model_copy(
            update={"categories": Categories.of(survey.features), "reward_mean": mean, "return_size": size}
        )

    def first_scales(self, weights: Weights | None) -> Scales:
        if weights is None:
            return jax.tree.map(jnp.asarray, Scales(self.scaler, self.categories, self.reward_mean, self.return_size))
        if len(weights["mean"]) != len(self.scaler.mean):
            raise InputError(
                f"start was trained on {len(weights['mean'])} observed numbers, and here are {len(self.scaler.mean)}."
            )
        scaler = Scaler(weights["mean"], weights["spread"] ** 2, self.scaler.count + _SETTLED_COUNT)
        return Scales(
            scaler,
            Categories(weights["flag_feature"], weights["flag_value"]),
            weights["reward_mean"],
            weights["return_size"],
        )

    def rewards(self, scales: Scales, reward: Array) -> Array:
        return ((reward - scales.reward_mean) / scales.return_size).astype(jnp.float32)

    def rescaled(self, scales: Scales, batch: Batch, returns: Array | None = None) -> Scales:
        """The scales after a round. `returns` are its estimates of them, in the units of `rewards`."""
        if not self.normalise:
            return scales
        mean = scales.reward_mean + _FOLLOWING * (self.centring * batch.reward.mean() - scales.reward_mean)
        size = scales.return_size
        if returns is not None:
            # The floor keeps a policy that has stopped varying from magnifying its critic's own noise.
            size = jnp.maximum(size * jnp.sqrt(1 + _FOLLOWING * ((returns**2).mean() - 1)), 1e-3 * self.return_size)
        return Scales(scales.features.including(batch.seen.features), scales.categories, mean, size)
