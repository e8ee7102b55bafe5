"""Proximal policy optimisation: the agent for any world, and the same for a `Task` or for rollouts of your own."""

from typing import Annotated, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from pydantic import Field

from tatonne.core.contracts import Continuous, Discrete, Key
from tatonne.core.spec import Fraction, NonNegative, Positive
from tatonne.core.types import RealLike
from tatonne.learners.actions import mirrored_noise
from tatonne.learners.contract import Batch, Effort, Survey, Widths
from tatonne.learners.features import Seen, heads_of
from tatonne.learners.networks import Layers, PolyakAverage, by_name, layers_in
from tatonne.learners.normalising import Normalising, Scales, inputs_of
from tatonne.learners.policies import Actions, Choices, Gaussian, Policy, value
from tatonne.learners.proximal import Rollout, Settings, TrainState, act, advantages, start, update
from tatonne.learners.tasks import Task, train_alone
from tatonne.learners.trained import Weights

__all__ = ["PPO", "Rollout", "Settings", "TrainState", "act", "advantages", "start", "train", "update"]

_ENTROPY_SHED = 5 / 6  # the share of the entropy's weight that has gone by the end
_ALONE, _BESIDE_RIVALS = {"optimism": 0.0, "entropy_weight": 0.05}, {"optimism": 3.0, "entropy_weight": 0.12}
_BOUND_WEIGHT = 0.1  # of the penalty on a mean action that lies outside its range
_MOST_ROWS = 32_768  # for each epoch of a round. Other learners in the world may ask for far larger rounds.


class State(NamedTuple):
    """The actor and the critic, with their scales, between rounds."""

    networks: TrainState
    scales: Scales
    last_step: Layers
    average: PolyakAverage


def _distribution(actions: Continuous | Discrete) -> Actions:
    return Choices(actions.choices, heads_of(actions)) if isinstance(actions, Discrete) else Gaussian(heads_of(actions))


class PPO(Normalising[State]):
    """Proximal policy optimisation (Schulman et al., 2017): an actor and a critic. It suits most worlds, and can mix.

    Frozen, it draws a discrete action from its probabilities, and takes the mean of a continuous one.

    Example:
        >>> import tatonne
        >>> bidders = tatonne.Group(tatonne.learners.PPO(shared=True, hidden=(16,)), count=2)
    """

    effort: ClassVar[Effort] = Effort(copies=32, decisions=64, rounds=250)

    hidden: Widths = (32, 32)
    """The widths of the actor's layers, and of the critic's."""
    learning_rate: Positive = 3e-3
    """At first. It falls to 0."""
    entropy_weight: NonNegative | None = None
    """The bonus for keeping discrete choices open, at first: by default 0.05, or 0.12 beside other learners. It falls
    to a sixth."""
    noise: tuple[Positive, Positive] = (0.6, 0.04)
    """The most that a continuous action may vary, at first and at last, as a share of half its range."""
    gae_lambda: Fraction = 0.9
    """How far advantages rest on rewards, rather than on the critic."""
    clip: Positive = 0.2
    """How far one round may change an action's probability, as a share."""
    optimism: NonNegative | None = None
    """How many rounds ahead it extrapolates its own steps (Daskalakis et al., 2018). That stops rivals from circling a
    mixed equilibrium. By default it is 3 for discrete actions beside other learners, and otherwise 0."""
    epochs: Annotated[int, Field(ge=1, le=1000)] = 2
    """Passes over each round."""
    minibatch: Annotated[int, Field(ge=1, le=10**6)] = 512
    """Decisions in each step of gradient descent."""

    @property
    def mirrors(self) -> bool:
        return isinstance(self.actions, Continuous)

    def informed(self, survey: Survey) -> Self:
        may_circle = survey.has_rivals and isinstance(self.actions, Discrete)
        usual = _BESIDE_RIVALS if may_circle else _ALONE
        left_open = {name: number for name, number in usual.items() if getattr(self, name) is None}
        return super().informed(survey).model_copy(update=left_open)

    def begin(self, key: Key, rows: tuple[int, int, int], weights: Weights | None) -> State:
        scales = self.first_scales(weights)
        networks = start(key, scales.size, _distribution(self.actions), self.hidden)
        policy = networks.policy._replace(log_spread=jnp.full(self.heads, jnp.log(self.noise[0]), jnp.float32))
        if weights is not None:
            policy = policy._replace(
                **{name: layers_in(weights, name, getattr(policy, name)) for name in ("actor", "critic")}
            )
        return State(
            networks._replace(policy=policy),
            scales,
            jax.tree.map(jnp.zeros_like, policy.actor),
            PolyakAverage(policy.actor),
        )

    def state_of(self, networks: TrainState) -> State:
        """Wrap networks that were trained elsewhere, and whose inputs are not scaled.

        Args:
            networks: From `start` or `update`.

        Returns:
            A state that all the seats of a trainee share.
        """
        actor = networks.policy.actor
        scales = Scales(self.scaler, self.categories, self.reward_mean, self.return_size)
        return jax.device_put(
            jax.tree.map(lambda leaf: np.asarray(leaf)[None], State(networks, scales, actor, PolyakAverage(actor)))
        )

    def _policy(self, state: State, progress: RealLike) -> Policy:
        """With its noise held under a cap that falls geometrically."""
        first, last = jnp.log(jnp.asarray(self.noise))
        cap = (first + progress * (last - first)).astype(jnp.float32)
        return state.networks.policy._replace(log_spread=jnp.minimum(state.networks.policy.log_spread, cap))

    def explore(self, key: Key, state: State, seen: Seen, progress: RealLike) -> Array:
        policy, distribution = self._policy(state, progress), _distribution(self.actions)
        inputs = state.scales.inputs(seen)
        if isinstance(distribution, Choices):
            return distribution.sample(key, policy, inputs, seen.mask)
        mean = distribution.mode(policy, inputs)
        return mean + jnp.exp(policy.log_spread) * mirrored_noise(key, mean.shape)

    def settings(self, decisions: int, progress: RealLike) -> Settings:
        """The settings of one update.

        Args:
            decisions: How many the round holds.
            progress: The share of the training that is done.

        Returns:
            Settings whose learning rate and entropy weight have fallen accordingly.
        """
        assert self.entropy_weight is not None
        is_discrete, minibatches = isinstance(self.actions, Discrete), max(decisions // self.minibatch, 1)
        numbers = {
            "learning_rate": self.learning_rate * (1 - progress),
            "entropy_weight": is_discrete * self.entropy_weight * (1 - _ENTROPY_SHED * progress),
            "bound_weight": _BOUND_WEIGHT * self.normalise * jnp.isfinite(jnp.asarray(self.ends)).all(),
            **{name: getattr(self, name) for name in ("discount", "gae_lambda", "clip")},
        }
        return Settings.model_construct(
            None,
            epochs=self.epochs,
            minibatches=minibatches,
            most_updates=self.epochs * max(_MOST_ROWS // self.minibatch, 1),
            **{name: jnp.asarray(number, jnp.float32) for name, number in numbers.items()},
        )

    def update(self, key: Key, state: State, batch: Batch, progress: RealLike) -> State:
        policy, scales, distribution = self._policy(state, progress), state.scales, _distribution(self.actions)
        inputs, rewards = scales.inputs(batch.seen), self.rewards(scales, batch.reward)
        log_probability = distribution.score(policy, inputs, batch.choice, batch.seen.mask)[0]
        values, last_value = value(policy, inputs), value(policy, scales.inputs(batch.following)[0])
        rollout = Rollout(inputs, batch.choice, log_probability, values, rewards, batch.continues, batch.seen.mask)
        settings = self.settings(rewards.size, progress)
        networks = update(key, state.networks._replace(policy=policy), distribution, rollout, last_value, settings)[0]
        advantage = advantages(rewards, values, batch.continues, last_value, settings.discount, settings.gae_lambda)
        step = jax.tree.map(jnp.subtract, networks.policy.actor, policy.actor)
        ahead = jax.tree.map(
            lambda w, new, old: w + self.optimism * (new - old), networks.policy.actor, step, state.last_step
        )
        networks = networks._replace(policy=networks.policy._replace(actor=ahead))
        return State(
            networks, self.rescaled(scales, batch, values + advantage), step, state.average.including(ahead, progress)
        )

    def weights(self, state: State) -> Weights:
        policy = state.networks.policy
        return {
            **state.scales.as_weights(),
            **by_name("actor", state.average.layers),
            **by_name("critic", policy.critic),
        }

    @staticmethod
    def decide(weights: Weights, actions: Continuous | Discrete, seen: Seen) -> Array:
        policy, distribution = Policy(layers_in(weights, "actor"), (), jnp.zeros(0)), _distribution(actions)
        if isinstance(distribution, Choices):
            return distribution.log_probabilities(policy, inputs_of(weights, seen), seen.mask)
        return distribution.mode(policy, inputs_of(weights, seen))


class _WithSettings(PPO):
    """PPO under settings that its caller wrote out."""

    given: Settings

    def settings(self, decisions: int, progress: RealLike) -> Settings:
        falling = {name: getattr(self.given, name) * (1 - progress) for name in ("learning_rate", "entropy_weight")}
        return jax.tree.map(lambda number: jnp.asarray(number, jnp.float32), self.given.model_copy(update=falling))


def train(
    key: Key,
    task: Task,
    actions: Actions,
    settings: Settings,
    rounds: int = 200,
    episodes: int = 64,
    hidden: tuple[int, ...] = (32, 32),
) -> tuple[Policy, Array]:
    """Train PPO on a task, while the learning rate and the entropy's weight fall to 0.

    Args:
        key: For every random draw.
        task: The episode to learn.
        actions: `Choices` or `Gaussian`.
        settings: Of the first update.
        rounds: How many updates to make.
        episodes: How many to play in each round.
        hidden: The widths of the actor's layers, and of the critic's.

    Returns:
        The policy, and each round's mean return.
    """
    shape = (actions.heads,)
    space = Discrete(actions.options, shape) if isinstance(actions, Choices) else Continuous(shape=shape)
    learner = _WithSettings(given=settings, hidden=hidden, noise=(np.exp(-1),) * 2, optimism=0, normalise=False)
    state, returns = train_alone(key, task, learner, space, rounds, episodes)
    return state.networks.policy, returns
