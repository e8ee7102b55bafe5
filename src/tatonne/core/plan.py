"""A plan says who plays in which world, for how long, and what is kept."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field, field_validator

from tatonne.core.errors import InputError
from tatonne.core.kinds import name_of
from tatonne.core.spec import Spec, by_path

if TYPE_CHECKING:
    from tatonne.core.result import Result

Steps = Annotated[int, Field(ge=1, le=10**9)]
Seeds = Annotated[int, Field(ge=1, le=10**6)]
FirstSeed = Annotated[int, Field(ge=0, le=2 * 10**9)]
Rounds = Annotated[int, Field(ge=1, le=10**8)]
Count = Annotated[int, Field(ge=1, le=100_000)]

_MOST_AGENT_STEPS = 10**13
_MOST_AGENT_SEEDS = 10**7
_MOST_RECORDED_ROWS = 10**7


@dataclass(frozen=True)
class Group:
    """Several agents of one kind, with the same settings. Each has a state of its own.

    Attributes:
        agent: An `Agent`, or a plain Python object that has `act`.
        count: How many there are.
        name: For metrics and charts. By default, the agent's kind.
        role: The role whose seats they take. By default, the world's first.
        traits: What the world needs to know of them, such as a seller's cost.

    Example:
        >>> from tatonne import Group
        >>> from tatonne.learners import PPO
        >>> bidders = Group(PPO(), count=2, name="bidders")
    """

    agent: Any
    count: int = 1
    name: str = ""
    role: str = ""
    traits: Any = field(default_factory=dict)


class Record(Spec):
    """What is kept over time. Summaries always cover every step, seed and agent."""

    points: Annotated[int, Field(ge=0, le=100_000)] = 100
    """How many moments; each holds the mean since the one before. 0 keeps no series."""
    seeds: Seeds = 64
    """Series are kept for this many seeds, from the first."""
    agents: Count = 12
    """Series are kept for this many agents, from the first."""
    signals: tuple[str, ...] | None = None
    """The columns to keep; all by default."""
    end_steps: Steps = 200
    """The length of the closing stretch that `_end` metrics cover."""


class Training(Spec):
    """How learners are trained before the run. What is left out is chosen to suit them and the world."""

    rounds: Rounds | None = None
    """A round plays copies of the world for some steps, and then each learner updates."""
    copies: Annotated[int, Field(ge=1, le=65_536)] | None = None
    """Of the world, in each seed."""
    round_steps: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """The steps of a round, in each copy."""
    curriculum: dict[str, float] = Field(default_factory=dict)
    """First values for fields of the world, by path. They reach their own halfway through the first stage."""
    pretraining: Rounds | None = None
    """Where a slow role learns too: the rounds in which the others learn under its random play."""
    design: Rounds | None = None
    """The rounds in which it then learns."""
    retraining: Rounds | None = None
    """The rounds in which the others learn again, under its frozen policy."""
    deviation: Rounds | None = None
    """The rounds for each best response."""
    exploitability: bool | None = None
    """Whether to measure it. By default, if a check or an objective names it, or if a slow role leads."""

    @field_validator("curriculum", mode="before")
    @classmethod
    def _by_path(cls, table: object) -> object:
        """TOML and `--set` both turn a dotted key into nested tables."""
        return dict(by_path(table)) if isinstance(table, Mapping) else table


@dataclass(frozen=True)
class Plan:
    """One case of a scenario, ready to run. Seeds are numbered from `seed`."""

    world: Any
    agents: tuple[Group, ...] = ()
    steps: int = 1000
    seeds: int = 16
    seed: int = 0
    record: Record = field(default_factory=Record)
    training: Training = field(default_factory=Training)
    drawn: tuple["Plan", ...] = ()
    """If the scenario has draws: this plan under each seed's own."""

    @property
    def parts(self) -> list[object]:
        """The world and each group's agent."""
        return [self.world, *(group.agent for group in self.agents)]


class Experiment(Spec):
    """A `[world]` that runs itself: a solver, a tight tabular loop, or training followed by a simulation."""

    family: ClassVar[str] = "world"
    agent_family: ClassVar[str] = "agent"
    takes_any_agent: ClassVar[bool] = False
    """Whether it also takes the agents that fit any world, such as `evolution`."""
    length: ClassVar[str] = ""
    """The field that `--steps` sets, in a world that counts its own time."""

    @abstractmethod
    def run(self, plan: Plan) -> "Result":
        """Tables and panels for this plan. The caller adds the scenario and judges the checks."""

    def stepped(self, steps: int) -> Any:
        """The world inside it, for agents that act step by step."""
        raise InputError(f"{name_of(type(self))} is solved whole, and cannot be stepped.")

    def metric_names(self, plan: Plan) -> Sequence[str] | None:
        """Refuse a plan that cannot work and name its metrics, so that a misspelt check fails before the run."""
        return None


def require_within_limits(plan: Plan) -> Plan:
    """The same plan, unless it is too large to run: that is refused."""
    agents, record = max(sum(group.count for group in plan.agents), 1), plan.record
    rows = min(record.points, plan.steps) * min(record.seeds, plan.seeds) * min(record.agents, agents)
    for what, size, limit in (
        ("steps × seeds × agents", plan.steps * plan.seeds * agents, _MOST_AGENT_STEPS),
        ("seeds × agents", plan.seeds * agents, _MOST_AGENT_SEEDS),
        ("record.points × record.seeds × record.agents", rows, _MOST_RECORDED_ROWS),
    ):
        if size > limit:
            raise InputError(f"{what} = {size:.3g}, over the limit of {limit:.0e}. Reduce one of them.")
    return plan


def named(groups: Sequence[Group]) -> tuple[Group, ...]:
    """Name each unnamed group after its kind, numbered where kinds repeat."""
    names = [group.name or name_of(type(group.agent)).rpartition(":")[2] for group in groups]
    uses, so_far = Counter(names), Counter[str]()
    for place, (group, name) in enumerate(zip(groups, list(names), strict=True)):
        so_far[name] += 1
        if not group.name and uses[name] > 1:
            names[place] = f"{name}-{so_far[name]}"
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(f"agents: two groups are named {repeated[0]!r}. Give each its own name.")
    return tuple(replace(group, name=name) for group, name in zip(groups, names, strict=True))


def members(groups: Sequence[Group]) -> list[str]:
    """A label for every agent, in seating order."""
    return [g.name if g.count == 1 else f"{g.name} {i + 1}" for g in groups for i in range(g.count)]
