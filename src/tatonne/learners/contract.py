"""What a learner owes its trainer.

Training goes in rounds. In each, the learner `explore`s in many copies of the world, and then `update`s its state
from all that it met. Its arrays have the leading axes (seats, copies), where the seats are those that share one state.
"""

from abc import abstractmethod
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from pydantic import BeforeValidator, Field

from tatonne.core.contracts import Agent, Continuous, Discrete, Key, Memo, Observation, Role, State, World
from tatonne.core.errors import InputError
from tatonne.core.kinds import name_of
from tatonne.core.params import LEAF, Numbers
from tatonne.core.spec import Fraction, internal
from tatonne.core.types import IntLike, RealLike, Tree
from tatonne.engine.baselines import random_action, usual_range
from tatonne.learners.actions import action_at, action_of, position_of
from tatonne.learners.features import Scaler, Seen, heads_of
from tatonne.learners.trained import Policy, Weights

Levels = Annotated[int, Field(ge=2, le=10_001)]
Widths = Annotated[tuple[Annotated[int, Field(ge=1, le=4096)], ...], Field(max_length=8)]


def _policy_in(value: object) -> object:
    return {"file": value} if isinstance(value, str | Path) else value


class Effort(NamedTuple):
    """How much training a learner asks for."""

    copies: int
    decisions: int
    """In a round, in each copy."""
    rounds: int


class Survey(NamedTuple):
    """What random play showed of a group's seats."""

    features: np.ndarray
    """A row for each decision."""
    rewards: np.ndarray
    """By decision, and then by seat and copy together."""
    ended: np.ndarray | None
    """In the same shape; None if episodes never end."""
    has_memory: bool
    """Whether an action changes anything after its own reward."""
    names: tuple[str, ...] = ()
    """Of the features."""
    has_mask: bool = False
    has_rivals: bool = False
    """Whether any other seat learns."""

    def returns(self, discount: float) -> np.ndarray:
        """The discounted reward that followed each decision."""
        continues = np.ones_like(self.rewards) if self.ended is None else ~self.ended
        returns = self.rewards.astype(float)
        for row in range(len(returns) - 2, -1, -1):
            returns[row] += discount * continues[row] * returns[row + 1]
        return returns


class Batch(NamedTuple):
    """A round's decisions, with the leading axes (decisions, seats, copies)."""

    seen: Seen
    choice: Array
    """As `explore` gave it."""
    reward: Array
    continues: Array
    """0 where an episode ended, and otherwise 1."""
    following: Seen
    """What came after each decision; or after the last alone, unless the learner is `one_step`."""


# Pydantic wants all of an agent's type variables here. `State` stands for the state in training.
class Learner(Agent, Generic[State, Observation, Memo]):
    """An agent that is trained before the run, and then plays frozen."""

    effort: ClassVar[Effort]
    usual_discount: ClassVar[float] = 0.99
    one_step: ClassVar[bool] = False
    """Whether it learns from each decision's own next observation."""
    whole_runs: ClassVar[bool] = False
    """Whether each round must start afresh, in a world where actions have later effects."""

    shared: bool = False
    """Whether the group's members share one policy. By default each learns alone."""
    discount: Fraction | None = None
    """Of later rewards, for each decision. By default it is 0 where actions have no later effects, and else near 1."""
    low: Numbers | None = None
    """The lowest continuous action to try. By default, the role's."""
    high: Numbers | None = None
    """The highest."""
    start: Annotated[Policy | None, BeforeValidator(_policy_in)] = None
    """A policy of the same kind to go on from: a run folder, a saved policy, or a table of a `policy`'s settings."""

    role: Role | None = internal()
    ends: np.ndarray | None = internal()
    """`low` and `high`, which may be infinite."""
    scaler: Annotated[Any, LEAF] = internal()
    reward_spread: float = internal(1.0)
    centring: float = internal(0.0)
    """1 if every episode has one length, so that adding a constant to the rewards changes no choice. Otherwise 0."""

    @property
    def own_role(self) -> Role:
        """The role that it plays, once it has been seated."""
        assert self.role is not None
        return self.role

    @property
    def actions(self) -> Continuous | Discrete:
        """What that role may do."""
        return self.own_role.actions

    @property
    def gamma(self) -> float:
        """The discount, once `informed` has settled it."""
        assert self.discount is not None
        return self.discount

    @property
    def heads(self) -> int:
        return heads_of(self.actions)

    @property
    def mirrors(self) -> bool:
        """Whether it explores in opposite directions in paired copies."""
        return False

    def seated(self, world: World, role: Role) -> Self:
        if self.start is not None:
            self.start.require_fit(role, name_of(type(self)))
        if isinstance(role.actions, Discrete):
            if self.low is not None or self.high is not None:
                raise InputError(f"low and high are for continuous actions, and {role.name!r} has {role.actions}.")
            return self.model_copy(update={"role": role, "ends": np.zeros(2)})
        ends = np.array(usual_range(world, role))
        for side, (name, given) in enumerate((("low", self.low), ("high", self.high))):
            if given is not None and given.shape not in ((), role.actions.shape):
                raise InputError(f"{name} has shape {given.shape}. Give one number, or {role.actions.shape}.")
            ends[side] = ends[side] if given is None else given
        if not ((role.actions.low <= ends[0]) & (ends[0] <= ends[1]) & (ends[1] <= role.actions.high)).all():
            raise InputError(f"low = {ends[0].tolist()} and high = {ends[1].tolist()} are no range in {role.actions}.")
        return self.model_copy(update={"role": role, "ends": ends})

    def of_seed(self, seed: IntLike) -> Self:
        return self if self.start is None else self.model_copy(update={"start": self.start.of_seed(seed)})

    def act(self, key: Key, state: Tree, observation: Tree) -> tuple[Array, Tree]:
        """Before training, it plays at random."""
        return random_action(key, self.actions, self.ends, observation), ()

    def informed(self, survey: Survey) -> Self:
        """The learner with its scales, and any setting that was left open, taken from random play."""
        discount = self.usual_discount * survey.has_memory if self.discount is None else self.discount
        spread = float(survey.rewards.std()) or float(np.abs(survey.rewards).max()) or 1.0
        centring = float(survey.ended is None or discount == 0 or survey.ended.all())
        found = {"discount": discount, "reward_spread": spread, "centring": centring}
        return self.model_copy(update=found | {"scaler": Scaler.of(survey.features)})

    def as_it_is(self, role: Role, inputs: int) -> Self:
        """The learner in a role whose observations need no survey, and whose continuous actions are its positions."""
        ends = np.multiply.outer([-1.0, 1.0], np.ones(role.actions.shape))
        return self.model_copy(update={"role": role, "ends": ends, "scaler": Scaler.identity(inputs)})

    def action_for(self, choice: Array) -> Array:
        """The role's action, from an option or a position for each head."""
        if isinstance(self.actions, Discrete):
            return action_of(choice, self.actions)
        assert self.ends is not None
        return action_at(choice, self.actions, self.ends[0], self.ends[1])

    def policy_of(self, weights: Weights, first_seed: int) -> Policy:
        """Its weights, with the leading axes (seeds, members), as a frozen policy."""
        return Policy.model_construct(
            weights={name: np.asarray(array, float) for name, array in weights.items()},
            learner=next(name for cls in type(self).__mro__ if ":" not in (name := name_of(cls))),
            actions=self.actions,
            inputs=len(self.scaler.mean),
            first_seed=first_seed,
        )

    @abstractmethod
    def begin(self, key: Key, rows: tuple[int, int, int], weights: Weights | None) -> State:
        """The first state, for rounds of (decisions, seats, copies). `weights` are those to go on from."""

    @abstractmethod
    def explore(self, key: Key, state: State, seen: Seen, progress: RealLike) -> Array:
        """A choice for each head. `progress` runs from 0 to 1 over the training."""

    @abstractmethod
    def update(self, key: Key, state: State, batch: Batch, progress: RealLike) -> State:
        """The state after a round."""

    @abstractmethod
    def weights(self, state: State) -> Weights:
        """All that `decide` needs, and that `begin` can go on from."""

    @staticmethod
    @abstractmethod
    def decide(weights: Weights, actions: Continuous | Discrete, seen: Seen) -> Array:
        """The frozen policy: log-probabilities (..., heads, options) of discrete actions, or else positions."""


class OnGrid(Learner[State]):
    """A learner that values each option. It tries a continuous action at evenly spaced levels."""

    levels: Levels = 21
    """How many, from `low` to `high`."""

    @property
    def options(self) -> int:
        return self.actions.choices if isinstance(self.actions, Discrete) else self.levels

    def seated(self, world: World, role: Role) -> Self:
        seated = super().seated(world, role)
        if not np.isfinite(seated.ends).all():  # type: ignore[arg-type]
            raise InputError(
                f"{name_of(type(self))} tries evenly spaced actions, and {role.name!r} has {role.actions}. "
                'Give it a low and a high, or use kind = "ppo".'
            )
        return seated

    def action_for(self, choice: Array) -> Array:
        is_discrete = isinstance(self.actions, Discrete)
        return super().action_for(
            choice if is_discrete else position_of(choice.astype(jnp.result_type(float)), self.levels)
        )
