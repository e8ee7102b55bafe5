"""A sitting's part of the report: who played, people beside agents, and pay."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from tatonne.core.checks import Verdict
from tatonne.core.contracts import Continuous, Discrete, Role
from tatonne.core.numbers import capitalised, is_fraction, show, with_unit
from tatonne.core.panels import Bars, Lines, Metric, Panel, Table, Text, name_in_words
from tatonne.core.result import Result
from tatonne.play.game import Game
from tatonne.play.room import Room
from tatonne.play.treatments import Treatment

OWN_MOVES = Metric(
    label="moves that people made themselves",
    meaning="Of the moves in people's seats, the share that they made, and not a stand-in.",
    unit="fraction",
)
_MOST_HEADLINES = 4
_MOST_POINTS = 100
_MOST_CHOICES_DRAWN = 12
_MOST_ROLES_DRAWN = 3
_GAME = ("treatment", "players", "arm", "group")
"""The columns that tell one game from another."""

Arm = tuple[str, str]
"""A treatment, and who sat in the people's seats."""


def side_by_side(
    result: Result, games: Mapping[Arm, Sequence[Game]], results: Mapping[Arm, Result], of_agents: Sequence[Verdict]
) -> Result:
    """Add the verdicts, the checked metrics, and what people did and earned, each beside the agents' own."""
    treatment = next(iter(games.values()))[0].treatment
    if result.checks:
        result = _with_headlines(_with_verdicts(result, of_agents), treatment, results)
    roles = list(dict.fromkeys(treatment.seats[seat].role for seat in treatment.people))
    for number, role in enumerate(roles[:_MOST_ROLES_DRAWN]):
        steps = pl.concat(
            _steps(game, role.name).with_columns(*_labels(arm), group=group)
            for arm, played in games.items()
            for group, game in enumerate(played)
        )
        result = _with_role(result, treatment, role, steps, f"role_{number}")
    return result


def _labels(arm: Arm) -> list[pl.Expr]:
    treatment, players = arm
    labels = {"treatment": treatment, "players": players, "arm": " · ".join(filter(None, arm))}
    return [pl.lit(label).alias(name) for name, label in labels.items()]


def _bars(treatment: Treatment) -> Callable[..., Bars]:
    """A bar for people and one for agents, in each treatment if there are several."""
    across, by = ("treatment", "players") if treatment.name else ("players", None)
    return partial(Bars, x=across, x_label=across, by=by)


def _with_verdicts(result: Result, of_agents: Sequence[Verdict]) -> Result:
    def told(verdict: Verdict) -> str:
        return f"{verdict.verdict}: {show(verdict.value, result.meanings.get(verdict.metric))}"

    pairs = zip(result.checks, of_agents, strict=True)
    rows = [{"check": own.name, "people": told(own), "agents": told(other)} for own, other in pairs]
    note = "The agents played the same seeds for as many steps. Only the people's verdicts count."
    panel = Table(title="Verdicts on people and on agents alone", note=note, table="verdicts", wide=True)
    return result.with_panels(panel, verdicts=pl.DataFrame(rows))


def _with_headlines(result: Result, treatment: Treatment, results: Mapping[Arm, Result]) -> Result:
    every = pl.concat(
        (own.tables["metrics"].with_columns(_labels(arm)) for arm, own in results.items()), how="diagonal_relaxed"
    )
    metrics = list(dict.fromkeys(check.metric for check in result.checks))[:_MOST_HEADLINES]
    shown = []
    for metric in metrics:
        known = result.meanings.get(metric) or Metric(meaning="")
        title = capitalised(name_in_words(metric, known))
        bars = partial(_bars(treatment), table="headlines", y=metric, percent=is_fraction(known))
        shown.append(bars(title=title, note=known.meaning, y_label=with_unit(metric, known)))
    return result.with_panels(*shown, headlines=every[["treatment", "players", *metrics]])


def _with_role(result: Result, treatment: Treatment, role: Role, steps: pl.DataFrame, table: str) -> Result:
    """Rewards and moves in the people's seats of one role. Groups are the independent draws, so seats are pooled."""
    wording = treatment.wordings[role.name]
    whose = f"people's seats ({wording.title or role.name})"
    stretch = (pl.col("step") - 1) * _MOST_POINTS // pl.col("step").max().over("treatment")
    stretches = steps.group_by(*_GAME, stretch.alias("stretch"), maintain_order=True)
    tables = {
        f"{table}_rewards": steps.group_by(_GAME, maintain_order=True).agg(pl.mean("reward")),
        f"{table}_steps": stretches.agg(pl.max("step"), pl.last("total"), pl.mean("action")).drop("stretch"),
    }
    over_time = partial(Lines, table=f"{table}_steps", x="step", x_label="step", by="arm")
    shown: list[Panel] = [
        _bars(treatment)(title=f"Reward in {whose}", table=f"{table}_rewards", y="reward", y_label="reward a step"),
        over_time(title=f"Total reward in {whose}", y={"total": "reward"}, y_label="reward so far"),
    ]
    title, actions = f"Moves in {whose}", role.actions
    if isinstance(actions, Continuous) and not actions.shape:
        shown.append(over_time(title=title, y={"action": "action"}, y_label="mean action"))
    elif isinstance(actions, Discrete) and not actions.shape and actions.choices <= _MOST_CHOICES_DRAWN:
        tables[f"{table}_choices"] = _shares(steps, wording.choices or tuple(map(str, range(actions.choices))))
        shares = partial(Bars, table=f"{table}_choices", x="choice", y="share", by="arm", percent=True)
        shown.append(shares(title=title, x_label="choice", y_label="share of moves"))
    return result.with_panels(*shown, **tables)


def _shares(steps: pl.DataFrame, choices: Sequence[str]) -> pl.DataFrame:
    by_game = steps.group_by(_GAME, maintain_order=True)
    return pl.concat(
        by_game.agg(choice=pl.lit(name), share=(pl.col("action") == number).mean())
        for number, name in enumerate(choices)
    )


def _steps(game: Game, role: str) -> pl.DataFrame:
    treatment = game.treatment
    numbers = [game.numbers[seat] for seat in treatment.people if treatment.seats[seat].role.name == role]
    actions = (step.actions[number] for step in game.steps for number in numbers)
    columns = {
        "step": np.arange(1, game.now + 1).repeat(len(numbers)),
        "reward": np.array([step.rewards[number] for step in game.steps for number in numbers], float),
        "action": np.array([None if isinstance(action, list) else action for action in actions], float),
    }
    return pl.DataFrame(columns).fill_nan(None).with_columns(total=pl.col("reward").cum_sum() / len(numbers))


def framed(
    result: Result, room: Room, counted: int, left_out: Mapping[int, str], unjudged: Mapping[str, str]
) -> Result:
    """Put an account of the sitting before the other panels, and the players' table after the overview."""
    account = Text(title="This sitting", note=" ".join(_remarks(room, counted, left_out, unjudged)))
    players = Table(title="Players", table="pay", wide=True, units={"pay": room.settings.currency})
    return replace(result, panels=(account, *result.panels, players))


def _remarks(room: Room, counted: int, left_out: Mapping[int, str], unjudged: Mapping[str, str]) -> list[str]:
    """Who played, and what the verdicts rest on."""
    treatment, joined = room.treatments[0], sum(player.has_joined for player in room.players.values())
    seats = ", ".join(f"{name} ({treatment.seats[name].agents.name})" for name in treatment.people)
    sentences = [] if room.is_played_out else ["The sitting has not ended."]
    sentences.append(f"{joined} of {len(room.players)} players joined, to take the seats {seats}.")
    sentences.append(
        f"The verdicts rest on {counted} of {len(room.parties)} groups, each of which stands for one seed."
    )
    for why in dict.fromkeys(left_out.values()):
        numbers = [str(number) for number, its in left_out.items() if its == why]
        sentences.append(f"Group{'s' * (len(numbers) > 1)} {', '.join(numbers)} {why}.")
    return sentences + [f"The check {name!r} was not judged: {why}." for name, why in unjudged.items()]
