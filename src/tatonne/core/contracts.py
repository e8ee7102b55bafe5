"""What a world and an agent owe the engine. Both are written for one instance; the engine batches them."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeAlias, cast

import numpy as np
from jaxtyping import Array, ArrayLike, UInt32
from typing_extensions import TypeVar

from tatonne.core.panels import Metric
from tatonne.core.params import Params
from tatonne.core.types import BoolLike, IntLike, RealLike, Tensor, Tree

if TYPE_CHECKING:
    from tatonne.core.plan import Group
    from tatonne.core.result import Result

Key = UInt32[Array, "2"]
"""A raw JAX key. Plain Python code can pass it to `numpy.random.default_rng`."""
Bound: TypeAlias = RealLike | Sequence[float]
"""One end of a range of actions: a number, or one for each part of an action."""

# Each is a pytree of arrays that a world or an agent chooses for itself. A class that names none takes any.
State = TypeVar("State", default=Any)
Observation = TypeVar("Observation", default=Any)
Memo = TypeVar("Memo", default=Any)


@dataclass(frozen=True)
class Continuous:
    """Real actions between two bounds.

    Attributes:
        low: The least that an action may be.
        high: The most.
        shape: Of one agent's action. By default it is a single number.
    """

    low: float = -np.inf
    high: float = np.inf
    shape: tuple[int, ...] = ()


@dataclass(frozen=True)
class Discrete:
    """Whole actions from 0 to `choices - 1`. An observation's `mask` field, if any, says which are legal.

    Attributes:
        choices: How many there are to choose from.
        shape: Of one agent's action. By default it is a single choice.
    """

    choices: int
    shape: tuple[int, ...] = ()


@dataclass(frozen=True)
class Role:
    """A kind of seat in a world, such as "bidder". A planner is a role that acts only every so many steps.

    Attributes:
        name: The key of its observations, actions and rewards.
        count: How many agents play it.
        actions: What each of them may do.
        every: The steps from one of its decisions to the next. It holds its action in between.

    Example:
        >>> from tatonne import Continuous, Role
        >>> Role("bidder", count=2, actions=Continuous(0, 1)).every
        1
    """

    name: str
    count: int = 1
    actions: Continuous | Discrete = Continuous()
    every: int = 1


class Outcome(NamedTuple):
    """What one step of a world produced: rewards for its agents, and flows for the report."""

    rewards: Mapping[str, Tensor | Sequence[float]] = {}
    """By role, one value for each agent."""
    metrics: Mapping[str, ArrayLike] = {}
    """Flows to sum over time: each a scalar, or one value for each agent of the first role."""


class Experience(NamedTuple, Generic[Observation, Memo]):
    """One decision and what came of it, as an agent is told in `learn`."""

    observation: Observation
    """What the agent saw."""
    action: Array
    """What it did."""
    memo: Memo
    """What `act` returned beside the action."""
    reward: Array
    """For a slow role, this is summed over its whole period."""
    next_observation: Observation
    """What it saw afterwards."""
    step: Any
    """Decisions before this one. It is the same in every seed, so `lax.cond` on it really skips work."""
    ended: Any = False
    """Whether the episode ended here. `next_observation` is then its last, and not the next episode's first."""


def field_of(observation: object, name: str) -> Tensor | None:
    """An observation's `mask` or `hindsight`, whether it is a dict or has attributes; None if it has none."""
    return observation.get(name) if isinstance(observation, Mapping) else getattr(observation, name, None)


@dataclass(frozen=True)
class Totals:
    """What the engine accumulated, as float64 arrays whose first axis is the seed."""

    steps: int
    """The length of the run."""
    whole: Mapping[str, np.ndarray]
    """Each metric, and `reward` for every agent, summed over the run."""
    end_steps: int
    """The length of its closing stretch."""
    end: Mapping[str, np.ndarray]
    """The same over the last `end_steps` steps."""
    final: Mapping[str, np.ndarray]
    """What the world and its agents `describe` after the last step."""
    groups: Mapping[str, slice]
    """Where each named group stands on the agent axis."""

    def means(self) -> dict[str, np.ndarray]:
        """Each flow's mean per step, and as `NAME_end` its mean over the closing steps, or a level's last value.

        `reward.GROUP` is one group's. In a world with episodes, `return` is the mean reward of a whole one.

        Returns:
            Each metric by name, with one value for each seed.
        """

        def over(sums: Mapping[str, np.ndarray], steps: int) -> dict[str, np.ndarray]:
            means = {name: total / steps for name, total in sums.items()}
            if {"return", "episodes"} <= sums.keys() and sums["return"].ndim == 2:
                means["return"] = sums["return"] / sums["episodes"][:, None]
            for name in ("reward", "return"):
                if name in means and means[name].ndim == 2:
                    means |= {f"{name}.{group}": means[name][:, seats] for group, seats in self.groups.items()}
            return means

        # A seat that does not describe a level holds NaN there.
        levels = {name: _without_blank_seats(values) for name, values in self.final.items()}
        whole, closing = over(self.whole, self.steps), levels | over(self.end, self.end_steps)
        ends = {f"{name}_end": values for name, values in closing.items() if f"{name}_end" not in whole}
        return {name: values.reshape(len(values), -1).mean(axis=1) for name, values in (whole | ends).items()}


def _without_blank_seats(values: np.ndarray) -> np.ndarray:
    rows = values.reshape(len(values), -1)
    has_value = ~np.isnan(rows).all(axis=0)
    return rows[:, has_value] if has_value.any() else rows


class Agent(Params, Generic[State, Observation, Memo]):
    """A fixed rule, a learner or a controller. Its fields are its settings, and all that changes is in its state.

    Write it for one agent in one seed, in `jax.numpy`; the engine batches it. Only `act` is required. To inform a type
    checker, subclass `Agent[State, Observation, Memo]`, leaving out any from the end.

    Example:
        >>> import jax
        >>> import tatonne
        >>> class Shader(tatonne.Agent):
        ...     share: float = 0.5
        ...
        ...     def act(self, key, state, observation):
        ...         return self.share * observation["value"], ()
        >>> Shader().act(jax.random.PRNGKey(0), (), {"value": 0.8})
        (0.4, ())
    """

    compiled: ClassVar[bool] = True
    """Set to False if the methods use Python control flow on their arguments."""
    joint: ClassVar[bool] = False
    """Set to True for one compiled mind that plays all of a group's seats. It has one state, its role's `count` is the
    group's, and observations, actions, rewards and what it describes have a leading axis of seats."""
    learns: ClassVar[bool | None] = None
    """Whether `learn` is learning, which exploitability freezes, or only a rule's memory, which it leaves on. By
    default a compiled agent learns if its reward can change its state, and a plain one is left as it is."""
    runs_alone: ClassVar[bool] = False
    """Set to True if a batch of seeds is no faster than one after another: because its own arrays are large, or
    because it iterates for a different time in each. One program then serves any number of seeds."""
    family: ClassVar[str] = "agent"

    def seated(self, world: "World", role: Role) -> "Agent":
        """Set the agent up for a role, once before the run. Raise `InputError` for a role that it cannot play.

        Args:
            world: The world that it will play in.
            role: The role whose seats it will take.

        Returns:
            The agent that plays: by default, this one.
        """
        return self

    def of_seed(self, seed: IntLike) -> "Agent":
        """Pick the agent for one seed. One that was trained on several seeds chooses its policy here.

        Args:
            seed: The seed's number, which may be traced.

        Returns:
            The agent that starts that seed: by default, this one.
        """
        return self

    def init(self, key: Key, role: Role) -> State:
        """Start a run.

        Args:
            key: For any random draws.
            role: The role that it plays.

        Returns:
            Its state before any experience: by default, nothing.
        """
        return cast(State, ())

    @abstractmethod
    def act(self, key: Key, state: State, observation: Observation) -> tuple[ArrayLike, Memo]:
        """Decide what to do.

        Args:
            key: For any random draws.
            state: From `init`, or from the last `learn`.
            observation: This agent's row of what the world shows its role.

        Returns:
            The action, and a memo of anything else, which comes back in the experience.
        """

    def learn(self, key: Key, state: State, experience: Experience[Observation, Memo]) -> State:
        """Take in what came of a decision.

        Args:
            key: For any random draws.
            state: The state in which it decided.
            experience: The decision, its reward and the next observation.

        Returns:
            The next state, with the same shapes. By default it does not change.
        """
        return state

    def describe(self, state: State) -> Mapping[str, ArrayLike]:
        """Show what is worth plotting. It is called only at the recorded moments.

        Args:
            state: The agent's current state.

        Returns:
            Single numbers, by name.
        """
        return {}


class World(Params, Generic[State]):
    """The rules of a simulation. Its fields are its settings, and all that changes is in its state.

    Write it for one seed, in `jax.numpy`; the engine batches it. Observations, actions and rewards are keyed by role,
    and have a leading axis of that role's agents. Only `init` and `step` are required. To inform a type checker,
    subclass `World[State]`.

    Example:
        >>> import tatonne
        >>> class Savings(tatonne.World):
        ...     rate: float = 0.1
        ...
        ...     def init(self, key):
        ...         return 100.0
        ...
        ...     def step(self, key, balance, actions):
        ...         interest = self.rate * balance
        ...         return balance + interest, tatonne.Outcome(metrics={"interest": interest})
        >>> tatonne.run(Savings(), steps=2, seeds=1).quote("interest")
        '10.5'
    """

    compiled: ClassVar[bool] = True
    """Set to False if the methods use Python control flow on their arguments."""
    double: ClassVar[bool] = True
    """Whether to run in float64. Float32 is faster, but cannot add 2 to 120 million."""
    takes_any_action: ClassVar[bool] = False
    """Set to True if `step` gives a meaning to actions outside a role's range. Otherwise they stop the run."""
    family: ClassVar[str] = "world"
    agent_family: ClassVar[str] = "agent"
    """The catalog in which `[[agents]]` kinds are looked up."""
    traits: ClassVar[type[Params] | None] = None
    """What the world needs to know of each group, such as a seller's cost."""

    meanings: ClassVar[Mapping[str, str | Metric]] = {}
    """What each of its flows and levels is, for the report: a sentence, or a `Metric` with a label and a unit too."""
    conditions: ClassVar[tuple[str, ...]] = ()
    """The fields that `design --stress` may change unasked; by default all."""

    def responder(self, group: "Group") -> Agent | None:
        """Name an agent that knows this world well, to try in one seat when exploitability is measured.

        Args:
            group: The group whose seat it would take.

        Returns:
            The agent; or None, to rely on the general learners alone.
        """
        return None

    def seat(self, groups: Sequence["Group"]) -> "World":
        """Set the world up for its agents, once before the run. Raise `InputError` if they cannot play in it.

        Args:
            groups: All the agents, with their names and traits.

        Returns:
            The world that is played: by default, this one.
        """
        return self

    def roles(self) -> Sequence[Role]:
        """The seats to fill. A world with no agents leaves this out, and `observe` too."""
        return ()

    def usual_actions(self, role: Role) -> tuple[Bound, Bound] | None:
        """Say where learners should search, if a role's own range of actions is far wider.

        Args:
            role: One with continuous actions.

        Returns:
            The lowest and highest actions to try, each a number or an array; or None, for the role's whole range.
        """
        return None

    @abstractmethod
    def init(self, key: Key) -> State:
        """Start a run, or an episode.

        Args:
            key: For any random draws.

        Returns:
            The state before the first step.
        """

    def observe(self, state: State) -> Mapping[str, Tree]:
        """Show each role what it may see.

        Args:
            state: The world's current state.

        Returns:
            By role, arrays (or dicts or tuples of them) that have a row for each of its agents.
        """
        return {}

    @abstractmethod
    def step(self, key: Key, state: State, actions: Mapping[str, Array]) -> tuple[State, Outcome]:
        """Play one step.

        Args:
            key: For any random draws.
            state: The state before the step.
            actions: By role, with a row for each of its agents.

        Returns:
            The next state, with the same shapes, and the step's rewards and flows.
        """

    def ended(self, state: State) -> BoolLike | None:
        """Say whether an episode is over, so that the next step starts from `init`.

        Args:
            state: The state that a step has just left.

        Returns:
            True or false; or None, in a world whose episodes never end.
        """
        return None

    def describe(self, state: State) -> Mapping[str, ArrayLike]:
        """Show the levels that are worth plotting. It is called only at the recorded moments.

        Args:
            state: The world's current state.

        Returns:
            By name, one number, or one for each agent of the first role.
        """
        return {}

    def summarise(self, totals: Totals) -> Mapping[str, np.ndarray]:
        """Work out the metrics, which checks can name.

        Args:
            totals: The sums of the run's flows, and its last levels.

        Returns:
            By name, one value for each seed. By default, those of `Totals.means`.
        """
        return totals.means()

    def present(self, result: "Result") -> "Result":
        """Prepare the report.

        Args:
            result: The run's tables of metrics and series.

        Returns:
            The result with its answer, its panels and its metrics' meanings. By default, each series gets a line chart.
        """
        signals = getattr(self, "meanings", {})
        return result.explained(signals).with_default_panels(signals)
