"""From a scenario to the treatments that people can play, refusing what cannot work before anyone is invited."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from math import prod
from typing import NamedTuple

from tatonne.core.contracts import Discrete, Role
from tatonne.core.errors import InputError, located, suggest
from tatonne.core.plan import Group, Plan
from tatonne.core.spec import explained
from tatonne.play.moves import MOST_ACTION_NUMBERS, Illegal, filled, legal_action
from tatonne.play.pages import page_for
from tatonne.play.pages.generic import Page
from tatonne.play.policies import Policies
from tatonne.play.settings import BY_TREATMENT, Settings, Wording
from tatonne.scenario import overrides
from tatonne.scenario.reading import Case, Scenario

_MOST_CHOICES = 10_000
_MOST_TREATMENTS = 24
_MOST_SEATS = 1000
_MOST_PLAYERS = 2000
_MOST_MOVES = 5_000_000
_USUAL_TURNS = 20
_TURN_SECONDS, _REAL_TIME_SECONDS = 60.0, 0.1
_CLOSING_SHARE = 0.2
"""Of a game that is shorter than the scenario, for its `_end` metrics."""


class Seat(NamedTuple):
    """One place in a world, and the agents' block that fills it when no person does."""

    role: Role
    place: int
    agents: Group


@dataclass(frozen=True)
class Treatment:
    """One compared case, as people play it."""

    name: str
    plan: Plan
    """Seated, for its groups' names and its metrics."""
    played: Plan
    """As the engine takes it."""
    page: Page
    seats: Mapping[str, Seat]
    """In seating order, by names such as `seller_0`."""
    people: tuple[str, ...]
    wordings: Mapping[str, Wording]
    """By role."""
    real_time: bool
    step_seconds: float
    settings: Settings

    def trained(self, policies: Policies) -> "Treatment":
        with located(self.name):
            return replace(self, played=self.page.trained(policies, taken=self.wordings))


def settings_of(scenario: Scenario, case: Case | None = None, changes: Mapping[str, object] = {}) -> Settings:
    """The `[play]` table, as one case changes it. The host's `changes` win, as they do everywhere."""
    document, written = scenario.document, {"play": scenario.document.play}
    compared = [document.compare[axis][name] for axis, name in case.choices.items()] if case else []
    for each in (*compared, changes):
        written = overrides.apply(written, {path: to for path, to in each.items() if path.split(".")[0] == "play"})
    with explained("play"):
        return Settings.model_validate(written["play"])


def treatments_of(scenario: Scenario, changes: Mapping[str, object]) -> list[Treatment]:
    """A treatment for each case that the settings choose, with its learners still untrained."""
    if scenario.document.draws:
        raise InputError("draws: every group of a sitting plays in the same world. Remove them, or set each one.")
    shared, treatments = settings_of(scenario), []
    for case in _chosen(scenario, shared):
        with located(case.name):
            own = settings_of(scenario, case, changes)
            if changed := [key for key, value in own if key not in BY_TREATMENT and value != getattr(shared, key)]:
                raise InputError(f"play.{changed[0]} holds for the whole sitting, so a case cannot change it.")
            treatments.append(_treatment(case, own))
            if treatments[-1].people != treatments[0].people:
                raise InputError(
                    f"people take {', '.join(treatments[-1].people)} here, but {', '.join(treatments[0].people)} in "
                    f"{treatments[0].name}. Name seats that every treatment has, such as {treatments[0].people[0]}."
                )
    moves = shared.groups * sum((each.page.head_start + each.plan.steps) * len(each.seats) for each in treatments)
    _require_at_most("players", shared.groups * len(treatments[0].people), _MOST_PLAYERS, "play.groups")
    _require_at_most("moves", moves, _MOST_MOVES, "play.steps, play.head_start, play.groups or play.treatments")
    return treatments


def _require_at_most(what: str, count: int, limit: int, remedy: str) -> None:
    if count > limit:
        raise InputError(f"there would be {count:,} {what}; the limit is {limit:,}. Reduce {remedy}.")


def _chosen(scenario: Scenario, settings: Settings) -> list[Case]:
    names, chosen = [case.name for case in scenario.cases], set()
    for pattern in settings.treatments:
        if not (matching := {name for name in names if name == pattern or fnmatchcase(name, pattern)}):
            raise InputError(f"play.treatments: no case {pattern!r}. {suggest(pattern, filter(None, names))}")
        chosen |= matching
    _require_at_most("treatments", len(chosen), _MOST_TREATMENTS, "them with --treatments")
    return [case for case in scenario.cases if case.name in chosen]


def _treatment(case: Case, settings: Settings, turns: int = _USUAL_TURNS) -> Treatment:
    made = page_for(case.plan.world)
    real_time = made.real_time if settings.real_time is None else settings.real_time
    steps = settings.steps or (case.plan.steps if real_time else min(case.plan.steps, turns))
    page = made(case.plan, steps, settings.head_start)
    plan, roles = page.seated, {role.name: role for role in page.seated.world.roles()}
    if steps < case.plan.steps:
        closing = min(plan.record.end_steps, max(round(_CLOSING_SHARE * steps), 1))
        plan = replace(plan, record=plan.record.replace(end_steps=closing))
    _require_at_most("seats", sum(role.count for role in roles.values()), _MOST_SEATS, "the agents' counts")
    blocks = (group for group in plan.agents for _ in range(group.count))
    seats = {f"{role.name}_{i}": Seat(role, i, next(blocks)) for role in roles.values() for i in range(role.count)}
    people = _people(seats, settings.people)
    if turns < (wanted := _USUAL_TURNS * min(seats[name].role.every for name in people)):
        return _treatment(case, settings, wanted)  # people in slow roles get as many turns as others would
    for name in settings.roles.keys() - roles.keys():
        raise InputError(f"play.roles: no role {name!r}. {suggest(name, roles)}")
    wordings = {}
    for role in dict.fromkeys(seats[name].role for name in people):
        wordings[role.name] = settings.roles.get(role.name, Wording()).over(page.wording(role))
        with located(f"play.roles.{role.name}"):
            _require_playable(role, wordings[role.name])
    seconds = settings.step_seconds or (_REAL_TIME_SECONDS if real_time else _TURN_SECONDS)
    return Treatment(case.name, plan, page.plan, page, seats, people, wordings, real_time, seconds, settings)


def _people(seats: Mapping[str, Seat], wanted: tuple[str, ...]) -> tuple[str, ...]:
    """The seats that these names stand for, in seating order."""
    aliases = {name: {name, seat.role.name, seat.agents.name, "all"} for name, seat in seats.items()}
    known = set().union(*aliases.values())
    for name in wanted:
        if name not in known:
            raise InputError(f"play.people: no seat, role or agents named {name!r}. {suggest(name, known)}")
    return tuple(name for name in seats if aliases[name] & set(wanted)) or (next(iter(seats)),)


def _require_playable(role: Role, wording: Wording) -> None:
    numbers, choices = prod(role.actions.shape), role.actions.choices if isinstance(role.actions, Discrete) else 0
    _require_at_most("numbers in a move", numbers, MOST_ACTION_NUMBERS, "the role's shape")
    _require_at_most("choices", choices, _MOST_CHOICES, "the role's choices")
    for key, names, count in (("choices", wording.choices, choices), ("parts", wording.parts, numbers)):
        if names and len(names) != count:
            raise InputError(f"{key} has {len(names)} names, but the action has {count}. Give one for each.")
    if wording.idle is not None:
        try:
            legal_action(role, filled(role, wording.idle), mask=None)
        except Illegal:
            raise InputError(f"idle = {wording.idle:g} is outside {role.actions}.") from None
