"""What a world and an agent owe the engine. Both are written for one instance; the engine batches them."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, cast

import numpy as np
from jaxtyping import Array, UInt32
from typing_extensions import TypeVar

from tatonne.core.params import Params

if TYPE_CHECKING:
    from tatonne.core.plan import Group
    from tatonne.core.result import Result

Key = UInt32[Array, "2"]
"""A raw JAX key. Plain Python code can pass it to `numpy.random.default_rng`."""

# Each is a pytree of arrays that a world or an agent chooses for itself. A class that names none takes any.
State = TypeVar("State", default=Any)
Observation = TypeVar("Observation", default=Any)
Memo = TypeVar("Memo", default=Any)


@dataclass(frozen=True)
class Continuous:
    """Real actions between two bounds."""

    low: float = -np.inf
    high: float = np.inf
    shape: tuple[int, ...] = ()


@dataclass(frozen=True)
class Discrete:
    """Whole actions from 0 to `choices - 1`. An observation's `mask` field, if any, says which are legal."""

    choices: int
    shape: tuple[int, ...] = ()


@dataclass(frozen=True)
class Role:
    """A kind of seat in a world. A planner is a role that acts only `every` so many steps."""

    name: str
    count: int = 1
    actions: Continuous | Discrete = Continuous()
    every: int = 1


class Outcome(NamedTuple):
    """What one step produced."""

    rewards: Mapping[str, Any] = {}
    """By role, one value for each agent."""
    metrics: Mapping[str, Any] = {}
    """Flows to sum over time: each a scalar, or one value for each agent of the first role."""


class Experience(NamedTuple, Generic[Observation, Memo]):
    """One decision and what came of it."""

    observation: Observation
    action: Any
    memo: Memo
    reward: Any
    next_observation: Observation
    step: Any
    """Decisions before this one. It is the same in every seed, so `lax.cond` on it really skips work."""
    ended: Any = False
    """Whether the episode ended here. `next_observation` is then its last, and not the next episode's first."""


def field_of(observation: Any, name: str) -> Any:
    """An observation's `mask` or `hindsight`, whether it is a dict or has attributes; None if it has none."""
    return observation.get(name) if isinstance(observation, Mapping) else getattr(observation, name, None)


@dataclass(frozen=True)
class Totals:
    """What the engine accumulated, as float64 arrays whose first axis is the seed."""

    steps: int
    whole: Mapping[str, np.ndarray]
    """Each metric, and `reward` for every agent, summed over the run."""
    end_steps: int
    end: Mapping[str, np.ndarray]
    """The same over the last `end_steps` steps."""
    final: Mapping[str, np.ndarray]
    """What the world and its agents `describe` after the last step."""
    groups: Mapping[str, slice]
    """Where each named group stands on the agent axis."""

    def means(self) -> dict[str, np.ndarray]:
        """Each flow's mean per step, and as `NAME_end` its mean over the closing steps, or a level's last value.

        `reward.GROUP` is one group's. In a world with episodes, `return` is the mean reward of a whole one.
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
    """A fixed rule, a learner or a controller."""

    compiled: ClassVar[bool] = True
    """Set to False if the methods use Python control flow on their arguments."""
    joint: ClassVar[bool] = False
    """Set to True for one compiled mind that plays all of a group's seats. It has one state, its role's `count` is the
    group's, and observations, actions, rewards and what it describes have a leading axis of seats."""
    learns: ClassVar[bool | None] = None
    """Whether `learn` is learning, which exploitability freezes, or only a rule's memory, which it leaves on. By
    default a compiled agent learns if its reward can change its state, and a plain one is left as it is."""
    family: ClassVar[str] = "agent"

    def seated(self, world: Any, role: Role) -> "Agent":
        """The agent set up for a role of this world. Refuse a role that it cannot play here."""
        return self

    def of_seed(self, seed: Any) -> "Agent":
        """The agent that starts this seed. One that was trained on several seeds picks its policy here."""
        return self

    def init(self, key: Key, role: Role) -> State:
        """The state before any experience."""
        return cast(State, ())

    @abstractmethod
    def act(self, key: Key, state: State, observation: Observation) -> tuple[Any, Memo]:
        """An action, and a memo that comes back in the experience."""

    def learn(self, key: Key, state: State, experience: Experience[Observation, Memo]) -> State:
        """The state after one more experience."""
        return state

    def describe(self, state: State) -> Mapping[str, Any]:
        """Scalars worth plotting, read only at the recorded moments."""
        return {}


class World(Params, Generic[State]):
    """Immutable rules. Observations, actions and rewards are keyed by role, with a leading agent axis."""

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

    meanings: ClassVar[Mapping[str, str]] = {}
    """What each of its flows and levels is, in a sentence for the report."""
    conditions: ClassVar[tuple[str, ...]] = ()
    """The fields that `design --stress` may change unasked; by default all."""

    def responder(self, group: "Group") -> Any:
        """An agent that knows this world well, to try in one of this group's seats when exploitability is measured."""
        return None

    def seat(self, groups: Sequence["Group"]) -> "World":
        """The world set up for these agents. Refuse an impossible cast here."""
        return self

    def roles(self) -> Sequence[Role]:
        """The seats to fill. A world with no agents leaves this out, and `observe` too."""
        return ()

    def usual_actions(self, role: Role) -> tuple[Any, Any] | None:
        """The lowest and highest actions that learners should try, where a role's own range is far wider."""
        return None

    @abstractmethod
    def init(self, key: Key) -> State:
        """The state before the first step."""

    def observe(self, state: State) -> Mapping[str, Any]:
        """What each role sees."""
        return {}

    @abstractmethod
    def step(self, key: Key, state: State, actions: Mapping[str, Any]) -> tuple[State, Outcome]:
        """The next state and what the step produced."""

    def ended(self, state: State) -> Any:
        """Whether an episode ends in this state, so that the next step starts from `init`. None: they never end."""
        return None

    def describe(self, state: State) -> Mapping[str, Any]:
        """Levels worth plotting, read only at the recorded moments. Shaped like `Outcome.metrics`."""
        return {}

    def summarise(self, totals: Totals) -> Mapping[str, np.ndarray]:
        """The metrics that checks can name, one value a seed. By default, those of `Totals.means`."""
        return totals.means()

    def present(self, result: "Result") -> "Result":
        """Add the report's panels, their tables and the metrics' meanings. By default, a line per series."""
        return result.explained(getattr(self, "meanings", {})).with_default_panels()
