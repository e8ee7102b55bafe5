"""A season of border testing, played by one policy and by its rivals on the same seeds."""

from functools import cached_property
from threading import Event
from typing import Self

import numpy as np
import polars as pl
from pydantic import model_validator

from tatonne.core.cores import spread
from tatonne.core.errors import InputError
from tatonne.core.panels import Bars, Lines, Metric, Panel
from tatonne.core.plan import Experiment, Plan
from tatonne.core.progress import progress
from tatonne.core.result import Result
from tatonne.core.spec import DataPath
from tatonne.screening.forecast import Forecast
from tatonne.screening.policies import Clairvoyant, Eva, Policy
from tatonne.screening.replay import Replay
from tatonne.screening.scoring import MEANINGS, Listing, score
from tatonne.screening.season import Played, Season, play
from tatonne.screening.synthetic import Synthetic

_CHARTED = {
    "gain_over_random": ("Positives found", "multiple of random testing"),
    "estimation_error": ("Estimation error", "error, as a share of prevalence"),
    "days_to_spot": ("Days to spot an outbreak", "days"),
    "infections_kept_out": ("Infections kept out by earlier grey-listing", "people"),
}
_AT_RANDOM = {"found_at_random": Metric(meaning="The positives that random testing expects", unit="people")}


class BorderTesting(Experiment):
    """The season is `synthetic`, unless `data` names a folder of Eva's published data to `replay`."""

    policy: Policy = Forecast()
    rivals: tuple[Policy, ...] = (Eva(), Clairvoyant())
    data: DataPath | None = None
    synthetic: Synthetic = Synthetic()
    replay: Replay = Replay()
    listing: Listing = Listing()

    @model_validator(mode="after")
    def _has_distinct_rivals(self) -> Self:
        if len({rival.label for rival in self.rivals}) < len(self.rivals):
            raise InputError("two rivals are of one kind. Compare their settings with [compare] on world.policy")
        return self

    @cached_property
    def _replayed(self) -> Season | None:
        return self.replay.read(self.data) if self.data else None

    def season(self, seed: int) -> Season:
        return self._replayed or self.synthetic.draw(seed)

    @property
    def _meanings(self) -> dict[str, Metric]:
        gains = {_gain_of(rival): Metric(meaning=f"The gain over random of {rival.label}") for rival in self.rivals}
        return MEANINGS | _AT_RANDOM | gains

    def metric_names(self, plan: Plan) -> list[str]:
        if plan.agents:
            raise InputError("this world has no agents. Remove them, and set world.policy")
        self.season(plan.seed)
        return list(self._meanings)

    def run(self, plan: Plan) -> Result:
        policies = {rival.label: rival for rival in self.rivals}
        own = self.policy.label
        own += "" if policies.get(own, self.policy) == self.policy else " (chosen)"
        policies = {own: self.policy} | policies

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
                tables["course"] = _course(season, {name: plays[name] for name in plays if name in shown}, seed)
            if seed == plan.seed:
                tables["outbreak"] = _worst_outbreak(season, plays[own], self.listing)
            advance(1)
            return tables

        shown = {own, "eva", "greedy", "cases", "clairvoyant"}
        with progress("Testing", plan.seeds) as advance:
            runs = spread(one, range(plan.seed, plan.seed + plan.seeds))
        tables = {name: pl.concat(run[name] for run in runs if name in run) for name in runs[0]}
        return Result(tables, title="Border testing", panels=_panels(), meanings=self._meanings)


def _gain_of(policy: Policy) -> str:
    return f"gain_of_{policy.label.replace('-', '_')}"


def _days(season: Season) -> np.ndarray:
    return np.arange(len(season.budget)) * season.period_days


def _course(season: Season, plays: dict[str, Played], seed: int) -> pl.DataFrame:
    at_random = np.maximum(season.found_at_random().cumsum(), 1e-12)
    gains = {name: (played.tests * season.prevalence).sum(1).cumsum() / at_random for name, played in plays.items()}
    return pl.concat(
        pl.DataFrame({"seed": seed, "policy": name, "day": _days(season), "gain": gain}) for name, gain in gains.items()
    )


def _worst_outbreak(season: Season, played: Played, listing: Listing) -> pl.DataFrame:
    kind = (season.arrivals.sum(2) * season.prevalence**3).sum(0).argmax()
    beliefs = played.beliefs
    columns = {"estimate": beliefs.mean, "low": beliefs.quantile(0.05), "high": beliefs.quantile(0.95)}
    curves = {name: values[:, kind] for name, values in (columns | {"truth": season.prevalence}).items()}
    return pl.DataFrame({"day": _days(season), **curves, "watch": listing.above})


def _panels() -> tuple[Panel, ...]:
    bars = (
        Bars(
            title=title,
            note=MEANINGS[name].meaning,
            table="policies",
            x="policy",
            y=name,
            x_label="policy",
            y_label=label,
            percent=MEANINGS[name].unit == "fraction",
        )
        for name, (title, label) in _CHARTED.items()
    )
    course = Lines(
        title="Gain so far",
        table="course",
        x="day",
        y={"gain": "gain"},
        by="policy",
        x_label="day",
        y_label="multiple of random testing",
    )
    outbreak = Lines(
        title="The worst outbreak of the first seed",
        table="outbreak",
        x="day",
        y={"estimate": "estimate", "truth": "truth", "watch": "watch level"},
        x_label="day",
        y_label="prevalence",
        percent=True,
    )
    return (*bars, course, outbreak)
