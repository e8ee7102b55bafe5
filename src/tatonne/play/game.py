"""One treatment, played once. It knows nothing of clocks or connections, so recorded moves can play it again."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Literal, NamedTuple, TypeVar

import jax
import numpy as np
from jax.tree_util import PyTreeDef

from tatonne.core.contracts import Discrete, Role
from tatonne.core.types import Tree
from tatonne.engine.accumulating import Accumulator, segment_edges
from tatonne.engine.driven import Driven
from tatonne.engine.tabulate import Accumulated
from tatonne.play.moves import Action
from tatonne.play.pages.generic import Fields
from tatonne.play.treatments import Treatment

Shown = TypeVar("Shown")
Maker = Literal["person", "held", "stand-in"]
"""Who made the move in a person's seat. A held one is that of someone who was there, in real time, and did nothing."""
OWN: tuple[Maker, ...] = ("person", "held")


class Choice(NamedTuple):
    """What fills a person's seat for one step."""

    made_by: Maker
    action: Action | None = None
    """None for the stand-in, which chooses within the step."""
    seconds: float | None = None
    """How long the person took."""


class Step(NamedTuple):
    """One step as it was played. Lists are in seating order."""

    at: float
    """Unix time."""
    actions: list[Action | None]
    """None for a slow role whose earlier action still held."""
    rewards: list[float]
    choices: Mapping[str, Choice]
    """By seat, for the people who were due to move."""
    noted: Mapping[str, Mapping[str, list[float]]]
    """By role and name, what each seat had observed."""


class Game:
    """The world with its agents, and all that has happened in it.

    Attributes:
        earned: Each person's seat's reward so far.
        earned_in_person: The part of that from steps at which the person's own move was in force.
        last_move: The latest action that each person chose.
    """

    def __init__(self, treatment: Treatment, seed: int) -> None:
        self.treatment, self.steps = treatment, list[Step]()
        self.earned = dict.fromkeys(treatment.people, 0.0)
        self.earned_in_person = dict(self.earned)
        self.numbers = {name: number for number, name in enumerate(treatment.seats)}
        self._roles: list[Role] = list(treatment.plan.world.roles())
        self.last_move: dict[str, Action | None] = {}
        self._makers: dict[str, Maker] = {}
        self._driven = Driven(treatment.played, learning=True)
        self._driven.reset(seed)
        for _ in range(treatment.page.head_start):
            self._driven.step({})
        self._look()

        plan = treatment.plan
        self._accumulator = Accumulator(plan.steps, plan.record, kept=np.zeros(1, int))
        self._edges = set(segment_edges(plan.steps, plan.record).tolist())
        self._sums, self._summed_from = dict[str, np.ndarray](), 0
        self._enter()

    @property
    def now(self) -> int:
        """The steps played."""
        return len(self.steps)

    @property
    def is_over(self) -> bool:
        return self.now == self.treatment.plan.steps

    def is_due(self, role: Role) -> bool:
        """Whether the role moves in the coming step."""
        return self._driven.now % role.every == 0

    def shown(self, seat: str) -> dict[str, object]:
        """What the person in a seat may see now."""
        role, place, _ = self.treatment.seats[seat]
        return self.visible(role, self.treatment.page.show(role, self.fields[role.name], place))

    def visible(self, role: Role, by_name: Mapping[str, Shown]) -> dict[str, Shown]:
        """Without the observations that an empty label hides."""
        labels = self.treatment.wordings[role.name].observations
        return {name: value for name, value in by_name.items() if labels.get(name) != ""}

    def mask(self, seat: str) -> np.ndarray | None:
        role, place, _ = self.treatment.seats[seat]
        masks = self.fields[role.name].get("mask")
        return masks[place] if masks is not None and isinstance(role.actions, Discrete) else None

    def step(self, choices: Mapping[str, Choice], at: float = 0.0) -> Step:
        """Play one step. Agents play every seat that has no action here."""
        due = [self.is_due(role) for role in self._roles]
        noted = {role.name: self.treatment.page.noted(role, self.fields[role.name]) for role in self._roles}
        own = {seat: np.asarray(choice.action) for seat, choice in choices.items() if choice.made_by in OWN}
        rewards, flows = self._driven.step(own)
        actions: list[Action | None] = []
        for role, is_due in zip(self._roles, due, strict=True):
            played = np.reshape(self._driven.actions[role.name], (role.count, -1) if role.actions.shape else -1)
            actions += played.tolist() if is_due else [None] * role.count
        self.steps.append(Step(at, actions, list(rewards.values()), choices, noted))

        self._makers |= {seat: choice.made_by for seat, choice in choices.items()}
        self.last_move |= {seat: choice.action for seat, choice in choices.items() if choice.made_by == "person"}
        for seat in self.earned:
            reward = rewards[seat] if np.isfinite(rewards[seat]) else 0.0
            self.earned[seat] += reward
            self.earned_in_person[seat] += reward if self._makers.get(seat) in OWN else 0.0
        for name, flow in (flows | {"reward": self.steps[-1].rewards}).items():
            self._sums[name] = self._sums.get(name, 0.0) + np.asarray(flow, float)
        if self.now in self._edges:
            self._enter()
        self._look()
        return self.steps[-1]

    def own_share(self) -> float:
        """Of the moves in people's seats, the share that they made themselves. One who never moved made none."""
        choices = [(seat, choice) for step in self.steps for seat, choice in step.choices.items()]
        return sum(choice.made_by in OWN and seat in self.last_move for seat, choice in choices) / max(len(choices), 1)

    def accumulated(self) -> Accumulated:
        """The sums and series that the engine would have kept for this seed."""
        return Accumulated(
            self._accumulator.whole, self._accumulator.end, self._accumulator.final, self._accumulator.series
        )

    def _look(self) -> None:
        self.fields = {role.name: _fields(self._driven.observations[role.name]) for role in self._roles}

    def _enter(self) -> None:
        """Close a segment of the sums, as a batch of one lane."""
        flows, levels = (
            {name: np.asarray(signal, float)[None, None] for name, signal in signals.items()}
            for signals in (self._sums, self._driven.describe())
        )
        self._accumulator.add(np.array([self._summed_from, self.now]), flows, levels)
        self._sums, self._summed_from = {}, self.now


def _fields(observations: Tree) -> Fields:
    leaves, structure = jax.tree.flatten(observations)
    return dict(zip(_names(structure), map(np.asarray, leaves), strict=True))


@lru_cache(maxsize=256)
def _names(structure: PyTreeDef) -> list[str]:
    """Dotted paths, such as `supply.stock`. A bare array is `observation`."""
    paths = jax.tree.leaves_with_path(jax.tree.unflatten(structure, range(structure.num_leaves)))
    return [jax.tree_util.keystr(path, simple=True, separator=".") or "observation" for path, _ in paths]
