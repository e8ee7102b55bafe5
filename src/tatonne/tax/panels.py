"""The report of a tax study."""

from typing import Any

import numpy as np
import polars as pl

from tatonne.core.panels import Bars, Lines, Panel, Table, Text
from tatonne.core.result import Result
from tatonne.core.statistics import Estimate, estimate
from tatonne.tax.replay import animated_map
from tatonne.tax.world.economy import Economy

_MOST_RANKS_AS_BARS = 10
_BY_SKILL = {
    "income": ("Income before tax, by skill", "coin"),
    "net_transfer": ("Transfers less tax, by skill", "coin"),
    "houses": ("Specialisation: who builds", "houses"),
    "gathered": ("Specialisation: who gathers", "units"),
    "net_sales": ("Trade: who sells and who buys", "units sold, net"),
    "deviation_gain": ("What one worker gains by deviating", "utility"),
}


def lead(welfare: np.ndarray, other: np.ndarray) -> Estimate:
    """The paired difference, as a share of the other's mean."""
    return estimate((welfare - other) / (abs(other.mean()) or 1))


def _percent(found: Estimate) -> str:
    interval = f" ({found.low:+.1%} to {found.high:+.1%})" if np.isfinite(found.low) else ""
    return f"{found.value:+.1%}{interval}"


def _ranking(scores: pl.DataFrame) -> tuple[pl.DataFrame, str]:
    """The planners, best first, and what can be said of the best one's lead."""
    parts = sorted(scores.partition_by("planner"), key=lambda part: -part["welfare"].to_numpy().mean())
    leads = [lead(parts[0]["welfare"].to_numpy(), part["welfare"].to_numpy()) for part in parts]
    rows = []
    for part, found in zip(parts, leads, strict=True):
        row = {"planner": part["planner"][0]}
        row |= {name: part[name].mean() for name in ("welfare", "productivity", "equality")}
        row["the best one's lead"] = "" if part is parts[0] else _percent(found)
        row["deviation gain"] = _percent(estimate(part["deviation_gain"].to_numpy()))
        row["tax avoided"] = _percent(estimate(part["tax_avoided"].to_numpy()))
        if "elasticity" in part.columns:
            row["elasticity"] = part["elasticity"].mean()
        rows.append(row)
    if len(rows) == 1:
        return pl.DataFrame(rows), ""
    noise = "outside" if leads[1].low > 0 else "within"
    finding = f"{rows[0]['planner']} leads {rows[1]['planner']} by {_percent(leads[1])}: {noise} seed noise. "
    return pl.DataFrame(rows), finding


def _bars(title: str, table: str, x: str, y: str, y_label: str, **more: Any) -> Bars:
    return Bars(title=title, table=table, x=x, y=y, y_label=y_label, **{"x_label": x, "by": "planner", **more})


def _lines(title: str, table: str, x: str, y: str, y_label: str, **more: Any) -> Lines:
    return Lines(title=title, table=table, x=x, y={y: y}, y_label=y_label, **{"x_label": x, "by": "planner", **more})


def present(result: Result, economy: Economy, steps: int) -> Result:
    """`steps` is how many each seed played in all."""
    tables = result.tables
    ranking, finding = _ranking(tables["scores"])
    best = ranking["planner"][0]
    finding += (
        f"Each seed played {steps:,} steps. Workers who are still learning distort "
        "welfare either way, so trust a ranking only where retraining has levelled off and deviating gains little."
    )
    by_skill = _bars if economy.workers <= _MOST_RANKS_AS_BARS else _lines
    welfare = f"welfare ({economy.objective.replace('-', ' ')})"
    bunching = "Under a schedule whose rates fall, a worker pays less by earning in bursts."
    panels: list[Panel] = [
        Text(title="What holds", note=finding, wide=True),
        Table(
            title="Planners, best first",
            table="ranking",
            note="With 95% intervals across seeds.",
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
        _lines("Bunching: its income in one episode", "first_episode", "period", "income", "coin"),
        _lines("Pre-training", "pretraining", "round", "welfare", welfare, by=None),
        _lines("Retraining under each frozen policy", "retraining", "round", "welfare", welfare),
    ]
    if len(tables["design"]):
        panels.append(_lines("Design: planner and workers learn together", "design", "round", "welfare", welfare))
    return result.with_panels(
        *panels,
        ranking=ranking,
        map=tables["replay"].filter(planner=best),
        map_coin=tables["replay_coin"].filter(planner=best),
        first_episode=tables["one_episode"].filter(pl.col("seed") == pl.min("seed")),
    )
