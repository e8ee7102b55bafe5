"""Checking a model as an experiment, so that scenarios can state its verdicts and sweep its arguments."""

from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Literal

import polars as pl
from pydantic import AfterValidator, Field

from tatonne.core.errors import InputError, suggest
from tatonne.core.kinds import locate
from tatonne.core.numbers import listed, spoken
from tatonne.core.panels import Lines, Metric, Table
from tatonne.core.plan import Experiment, Plan
from tatonne.core.result import Result
from tatonne.core.spec import NonNegative
from tatonne.games.measures import meanings_of
from tatonne.games.open.chances import Chances
from tatonne.games.open.checking import Report
from tatonne.games.open.diagnostics import Diagnostic
from tatonne.games.open.loading import load, users_code
from tatonne.games.open.picture import picture
from tatonne.games.open.strategies import Profile

_MOST_SHOWN = 200
_MEANINGS = {
    "one_step_gain": Metric(
        label="gain from changing one decision",
        meaning="The most that changing one reached decision gains",
        better="lower",
    ),
    "exploitability": Metric(
        label="exploitability",
        meaning="The most that one player gains by a full best response; 0 at a Nash equilibrium",
        better="lower",
    ),
    "subgame_gain": Metric(
        label="gain from deviating anywhere",
        meaning="The most that one player gains in any subgame or state; 0 if subgame or Markov perfect",
        better="lower",
    ),
    "payoff": Metric(label="payoff", meaning="This player's expected payoff", better="higher"),
}
_SUBJECTS = {
    "nothing": "The profile",
    "equilibrium": "The profile that was found",
    "response": "The profile with that best response",
    "learnt": "The learnt profile",
}


def _findable(source: object) -> object:
    return str(locate(Path(source))) if isinstance(source, str | Path) and Path(source).suffix else source


class GameCheck(Experiment):
    """Checks a profile in an open game. The settings are those of `tatonne game check`."""

    model: Annotated[object, AfterValidator(_findable)]
    """A bundled model, a Python file or a `Game`."""
    arguments: dict[str, object] = Field(default_factory=dict)
    """For the function that builds the model."""
    profile: str | dict[str, object] | None = None
    """A profile's name, or the profile itself. By default the file's `profile`, or a bundled model's first."""
    find: Literal["nothing", "equilibrium", "response", "learnt"] = "nothing"
    """What to check in the profile's place. A response is to the profile, and learning starts from it."""
    player: str = ""
    """Who responds."""
    rounds: Annotated[int, Field(ge=1, le=10**6)] = 200
    """Of learning."""
    epsilon: NonNegative = 0.0
    """Gains up to this do not count against the profile."""

    def metric_names(self, plan: Plan) -> None:
        if plan.agents:
            raise InputError("an open-game has no agents. Remove them, and give a profile")

    def _profile(self, profiles: dict[str, Profile]) -> Profile | None:
        if isinstance(self.profile, dict):
            return self.profile
        if self.profile is None and not str(self.model).endswith(".py") and profiles:
            return next(iter(profiles.values()))
        name = self.profile or "profile"
        if name not in profiles and (self.profile or self.find == "nothing"):
            raise InputError(f"there is no profile named {name!r}. {suggest(name, profiles)} Or ask to solve it.")
        return profiles.get(name)

    def run(self, plan: Plan) -> Result:
        path = None
        with users_code(self.model):
            game, profiles = load(self.model, self.arguments)
            profile = self._profile(profiles)
            if self.find == "equilibrium":
                profile = game.solve()
            elif self.find == "response":
                profile = game.best_response(self.player, profile or {})
            elif self.find == "learnt":
                profile, path = game.learn(profile, self.rounds)
            report = game.check(profile or {}, self.epsilon)
        metrics = {
            "one_step_gain": max((each.gain for each in report.diagnostics if each.reached), default=0.0),
            "exploitability": report.exploitability,
            "subgame_gain": report.subgame_gain,
        } | {f"payoff.{player}": payoff for player, payoff in report.payoffs.items()}
        diagnostics = diagnostics_table(report)
        shown = diagnostics.sort("gain", "reached", descending=True, maintain_order=True).head(_MOST_SHOWN)
        note = f"The largest gains come first. {len(shown):,} of {len(diagnostics):,} are shown here."
        result = Result(
            {"metrics": pl.DataFrame([metrics]), "diagnostics": diagnostics, "decisions": shown},
            title=game.title or "A game",
            panels=(
                picture(game.arrays),
                Table(title="Decisions", note=note, table="decisions", wide=True),
            ),
            meanings=meanings_of(metrics, _MEANINGS),
            answer=_answer(report, _SUBJECTS[self.find], has_stages=game.stages != 1),
        )
        if path is None:
            return result
        y, label = {"exploitability": "exploitability"}, "exploitability (payoff units)"
        lines = Lines(title="Learning", table="learning", x="round", y=y, x_label="round", y_label=label)
        return result.with_panels(
            lines, learning=pl.DataFrame({"round": list(path), "exploitability": list(path.values())})
        )


def _answer(report: Report, subject: str, has_stages: bool) -> str:
    """The three verdicts, with the deviation that breaks the weakest one that fails."""
    payoffs = listed([f"{player} gets {spoken(payoff)}" for player, payoff in report.payoffs.items()])
    nash = "a Nash equilibrium" + (f" to within {spoken(report.epsilon)}" if report.epsilon else "")
    perfect = "Markov perfect" if has_stages else "subgame perfect"
    if not report.nash:
        player = max(report.gains, key=report.gains.__getitem__)
        verdict = f"is not {nash}: {player} gains {spoken(report.gains[player])} by a best response."
        verdict += _deviation(report.deviations) or " No single decision that play reaches gains by changing alone."
    elif report.perfect:
        verdict = f"is {nash}, and it is {perfect}: nobody gains by deviating, even off the path of play."
    else:
        verdict = f"is {nash}, but it is not {perfect}: in some subgame a player gains {spoken(report.subgame_gain)}."
        verdict += _deviation([each for each in report.diagnostics if not each.ok])
    return f"{subject} {verdict} Under it, {payoffs}."


def _deviation(failing: Sequence[Diagnostic]) -> str:
    """A sentence on the decision that gains most, if there is any."""
    if not failing:
        return ""
    worst = max(failing, key=attrgetter("gain"))
    place = f'"{worst.decision}"' + ("" if worst.seen is None else f", having seen {worst.seen}")
    return f" At {place}, playing {worst.best_move} earns {spoken(worst.gain)} more than the profile's move."


def _in_words(chances: Chances, most: int = 4) -> str:
    if len(chances) == 1:
        return str(next(iter(chances)))
    likeliest = sorted(chances, key=chances.__getitem__, reverse=True)[:most]
    rest = f"; {len(chances) - most} more" if len(chances) > most else ""
    return "; ".join(f"{outcome} ({chances[outcome]:.3g})" for outcome in likeliest) + rest


def diagnostics_table(report: Report) -> pl.DataFrame:
    """A row for each decision and observation."""
    rows = [
        ({} if each.stage is None else {"stage": each.stage})
        | {
            "decision": each.decision,
            "player": each.player,
            "seen": "" if each.seen is None else str(each.seen),
            "move": _in_words(each.move),
            "payoff": each.payoff,
            "best_move": str(each.best_move),
            "best_payoff": each.best_payoff,
            "gain": each.gain,
            "reached": each.reached,
            "hidden": _in_words({", ".join(f"{k} = {v}" for k, v in facts): p for facts, p in each.hidden.items()}, 2),
        }
        for each in report.diagnostics
    ]
    return pl.DataFrame(rows)
