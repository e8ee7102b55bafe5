"""The table of learners against criteria. A learner's gap is its worst over every game and seat."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from threading import Event
from time import perf_counter
from typing import Annotated, Any, NamedTuple

import numpy as np
import polars as pl
from pydantic import Field

from tatonne.core.checks import Check
from tatonne.core.cores import on_threads
from tatonne.core.errors import InputError, brief, located
from tatonne.core.numbers import counted, listed
from tatonne.core.panels import HeatMap, Table
from tatonne.core.plan import Experiment, Group, Plan, named
from tatonne.core.progress import progress
from tatonne.core.result import Result
from tatonne.core.spec import Fraction
from tatonne.games.criteria import CRITERIA, TOLERANCE
from tatonne.games.forms import tabular
from tatonne.games.judges import judge_of, judged
from tatonne.games.learners.fixed import Adversary, Fixed
from tatonne.games.library import load
from tatonne.games.match import Lineup
from tatonne.games.measures import meanings_of
from tatonne.games.normal_form import NormalForm
from tatonne.games.payoff_panels import with_payoffs
from tatonne.games.settings import GameSource
from tatonne.games.stochastic import StochasticGame, repeated


class Trial(NamedTuple):
    """One match of the tournament."""

    learner: str
    game: str
    lineup: Lineup
    seat: int | None
    """The learner's; None if it has both."""
    criteria: tuple[str, ...]
    """Those that the match tests."""


def _trials(game: StochasticGame, title: str, group: Group) -> Iterator[Trial]:
    learner, trial = group.agent, partial(Trial, group.name, title)
    yield trial(Lineup(game, [learner, learner]), None, ("play", "payoffs", "safety", "consistency"))
    for seat in (0, 1):
        weights = np.arange(1.0, game.shape[1 - seat] + 1) ** 2
        stationary = Fixed(strategy=tuple(weights / weights.sum()))
        for rival, criteria in ((stationary, ("opponent", "consistency")), (Adversary(), ("safety", "consistency"))):
            yield trial(Lineup(game, [rival, learner] if seat else [learner, rival]), seat, criteria)


class Tournament(Experiment):
    """Each learner meets itself, a stationary opponent and an adversary, in both seats of each game."""

    agent_family = "learner"
    games: Annotated[tuple[GameSource, ...], Field(min_length=1)] = (
        "dilemma",
        "pennies",
        "rock-paper-scissors",
        "chicken",
        "shapley",
        "teaching",
    )
    """The stage games, each a name, a file or a table of payoffs."""
    tolerance: Fraction = TOLERANCE
    """The gap that passes, as a share of the payoff range."""
    discount: Annotated[float, Field(ge=0, lt=1)] = 0.5
    """On the next round's payoff."""

    def _schedule(self, plan: Plan) -> list[Trial]:
        if not plan.agents:
            raise InputError("a tournament needs learners. Add an [[agents]] table for each")
        schedule = []
        for number, source in enumerate(self.games):
            stage = tabular(load(source))
            if not isinstance(stage, NormalForm) or len(stage.shape) != 2:
                raise InputError(f"games: {brief(source)} is not a two-player game with one payoff table")
            game, title = repeated(stage, self.discount), stage.title or f"game {number + 1}"
            with located(title):
                schedule += [trial for group in named(plan.agents) for trial in _trials(game, title, group)]
        return schedule

    def metric_names(self, plan: Plan) -> list[str]:
        learners = dict.fromkeys(trial.learner for trial in self._schedule(plan))
        return [f"{criterion.metric}.{name}" for name in learners for criterion in CRITERIA.values()]

    def run(self, plan: Plan) -> Result:
        schedule, began = self._schedule(plan), perf_counter()
        for trial in schedule:
            trial.lineup.compile()
            judge_of(trial.lineup.game)
        seconds = {"compile": perf_counter() - began}
        with progress("Tournament", len(schedule) * plan.seeds * plan.steps) as advance:

            def play(trial: Trial, stop: Event) -> list[tuple[int, str, str, str, float]]:
                name, game, lineup, seat, criteria = trial
                rows = []
                for seed in range(plan.seed, plan.seed + plan.seeds):
                    measures, _ = judged(lineup, seed, plan.steps, (), stop, advance)
                    for criterion in criteria:
                        gap = np.asarray(measures[CRITERIA[criterion].metric])
                        rows.append((seed, name, criterion, game, float(np.max(gap) if seat is None else gap[seat])))
                    if stop.is_set():
                        break
                return rows

            rows = [row for found in on_threads(play, schedule) for row in found]
        keys = ["seed", "learner", "criterion", "game"]
        gaps = pl.DataFrame(rows, [*keys, "gap"], orient="row").group_by(keys, maintain_order=True).max()
        metric = pl.col("criterion").replace({name: each.metric for name, each in CRITERIA.items()})
        wide = gaps.with_columns(metric=metric + "." + pl.col("learner"))
        metrics = wide.pivot("metric", index="seed", values="gap", aggregate_function="max")
        result = Result({"metrics": metrics, "gaps": gaps}, meanings=meanings_of(metrics.columns[1:]), seconds=seconds)
        result = self._present(result)
        stages = dict.fromkeys((trial.game, trial.lineup.game.require_stage()) for trial in schedule)
        for number, (title, stage) in enumerate(stages, 1):
            result = with_payoffs(result, stage, f"Payoffs: {title}", f"payoffs_{number}")
        return result

    def _present(self, result: Result) -> Result:
        gaps, verdicts, cells = result.tables["gaps"], [], []
        means = gaps.group_by("learner", "criterion", "game").agg(pl.col("gap").mean()).sort("gap", "game")
        worst = {(learner, criterion): game for learner, criterion, game, _ in means.rows()}
        for name in gaps["learner"].unique(maintain_order=True):
            row = {"learner": name}
            for criterion, (metric, claim, *_) in CRITERIA.items():
                found = Check(name=claim, metric=f"{metric}.{name}", at_most=self.tolerance).judge(result)
                row[claim] = found.verdict + ("" if found.verdict == "pass" else f": {worst[name, criterion]}")
                cells.append({"learner": name, "criterion": claim, "gap": found.value})
            verdicts.append(row)
        note = f"A pass is a gap below {self.tolerance:.0%} of the payoff range in every game. A miss names its worst."
        table = Table(title="Learners against criteria", note=note, table="verdicts", wide=True)
        look: dict[str, Any] = {
            "y": "learner",
            "z": "gap",
            "y_label": "learner",
            "z_label": "gap, as a share of the payoff range",
            "percent": True,
            "wide": True,
        }
        charts = [HeatMap(title="Worst gaps", table="worst_gaps", x="criterion", x_label="criterion", **look)]
        tables = {"verdicts": pl.DataFrame(verdicts), "worst_gaps": pl.DataFrame(cells)}
        for criterion, (metric, claim, meaning, *_) in CRITERIA.items():
            charts.append(
                HeatMap(title=f"By game: {claim}", note=f"{meaning}.", table=metric, x="game", x_label="game", **look)
            )
            tables[metric] = gaps.filter(criterion=criterion)
        return result.with_panels(table, *charts, **tables).answered(_answer(verdicts, len(self.games)))


def _answer(verdicts: Sequence[Mapping[str, str]], games: int) -> str:
    """Who meets the most criteria, from a row of verdicts for each learner."""
    claims = [criterion.claim for criterion in CRITERIA.values()]
    passed = {row["learner"]: sum(row[claim] == "pass" for claim in claims) for row in verdicts}
    most, trials = max(passed.values()), f"In {counted(games, 'game')}"
    if not most:
        return f"{trials}, no learner is shown to meet any of the {len(claims)} criteria."
    best = [name for name, count in passed.items() if count == most]
    answer = f"{trials}, {listed(best)} {'meet' if len(best) > 1 else 'meets'} {most} of the {len(claims)} criteria"
    answer += ", and no other learner meets as many." if len(best) < len(passed) else "."
    unmet = [f'"{claim}"' for claim in claims if all(row[claim] != "pass" for row in verdicts)]
    return f"{answer} No learner passes {listed(unmet)}." if unmet else answer
