"""The metrics, tables and charts of a priced network."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tatonne.competition.airline.menus import Menus
from tatonne.competition.airline.network import Network
from tatonne.core.panels import Bars, Lines, Metric, Panel, Table, Text
from tatonne.core.result import Result

_MOST_MARKETS = 4
_WHEN = {
    "equilibrium": "in the equilibrium",
    "blind": "when all ignore their rivals",
    "response": "when one airline best-responds",
    "cartel": "in the cartel",
    "learnt": "after learning",
}


class Judged(NamedTuple):
    revenues: np.ndarray
    """[seed, airline]."""
    exploitability: np.ndarray
    fares: np.ndarray
    """[tick, market, slot]."""
    seat_values: np.ndarray


def meanings(airlines: Sequence[str], policies: Iterable[str]) -> dict[str, Metric]:
    """The equilibrium's metrics have no suffix."""
    found: dict[str, Metric] = {}
    for policy in policies:
        suffix, when = "" if policy == "equilibrium" else f".{policy}", _WHEN[policy]
        found |= {f"revenue_{a.lower()}{suffix}": Metric(meaning=f"{a}'s revenue {when}") for a in airlines}
        found[f"revenue{suffix}"] = Metric(meaning=f"Total revenue {when}")
        found[f"exploitability{suffix}"] = Metric(meaning=f"The most that one airline gains by deviating {when}")
    meaning = "Exploitability after learning, as a share of an airline's mean revenue"
    return found | {"exploitability_share.learnt": Metric(meaning=meaning, unit="fraction")}


def _paths(network: Network, menus: Menus, found: Mapping[str, Judged]) -> pl.DataFrame:
    parts = []
    for policy, judged in found.items():
        for m, market in enumerate(network.markets):
            for slot in range(menus.slots[m]):
                airline = network.airlines[menus.owner[m, slot]]
                legs = "+".join(network.legs[leg].name for leg in np.flatnonzero(menus.uses[m, slot]))
                is_only = (menus.owner[m, : menus.slots[m]] == menus.owner[m, slot]).sum() == 1
                names = {"policy": policy, "market": market.name, "airline": airline, "legs": legs}
                names["line"] = f"{airline}, {policy}" if is_only else f"{airline} {legs}, {policy}"
                series = {"fare": judged.fares[:, m, slot], "seat_value": judged.seat_values[:, m, slot]}
                parts.append(pl.DataFrame(names | {"period": menus.period} | series))
    keys = ("policy", "market", "airline", "legs", "line", "period")
    return pl.concat(parts).fill_nan(None).group_by(keys, maintain_order=True).mean()


def present(
    network: Network,
    menus: Menus,
    found: Mapping[str, Judged],
    seeds: range | None,
    learning: Mapping[int, float],
    demand: pl.DataFrame | None,
) -> Result:
    known, learnt = meanings(network.airlines, found), found["learnt"]
    columns = [x for each in found.values() for x in (*each.revenues.T, each.revenues.sum(axis=1), each.exploitability)]
    columns.append(learnt.exploitability / (learnt.revenues.mean() or 1))
    metrics = pl.DataFrame(({"seed": seeds} if seeds else {}) | dict(zip(known, columns, strict=True)))
    rows = [
        {"policy": policy}
        | {f"revenue of {a}": x for a, x in zip(network.airlines, each.revenues.mean(axis=0), strict=True)}
        | {"total": each.revenues.sum(axis=1).mean(), "exploitability": each.exploitability.mean()}
        for policy, each in found.items()
    ]
    gains = [
        {"policy": policy, "airline": airline, "gain": gain / (blind.mean() or 1)}
        for policy, each in found.items()
        for airline, own, blind in zip(network.airlines, each.revenues.T, found["blind"].revenues.T, strict=True)
        for gain in (own - blind if policy != "blind" else ())
    ]
    paths = _paths(network, menus, found)
    tables = {"metrics": metrics, "policies": pl.DataFrame(rows), "gains": pl.DataFrame(gains), "paths": paths}
    panels: list[Panel] = [
        Table(title="Ways to price", note="In the units of the fares.", table="policies"),
        Bars(
            title="Revenue against blind pricing",
            table="gains",
            x="policy",
            y="gain",
            by="airline",
            x_label="policy",
            y_label="change in revenue",
            percent=True,
        ),
    ]
    if seeds:
        note = "Revenues are simulated. Exploitability is the gain of a decomposed response, and so a lower bound."
        panels.append(Text(title="Priced leg by leg", note=note, wide=True))
    busiest = np.argsort(-menus.arrival * menus.fares.max(axis=(1, 2)), kind="stable")[:_MOST_MARKETS]
    for place, name in enumerate(network.markets[m].name for m in sorted(busiest)):
        table = f"market_{place + 1}"
        tables[table] = paths.filter(pl.col("policy").is_in(["equilibrium", "blind", "cartel"]), market=name)
        for column, title, label in (
            ("fare", "Fares", "mean fare while on sale (fare units)"),
            ("seat_value", "Seat values", "revenue a sale gives up (fare units)"),
        ):
            axes = {"x": "period", "y": {column: label}, "by": "line", "x_label": "booking period", "y_label": label}
            panels.append(Lines.model_validate(axes | {"title": f"{title}: {name}", "table": table}))
    if learning:
        tables["learning"] = pl.DataFrame({"round": list(learning), "exploitability": list(learning.values())})
        y, label = {"exploitability": "exploitability"}, "exploitability (fare units)"
        panels.append(Lines(title="Learning", table="learning", x="round", y=y, x_label="round", y_label=label))
    if demand is not None:
        tables["demand"] = demand
        panels.append(Table(title="Fitted demand", table="demand", wide=True))
    return Result(tables, title="Airline pricing", panels=tuple(panels), meanings=known)
