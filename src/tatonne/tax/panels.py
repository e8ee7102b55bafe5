"""The report of a tax study."""

import numpy as np
import polars as pl

from tatonne.core.numbers import FRACTION, show, show_interval, spoken
from tatonne.core.panels import Bars, Lines, Panel, Table, Text
from tatonne.core.result import Result
from tatonne.core.statistics import Estimate, estimate
from tatonne.tax.evaluation import MEANINGS, WELFARE_MEASURES
from tatonne.tax.replay import animated_map
from tatonne.tax.world.economy import Economy

_MOST_RANKS_AS_BARS = 10
_BY_SKILL = {
    "income": ("Income before tax, by skill", "coin an episode"),
    "net_transfer": ("Transfers less tax, by skill", "coin an episode"),
    "houses": ("Specialisation: who builds", "houses an episode"),
    "gathered": ("Specialisation: who gathers", "units an episode"),
    "net_sales": ("Trade: who sells and who buys", "units sold, net"),
    "deviation_gain": ("What one worker gains by deviating", "utility"),
}


def lead(welfare: np.ndarray, other: np.ndarray) -> Estimate:
    """How far one planner's welfare exceeds another's, seed by seed, as a share of the other's mean."""
    return estimate((welfare - other) / (abs(other.mean()) or 1))


def _percent(found: Estimate, interval: str = "") -> str:
    words = show(found.value, FRACTION)
    ends = show_interval(found.low, found.high, FRACTION) if np.isfinite(found.low) else ""
    return f"{words} ({interval}{ends})" if ends else words


def _best_first(scores: pl.DataFrame) -> list[pl.DataFrame]:
    """Each planner's rows of the scores."""
    return sorted(scores.partition_by("planner"), key=lambda part: -part["welfare"].to_numpy().mean())


def _ranking(scores: pl.DataFrame) -> pl.DataFrame:
    planners, rows = _best_first(scores), []
    for part in planners:
        behind = lead(planners[0]["welfare"].to_numpy(), part["welfare"].to_numpy())
        row = {"planner": part["planner"][0]}
        row |= {name: part[name].mean() for name in ("welfare", "productivity", "equality")}
        row["the best one's lead"] = "" if part is planners[0] else _percent(behind)
        row["deviation gain"] = _percent(estimate(part["deviation_gain"].to_numpy()))
        row["tax avoided"] = _percent(estimate(part["tax_avoided"].to_numpy()))
        if "elasticity" in part.columns:
            row["elasticity"] = part["elasticity"].mean()
        rows.append(row)
    return pl.DataFrame(rows)


def answer(scores: pl.DataFrame, measure: str) -> str:
    """Which planner does best, how sure that is, and what its tax does to equality and productivity."""

    def mean(part: pl.DataFrame, metric: str) -> str:
        return spoken(part[metric].to_numpy().mean(), MEANINGS[metric])

    def economy_of(part: pl.DataFrame) -> str:
        return f"{mean(part, 'productivity')} in all, with an equality of {mean(part, 'equality')}"

    best, *others = _best_first(scores)
    name, welfare = best["planner"][0], f"{mean(best, 'welfare')}, measured as {measure}"
    if not others:
        return f"Under {name}, social welfare is {welfare}. Workers end an episode with {economy_of(best)}."
    second, last = others[0], others[-1]
    found = lead(best["welfare"].to_numpy(), second["welfare"].to_numpy())
    doubt = "" if found.low > 0 else ", which is too close to call"
    if len(best) == 1:
        doubt = ", but one seed cannot tell that from chance"
    return (
        f"Of {len(others) + 1} planners, {name} gives the most social welfare: {welfare}. "
        f"It leads {second['planner'][0]} by {_percent(found, '95% interval ')}{doubt}. "
        f"Its workers end an episode with {economy_of(best)}; under {last['planner'][0]}, which comes last, they "
        f"have {economy_of(last)}."
    )


def _bars(title: str, table: str, x: str, y: str, y_label: str, **more: object) -> Bars:
    usual = {"title": title, "table": table, "x": x, "y": y, "x_label": x, "y_label": y_label, "by": "planner"}
    return Bars.model_validate(usual | more)


def _lines(title: str, table: str, x: str, y: str, y_label: str, **more: object) -> Lines:
    usual = {"title": title, "table": table, "x": x, "y": {y: y}, "x_label": x, "y_label": y_label, "by": "planner"}
    return Lines.model_validate(usual | more)


def present(result: Result, economy: Economy, steps: int) -> Result:
    """Give a study's result its answer and its panels. `steps` is how many each seed played in all."""
    tables, measure = result.tables, WELFARE_MEASURES[economy.objective]
    ranking = _ranking(tables["scores"])
    best = ranking["planner"][0]
    caution = (
        f"Each seed played {spoken(steps)} steps. Workers who are still learning distort welfare either way, so "
        "trust a ranking only where retraining has levelled off and one worker gains little by deviating."
    )
    by_skill = _bars if economy.workers <= _MOST_RANKS_AS_BARS else _lines
    welfare = f"welfare ({measure})"
    bunching = "Bunching is earning in bursts. It lowers a worker's tax under a schedule whose rates fall."
    panels: list[Panel] = [
        Text(title="How far to trust the ranking", note=caution, wide=True),
        Table(
            title="Planners, best first",
            table="ranking",
            note="With 95% intervals across seeds. Productivity is all workers' coin at the end of an episode.",
            units={"productivity": "coin", "equality": "fraction"},
            wide=True,
        ),
        animated_map(f"One episode under {best}", max(economy.map.terrain().shape)),
        _bars(
            "Schedules",
            "schedules",
            "bracket",
            "rate",
            "marginal rate",
            x_label="income a period (coin)",
            percent=True,
            wide=True,
        ),
        _bars("Welfare", "scores", "planner", "welfare", welfare, by=None),
        _lines(
            "Equality against productivity",
            "scores",
            "productivity",
            "equality",
            "equality (100% is equal coin)",
            x_label="productivity (coin)",
            percent=True,
            style="points",
        ),
        *(
            by_skill(title, "skills", "rank", column, unit, x_label="skill rank, lowest first")
            for column, (title, unit) in _BY_SKILL.items()
        ),
        _bars("Trade: volume", "trade", "good", "trades", "trades an episode"),
        _bars("Trade: prices", "trade", "good", "price", "coin a unit"),
        _lines(
            "Bunching: the best builder's incomes",
            "top_incomes",
            "income",
            "share",
            "share of periods",
            x_label="income a period (coin)",
            note=bunching,
            percent=True,
        ),
        _lines(
            "Bunching: its income in one episode",
            "first_episode",
            "period",
            "income",
            "income (coin)",
            x_label="tax period",
        ),
        _lines("Pre-training: workers learn alone", "pretraining", "round", "welfare", welfare, by=None),
        _lines("Retraining under each frozen policy", "retraining", "round", "welfare", welfare),
    ]
    if len(tables["design"]):
        panels.append(_lines("Design: planner and workers learn together", "design", "round", "welfare", welfare))
    return result.answered(answer(tables["scores"], measure)).with_panels(
        *panels,
        ranking=ranking,
        map=tables["replay"].filter(planner=best),
        map_coin=tables["replay_coin"].filter(planner=best),
        first_episode=tables["one_episode"].filter(pl.col("seed") == pl.min("seed")),
    )
