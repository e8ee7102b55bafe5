"""A season of border testing, played by one policy and by its rivals on the same seeds."""

from functools import cached_property
from threading import Event
from typing import ClassVar, Self

import polars as pl
from pydantic import model_validator

from tatonne.core.cores import on_threads
from tatonne.core.errors import InputError
from tatonne.core.numbers import counted, spoken
from tatonne.core.panels import Metric
from tatonne.core.plan import Experiment, Plan
from tatonne.core.progress import progress
from tatonne.core.result import Result
from tatonne.core.spec import DataPath
from tatonne.core.statistics import estimate
from tatonne.screening import panels
from tatonne.screening.forecast import Forecast
from tatonne.screening.policies import Clairvoyant, Eva, Policy
from tatonne.screening.replay import Replay
from tatonne.screening.scoring import MEANINGS, Listing, score
from tatonne.screening.season import Season, play
from tatonne.screening.synthetic import Synthetic

_RIVALS_OVER_TIME = ("eva", "greedy", "cases", "clairvoyant")
_AT_RANDOM = {
    "found_at_random": Metric(
        label="positives found at random",
        meaning="The positives that random testing expects in a season.",
        unit="people",
    )
}


class BorderTesting(Experiment):
    """Plays seasons of border testing under one policy and under its rivals.

    The season is `synthetic`, unless `data` names a folder of Eva's published data to `replay`.
    """

    length: ClassVar[str] = "synthetic.days"

    policy: Policy = Forecast()
    """The policy that is judged."""
    rivals: tuple[Policy, ...] = (Eva(), Clairvoyant())
    """Other policies, which play the same seasons."""
    data: DataPath | None = None
    """A folder of Eva's published data."""
    synthetic: Synthetic = Synthetic()
    """The invented season."""
    replay: Replay = Replay()
    """How the published one is replayed."""
    listing: Listing = Listing()
    """When a type is to be listed, and what that does."""

    @model_validator(mode="after")
    def _has_distinct_rivals(self) -> Self:
        if len({rival.label for rival in self.rivals}) < len(self.rivals):
            raise InputError("two rivals are of one kind. Compare their settings with [compare] on world.policy")
        return self

    @cached_property
    def _replayed(self) -> Season | None:
        return self.replay.read(self.data) if self.data else None

    def season(self, seed: int) -> Season:
        """Make the season that every policy meets.

        Args:
            seed: From which a synthetic season is drawn. The published one is the same for every seed.

        Returns:
            Its arrivals, budgets and true prevalence.
        """
        return self._replayed or self.synthetic.draw(seed)

    @property
    def _meanings(self) -> dict[str, Metric]:
        gains = {
            _gain_of(rival): Metric(
                label=f"gain of {rival.label}",
                meaning=f"The positives that {rival.label} can expect to find, as a multiple of random testing's.",
            )
            for rival in self.rivals
        }
        return MEANINGS | _AT_RANDOM | gains

    def metric_names(self, plan: Plan) -> list[str]:
        if plan.agents:
            raise InputError("agents: this world has none. Remove the [[agents]] blocks, and set world.policy.")
        self.season(plan.seed)
        return list(self._meanings)

    def run(self, plan: Plan) -> Result:
        policies = {rival.label: rival for rival in self.rivals}
        own = self.policy.label
        if own in policies and policies[own] != self.policy:
            own += " (chosen)"
        policies = {own: self.policy} | policies
        shown = [name for name in policies if name in (own, *_RIVALS_OVER_TIME)]

        def one(seed: int, stop: Event) -> dict[str, pl.DataFrame]:
            season = self.season(seed)
            plays = {name: play(season, policy, seed, stop) for name, policy in policies.items()}
            scores = {name: score(season, played, self.listing) for name, played in plays.items()}
            gains = {_gain_of(rival): scores[rival.label]["gain_over_random"] for rival in self.rivals}
            at_random = {"found_at_random": season.found_at_random().sum()}
            tables = {
                "metrics": pl.DataFrame([{"seed": seed} | scores[own] | at_random | gains]),
                "policies": pl.DataFrame([{"seed": seed, "policy": name} | found for name, found in scores.items()]),
            }
            if seed < plan.seed + plan.record.seeds:
                tables["course"] = panels.course_table(season, {name: plays[name] for name in shown}, seed)
            if seed == plan.seed:
                tables["outbreak"] = panels.worst_outbreak(season, plays[own], self.listing)
            advance(1)
            return tables

        with progress("testing", plan.seeds) as advance:
            runs = on_threads(one, range(plan.seed, plan.seed + plan.seeds))
        tables = {name: pl.concat(run[name] for run in runs if name in run) for name in runs[0]}
        result = Result(tables, title="Border testing", panels=panels.season_panels(), meanings=self._meanings)
        return result.answered(self._answer(result, own, days=self.season(plan.seed).days))

    def _answer(self, result: Result, own: str, days: int) -> str:
        gain = result.metrics["gain_over_random"]
        words = (
            f"Over a season of {counted(days, 'day')}, the {own} policy finds {spoken(gain.value)} times as many "
            "infected travellers as random testing does with the same tests."
        )
        rivals = [rival for rival in self.rivals if rival.label != own and not isinstance(rival, Clairvoyant)]
        if rivals:
            best = max(rivals, key=lambda rival: result.metrics[_gain_of(rival)].value)
            lead = estimate(result.samples("gain_over_random") - result.samples(_gain_of(best)))
            is_clear = lead.low > 0 or lead.high < 0
            title = "best rival" if len(rivals) > 1 else "rival"
            words += f" Its {title}, {best.label}, finds {result.quote(_gain_of(best))} times as many"
            words += "." if is_clear else ", and these seasons cannot tell the two apart."
        if "gain_of_clairvoyant" in result.metrics:
            words += f" Knowing the true prevalence would find {result.quote('gain_of_clairvoyant')} times as many."
        return words


def _gain_of(policy: Policy) -> str:
    return f"gain_of_{policy.label.replace('-', '_')}"
