"""A sitting as a Result. A group stands where a simulation has a seed, and agents alone play the same seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl

from tatonne.core.checks import Check
from tatonne.core.progress import progress
from tatonne.core.result import Result, combine
from tatonne.core.spec import as_data
from tatonne.engine.tabulate import concatenated, tabulate
from tatonne.play import answers, panels, records
from tatonne.play.game import Game
from tatonne.play.room import Party, Room
from tatonne.play.treatments import Treatment
from tatonne.scenario.reading import Scenario

PEOPLE, AGENTS = "people", "agents"
_MOST_CASES_IN_DETAIL = 6


def result_of(room: Room, scenario: Scenario, checks: Sequence[Check], unjudged: Mapping[str, str]) -> Result:
    """The verdicts on the groups that count, beside the agents', with every move, time and payment."""
    left_out = {party.number: why for party in room.parties if (why := _why_left_out(room, party))}
    counted = [party for party in room.parties if party.number not in left_out]
    tables = {"moves": records.moves(room), "times": records.times(room), "pay": records.pay(room)}
    if counted:
        headline = scenario.document.headline or [check.metric for check in checks]
        result = _beside_agents(room.treatments, counted, checks, headline)
    else:
        result = _without_games(room.treatments, checks).answered(answers.without_games(room))
    result = replace(
        result,
        tables={**result.tables, **tables},
        title=room.title,
        description=scenario.document.description.strip(),
        scenario=_settings(room, scenario),
    )
    return panels.framed(result, room, len(counted), left_out, unjudged)


def _settings(room: Room, scenario: Scenario) -> dict[str, object]:
    """The scenario's, with a case for people and one for agents in each treatment, as they were played."""
    resolved = scenario.resolved()
    shared = {name: resolved.pop(name) for name in ("title", "description", "checks")}
    by_case, cases = resolved.get("cases", {"": resolved}), {}
    for treatment, who in product(room.treatments, (PEOPLE, AGENTS)):
        played = {"players": who, "steps": treatment.plan.steps, "seeds": len(room.parties)}
        cases[_case(treatment.name, who)] = by_case[treatment.name] | played | {"play": as_data(treatment.settings)}
    return shared | {"cases": cases}


def _why_left_out(room: Room, party: Party) -> str:
    """A group is left out of all treatments or none, so that they stay paired."""
    if party.failure:
        return "stopped on a fault"
    if not party.is_done:
        return "did not finish" if party.members else "never formed"
    if min(game.own_share() for game in party.games) < max(room.settings.least_own_moves, np.finfo(float).tiny):
        return "left too many moves to stand-ins"
    return ""


def _without_games(treatments: Sequence[Treatment], checks: Sequence[Check]) -> Result:
    """Nothing was measured, so every check is inconclusive."""
    metrics = dict.fromkeys((name for check in checks for name in (check.metric, check.minus) if name), np.nan)
    table = pl.DataFrame({"seed": [treatments[0].plan.seed], "own_moves": np.nan, **metrics})
    nothing = Result({"metrics": table}, meanings={"own_moves": panels.OWN_MOVES})
    judged = combine({treatment.name: nothing for treatment in treatments}).checked(checks)
    return replace(nothing, checks=tuple(replace(verdict, worst_seed=None, case="") for verdict in judged.checks))


def _beside_agents(
    treatments: Sequence[Treatment], parties: Sequence[Party], checks: Sequence[Check], headline: Sequence[str]
) -> Result:
    seeds, games = [party.seed for party in parties], dict[tuple[str, str], list[Game]]()
    with progress("agents alone", len(treatments) * len(seeds)) as advance:
        for treatment in treatments:
            played = [game for party in parties for game in party.games if game.treatment is treatment]
            alone = [Game(treatment, seed) for seed in seeds]
            for game in alone:
                while not game.is_over:
                    game.step({})
                advance(1)
            games[treatment.name, PEOPLE], games[treatment.name, AGENTS] = played, alone
    results = {key: _tabulated(own, seeds) for key, own in games.items()}
    names = [treatment.name for treatment in treatments]
    with_people, with_agents = ({name: results[name, who] for name in names} for who in (PEOPLE, AGENTS))
    of_people, of_agents = (combine(by_name).checked(checks).checks for by_name in (with_people, with_agents))
    result = combine({_case(*key): own for key, own in results.items()})
    details = result.panels if len(results) <= _MOST_CASES_IN_DETAIL else ()
    # The worst seed would be offered for `tatonne run` to replay, which people cannot be.
    verdicts = tuple(replace(each, case=_case(each.case, PEOPLE), worst_seed=None) for each in of_people)
    overview = panels.side_by_side(replace(result, panels=(), checks=verdicts), games, results, of_agents)
    peoples_games, agents_games = ([games[name, who] for name in names] for who in (PEOPLE, AGENTS))
    rewards = answers.of_people(parties, peoples_games, agents_games)
    figures = answers.of_metrics(with_people, with_agents, headline) or answers.of_treatments(peoples_games)
    return overview.with_panels(*details).answered(f"{rewards} {figures}".strip())


def _case(treatment: str, who: str) -> str:
    return f"{treatment}/{who}" if treatment else who


def _tabulated(games: Sequence[Game], seeds: Sequence[int]) -> Result:
    """The engine's own tables and panels, as if these games had been the seeds of a run."""
    plan = games[0].treatment.plan
    plan = replace(plan, seed=seeds[0], seeds=len(seeds), record=plan.record.replace(seeds=len(seeds)))
    result = tabulate(plan, concatenated([game.accumulated() for game in games]), {})
    renumbered = pl.col("seed").replace(dict(enumerate(seeds, start=seeds[0])))
    tables = {name: rows.with_columns(renumbered) if "seed" in rows else rows for name, rows in result.tables.items()}
    tables["metrics"] = tables["metrics"].with_columns(own_moves=np.array([game.own_share() for game in games]))
    return replace(result, tables=tables, meanings={**result.meanings, "own_moves": panels.OWN_MOVES})
