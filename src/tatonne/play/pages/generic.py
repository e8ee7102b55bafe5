"""The page that any world gets, from its roles, actions and observations."""

import tomllib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from importlib.resources import files
from typing import ClassVar

import numpy as np

from tatonne.core.contracts import Role
from tatonne.core.errors import InputError
from tatonne.core.kinds import name_of
from tatonne.core.plan import Experiment, Group, Plan
from tatonne.core.spec import explained
from tatonne.engine.conformance import random_groups
from tatonne.engine.seating import seat
from tatonne.play.policies import Policies
from tatonne.play.settings import Wording
from tatonne.scenario.reading import Scenario
from tatonne.scenario.running import metric_names
from tatonne.training.running import untrained

Fields = Mapping[str, np.ndarray]
"""One role's observations by name, each with a row for every seat."""


class Page:
    """One treatment's world, as it is played and as it is shown.

    Attributes:
        plan: What a game plays, but before any training.
        seated: The same once its world is set up, and its agents are named and in seating order.
        head_start: Steps that a game must still play before people sit down.
        has_random_agents: Whether they stand in for the scenario's own, as in a study that runs itself.
        scale: The points shown for each unit of reward.
    """

    real_time: ClassVar[bool] = False
    scale = 1.0

    def __init__(self, plan: Plan, steps: int, head_start: int | None) -> None:
        self.head_start = head_start or 0
        self.has_random_agents = isinstance(plan.world, Experiment)
        if self.has_random_agents:
            world = plan.world.stepped(self.head_start + steps)
            plan = replace(plan, world=world, agents=random_groups(world))
        self._whole, self.plan = plan, replace(untrained(plan), steps=steps)
        self.seated = seat(self.plan)
        if not self.seated.agents:
            raise InputError("this world has no roles, so there is no seat for a person.")

    @classmethod
    def arranged(cls, scenario: Scenario) -> Scenario:
        """The scenario with a case for each treatment, and checks that name those cases."""
        return scenario

    def simulated_metrics(self) -> Sequence[str] | None:
        """What checks could name in a simulation, where that is known without running it."""
        return metric_names(self._whole)

    def trained(self, policies: Policies, taken: Collection[str]) -> Plan:
        """What a game plays, if people sit in the `taken` roles. Learners train as they do for a simulation."""
        return replace(policies.frozen(self._whole), steps=self.plan.steps)

    def script(self, role: Role) -> str:
        """The file in `static` that draws a role's page."""
        return "generic"

    def kind_of(self, agents: Group) -> str:
        """What to call a block of the plan's agents on the host's page."""
        return name_of(type(agents.agent))

    def wording(self, role: Role) -> Wording:
        """The words that a scenario may then change. A world gives its own from a method `wording`, by role."""
        world = self.seated.world
        with explained("wording", role.name):
            by_role = world.wording() if hasattr(world, "wording") else _bundled_wording(type(world))
            return Wording.model_validate(by_role.get(role.name, {}))

    def setup(self, role: Role, place: int) -> dict[str, object]:
        """What the script needs to know once, for the person in this place of a role."""
        return {}

    def show(self, role: Role, fields: Fields, place: int) -> dict[str, object]:
        """What the script draws at each step. It is given nothing but the role's own observations."""
        return {name: rows[place].tolist() for name, rows in fields.items()}

    def noted(self, role: Role, fields: Fields) -> dict[str, list[float]]:
        """The observations to keep beside each move: those that are one number for each seat."""
        return {name: rows.tolist() for name, rows in fields.items() if rows.ndim == 1}


def _bundled_wording(world: type) -> dict[str, object]:
    """By role. A user's own class gets none, since it may have changed the rules."""
    wordings = tomllib.loads(files("tatonne.play.pages").joinpath("wordings.toml").read_text("utf-8"))
    return wordings.get(world.__name__, {}) if world.__module__.startswith("tatonne.") else {}
