"""Reading a scenario: a name, a file, a dict or a world becomes one validated plan for each case."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from tatonne.core import kinds
from tatonne.core.checks import Check
from tatonne.core.errors import InputError, located, suggest
from tatonne.core.files import read_text
from tatonne.core.freshness import refresh
from tatonne.core.plan import Count, Experiment, FirstSeed, Group, Plan, Record, Seeds, Steps, Training
from tatonne.core.spec import Leftover, Spec, as_data, build, explained
from tatonne.scenario import bundled, draws, overrides
from tatonne.scenario.syntax import parse_toml

_FILE_BYTES = 10_000_000
_MOST_CASES = 2000


class Document(Spec):
    """The top level of a scenario file."""

    title: str = ""
    """For the report. By default, the file's name."""
    description: str = ""
    """For the report."""
    steps: Steps = 1000
    """In each run."""
    seeds: Seeds = 16
    """How many runs to make."""
    seed: FirstSeed = 0
    """The first run's. The others are numbered on from it."""
    world: Any
    """Its `kind`, and that kind's settings."""
    agents: Annotated[list[Any], Field(max_length=200)] = Field(default_factory=list)
    """Groups of agents: a `kind` and its settings, with `count`, `name`, `role` and any traits."""
    record: Record = Field(default_factory=Record)
    """The series to keep for charts."""
    training: Training = Field(default_factory=Training)
    """How learners are trained before the run."""
    checks: list[Check] = Field(default_factory=list)
    """The properties that should hold."""
    headline: Annotated[list[str], Field(max_length=8)] = Field(default_factory=list)
    """The metrics that the report's opening answer and its overview charts speak of. By default, those checked."""
    compare: dict[str, Annotated[dict[str, dict[str, Any]], Field(min_length=1)]] = Field(default_factory=dict)
    """Axes, each with named sets of changes. Every combination is a case. The answer ranks the first axis."""
    vary: dict[str, Any] = Field(default_factory=dict)
    """The fields and ranges of `sweep`, `design`, `sensitivity` and `calibrate`. A plain run ignores it."""
    design: dict[str, Any] = Field(default_factory=dict)
    """The objective of `tatonne design`, and its further checks. A plain run ignores it."""
    play: dict[str, Any] = Field(default_factory=dict)
    """For `tatonne play`. A plain run ignores it."""
    draws: Any = None
    """A calibration's folder, a table, or lists of values by path. Each seed runs under a row of its own."""
    look_in: list[Path] = Field(default_factory=list)
    """More folders in which to look for modules and data, from the scenario's own."""


class Seats(Spec):
    """The keys that every `[[agents]]` table takes."""

    count: Count = 1
    """How many such agents there are."""
    name: str = ""
    """Of the group. By default, its kind."""
    role: str = ""
    """The seats that it fills. By default, the world's first role."""


@dataclass(frozen=True)
class Case:
    """One combination of the choices in `[compare]`; or a whole scenario that has none, whose name is empty."""

    name: str
    choices: Mapping[str, str]
    """By axis."""
    plan: Plan


@dataclass(frozen=True)
class Scenario:
    """A validated scenario, with a plan for each of its cases."""

    source: str
    """What to call it in a message."""
    document: Document
    cases: tuple[Case, ...]

    def resolved(self) -> dict[str, Any]:
        """The settings with every default filled in."""
        shared = as_data({key: getattr(self.document, key) for key in ("title", "description", "checks")})
        plans = {case.name: _plan_as_data(case.plan) for case in self.cases}
        return (
            shared | plans.get("", {"cases": plans}) | ({"draws": self.document.draws} if self.document.draws else {})
        )


class RawScenario(NamedTuple):
    """A scenario before validation."""

    source: str
    """What to call it in a message."""
    sources: kinds.Sources
    settings: dict[str, Any]


def read(scenario: object, changes: Mapping[str, object] | None = None) -> Scenario:
    """Validate a scenario with `changes` applied. They win over the changes that its cases make."""
    source, sources, written = open_scenario(scenario)
    with located(source), kinds.looking_in(sources):
        with explained():
            document = Document.model_validate(overrides.apply(written, changes or {}))
        sources.elsewhere = tuple(document.look_in)
        with explained("draws"):
            drawn = {} if document.draws is None else draws.draws_of(document.draws)
        # What the caller sets is no longer drawn.
        drawn = {path: values for path, values in drawn.items() if path not in (changes or {})}
        document = document.model_copy(update={"draws": drawn})
        cases = _cases(document, written, changes or {})
        if own := getattr(cases[0].plan.world, "comparisons", None):
            document = document.model_copy(update={"compare": {**document.compare, **own}})
            cases = _cases(document, written, changes or {})
    if not isinstance(scenario, RawScenario):  # a study reads its scenario once for every setting
        refresh_parts([case.plan for case in cases])
    return Scenario(source, document, tuple(cases))


def _cases(document: Document, written: Mapping[str, object], changes: Mapping[str, object]) -> list[Case]:
    if (count := prod(map(len, document.compare.values()))) > _MOST_CASES:
        raise InputError(f"compare makes {count:,} cases; the limit is {_MOST_CASES:,}.")

    def plan_with(draw: Mapping[str, object], choices: Mapping[str, str]) -> Plan:
        settings = overrides.apply(written, draw)
        for axis, name in choices.items():
            settings = overrides.apply(settings, document.compare[axis][name])
        return _changed_plan(settings, changes)

    cases = []
    for names in product(*document.compare.values()):
        choices = dict(zip(document.compare, names, strict=True))
        with located("/".join(names)):
            plan = plan_with({}, choices)
            if document.draws and plan.seeds > draws.MOST_SEEDS:
                raise InputError(f"seeds = {plan.seeds:,}: with draws, the limit is {draws.MOST_SEEDS:,}.")
            seeds = range(plan.seed, plan.seed + plan.seeds) if document.draws else ()
            with located("draws"):
                drawn = tuple(plan_with(draws.draw_for(document.draws, seed), choices) for seed in seeds)
        cases.append(Case("/".join(names), choices, replace(plan, drawn=drawn)))
    return cases


def refresh_parts(plans: Sequence[Plan]) -> None:
    """Forget what was compiled from an older edition of these plans' code. Plain Python is never out of date."""
    parts = [part for plan in plans for part in plan.parts]
    refresh([part for part in parts if getattr(part, "compiled", isinstance(part, Spec))])


def _changed_plan(settings: Mapping[str, object], changes: Mapping[str, object]) -> Plan:
    plan = plan_of(overrides.apply(settings, changes))
    if hasattr(plan.world, "refuse_additions"):  # its tables take any key, so only it can tell a misspelt change
        with located("world"):
            plan.world.refuse_additions(settings.get("world"))
    if "steps" in changes and isinstance(plan.world, Experiment) and plan.world.length:
        return plan_of(overrides.apply(settings, {f"world.{plan.world.length}": plan.steps, **changes}))
    return plan


def open_scenario(scenario: object) -> RawScenario:
    """Find a scenario by its name or path and parse it, or take one that is a dict or a world."""
    if isinstance(scenario, RawScenario):
        return scenario
    if not isinstance(scenario, str | Path):
        return RawScenario(
            "", kinds.Sources(), dict(scenario) if isinstance(scenario, Mapping) else {"world": scenario}
        )
    path, known = Path(scenario), bundled.paths()
    if isinstance(scenario, str) and scenario in known:
        path = known[scenario]
    elif not path.exists():
        raise InputError(f"{scenario}: no such file or bundled scenario. {suggest(scenario, known)}")
    text = read_text(path, _FILE_BYTES)
    with located(scenario):
        return RawScenario(str(scenario), kinds.Sources(path.parent), {"title": path.stem} | parse_toml(text))


def folders_of(scenario: str | Path) -> list[Path]:
    """Where a scenario's modules and data are looked for, outside the package."""
    _, sources, settings = open_scenario(scenario)
    sources.elsewhere = tuple(map(Path, settings.get("look_in", ())))
    return [folder.resolve() for folder in sources.folders if not folder.resolve().is_relative_to(kinds.PACKAGE)]


def plan_of(settings: Mapping[str, object]) -> Plan:
    """Build the world and agents that a scenario's settings describe."""
    with explained():
        document = Document.model_validate(settings)
    with explained("world"):
        world = document.world
        if isinstance(world, Mapping | str | int | float | list):
            world = build("world", Spec.shorthand(world))
    groups = []
    for index, entry in enumerate(document.agents):
        with explained("agents", index):
            groups.append(_group(world, entry))
    training = document.training
    if isinstance(world, Experiment):
        if training.replace(exploitability=None) != Training():
            raise InputError(f"training: {kinds.name_of(type(world))} runs itself, and takes its settings in [world].")
    elif any(
        name.startswith("exploitability") for check in document.checks for name in (check.metric, check.minus or "")
    ):
        training = training.replace(exploitability=True)
    return Plan(world, tuple(groups), document.steps, document.seeds, document.seed, document.record, training)


def _group(world: Any, entry: object) -> Group:
    if isinstance(entry, Group):
        Seats(count=entry.count, name=entry.name, role=entry.role)
        return entry
    if not isinstance(entry, Mapping | str):
        return Group(entry)
    table = dict(Spec.shorthand(entry))
    seats = Seats.model_validate({key: table.pop(key) for key in Seats.model_fields if key in table})
    trait_names = set(world.traits.model_fields if getattr(world, "traits", None) else ())
    traits = {key: table.pop(key) for key in trait_names if key in table}
    traits = {key: value.value if isinstance(value, Leftover) else value for key, value in traits.items()}
    family = getattr(world, "agent_family", "agent")
    if family != "agent" and getattr(world, "takes_any_agent", True):
        family = kinds.family_with(table.get("kind"), family, "agent")
    agent = build(family, table, siblings={*Seats.model_fields, *trait_names})
    return Group(agent, seats.count, seats.name, seats.role, traits)


def _plan_as_data(plan: Plan) -> dict[str, Any]:
    def part(value: object) -> dict[str, Any]:
        if isinstance(value, Spec):
            return as_data(value)
        # A plain class's settings are known only where it keeps them under their own names.
        kept = {name: getattr(value, name, None) for name in inspect.signature(type(value)).parameters}
        return {"kind": kinds.name_of(type(value))} | as_data(kept)

    def group(g: Group) -> dict[str, Any]:
        labels = {key: value for key in Seats.model_fields if (value := getattr(g, key))}
        return part(g.agent) | labels | as_data(g.traits)

    return {
        "steps": plan.steps,
        "seeds": plan.seeds,
        "seed": plan.seed,
        "world": part(plan.world),
        "agents": [group(g) for g in plan.agents],
        "record": as_data(plan.record),
    } | ({"training": as_data(plan.training)} if plan.training != Training() else {})
