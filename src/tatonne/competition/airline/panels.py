"""The metrics, tables and charts of a priced network."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from tatonne.competition.airline.menus import Menus
from tatonne.competition.airline.network import Network
from tatonne.core.numbers import FRACTION, listed, spoken
from tatonne.core.panels import Bars, Lines, Metric, Panel, Table, Text
from tatonne.core.result import Result

_MOST_MARKETS = 4
_LEAST_CHANGE = 1e-3
"""A smaller change in revenue is not worth a figure."""
_WHEN = {
    "equilibrium": "in the equilibrium",
    "blind": "when all ignore their rivals",
    "response": "when one airline best-responds",
    "cartel": "in the cartel",
    "learnt": "after learning",
}


_WAYS = (
    "A season's revenue, in the units of the fares. In the equilibrium all mind each other. Blind airlines price as if "
    "alone. In the response one airline minds the rest. Gains are one airline's, deviating alone."
)


class Evaluation(NamedTuple):
    """What one way of pricing earns, how exploitable it is, and how its fares move through the season."""

    revenues: np.ndarray
    """[seed, airline]."""
    exploitability: np.ndarray
    fares: np.ndarray
    """[tick, market, slot]."""
    seat_values: np.ndarray


def meanings(airlines: Sequence[str], policies: Iterable[str]) -> dict[str, Metric]:
    """Each policy's metrics, in order. The equilibrium's have no suffix."""
    found: dict[str, Metric] = {}
    revenue = partial(Metric, meaning="Expected over a season, in the units of the fares", better="higher")
    for policy in policies:
        suffix, when = "" if policy == "equilibrium" else f".{policy}", _WHEN[policy]
        found |= {f"revenue_{name.lower()}{suffix}": revenue(label=f"{name}'s revenue {when}") for name in airlines}
        found[f"revenue{suffix}"] = revenue(label=f"total revenue {when}", for_whom="airlines")
        found[f"exploitability{suffix}"] = Metric(
            label=f"exploitability {when}",
            meaning="The most revenue that one airline gains by deviating",
            better="lower",
        )
    found["exploitability_share.learnt"] = Metric(
        label="exploitable share of revenue after learning",
        meaning="Exploitability after learning, as a share of an airline's mean revenue",
        unit="fraction",
        better="lower",
    )
    return found


def _against(revenue: float, other: float) -> str:
    """Such as "1.7% more than"."""
    if other <= 0:
        return "more than" if revenue > other else "the same as"
    change = revenue / other - 1
    if abs(change) < _LEAST_CHANGE:
        return "about the same as"
    return f"{spoken(abs(change), FRACTION)} {'more' if change > 0 else 'less'} than"


def answer(network: Network, found: Mapping[str, Evaluation], responder: str, rival: str) -> str:
    """What minding rivals is worth: to one airline alone, and when all do it. `rival` is what `responder` faces."""
    earned = {policy: evaluation.revenues.mean(axis=0) for policy, evaluation in found.items()}
    own, (equilibrium, blind) = network.airlines.index(responder), (earned["equilibrium"], earned["blind"])
    if len(network.airlines) == 1:
        return f"With no rival, {responder} earns {spoken(equilibrium[0])} a season, in the units of the fares."
    response = earned["response"][own]
    if rival == "blind":
        alone = f"By minding rivals who ignore it, {responder} earns {_against(response, blind[own])} by ignoring them."
    else:
        alone = f"Against rivals who post their middle fare, {responder} can earn {spoken(response)} a season."
    each = listed(
        [f"{name} earns {spoken(revenue)}" for name, revenue in zip(network.airlines, equilibrium, strict=True)]
    )
    return (
        f"{alone} When all mind each other, {each} a season, in the units of the fares. In total that is "
        f"{_against(equilibrium.sum(), blind.sum())} when all ignore their rivals, and "
        f"{_against(equilibrium.sum(), earned['cartel'].sum())} a cartel earns."
    )


def _paths(network: Network, menus: Menus, found: Mapping[str, Evaluation]) -> pl.DataFrame:
    parts = []
    for policy, judged in found.items():
        for m, market in enumerate(network.markets):
            for slot in range(menus.slots[m]):
                airline = network.airlines[menus.owner[m, slot]]
                legs = "+".join(network.legs[leg].name for leg in np.flatnonzero(menus.uses[m, slot]))
                is_only = (menus.owner[m, : menus.slots[m]] == menus.owner[m, slot]).sum() == 1
                names = {"policy": policy, "market": market.name, "airline": airline, "legs": legs}
                names["itinerary"] = airline if is_only else f"{airline} {legs}"
                series = {"fare": judged.fares[:, m, slot], "seat_value": judged.seat_values[:, m, slot]}
                parts.append(pl.DataFrame(names | {"period": menus.period} | series))
    keys = ("policy", "market", "airline", "legs", "itinerary", "period")
    return pl.concat(parts).fill_nan(None).group_by(keys, maintain_order=True).mean()


def _market_charts(paths: pl.DataFrame, market: str, prefix: str) -> tuple[list[Panel], dict[str, pl.DataFrame]]:
    """Each airline's fares get a chart of their own, since rivals' fares tend to lie on top of each other."""
    by_period = partial(Lines, x="period", x_label="booking period")
    panels: list[Panel] = []
    tables = {}
    drawn = paths.filter(pl.col("policy").is_in(["equilibrium", "blind", "cartel"]))
    for number, rows in enumerate(drawn.partition_by("itinerary", maintain_order=True), 1):
        tables[table := f"{prefix}_fares_{number}"] = rows
        title, label = f"Fares: {market}, {rows['itinerary'][0]}", "mean fare while on sale"
        panels.append(by_period(title=title, table=table, y={"fare": label}, by="policy", y_label=label))
    tables[prefix] = paths.filter(policy="equilibrium")
    panels.append(
        by_period(
            title=f"Seat values: {market}",
            note="The later revenue that a sale gives up, in the equilibrium.",
            table=prefix,
            y={"seat_value": "seat value"},
            by="itinerary",
            y_label="seat value (fare units)",
            wide=True,
        )
    )
    return panels, tables


def present(
    network: Network,
    menus: Menus,
    found: Mapping[str, Evaluation],
    seeds: range | None,
    learning: Mapping[int, float],
    demand: pl.DataFrame | None,
) -> Result:
    """The result for every way of pricing. `seeds` is None where the answers are exact."""
    known, learnt = meanings(network.airlines, found), found["learnt"]
    columns = [x for each in found.values() for x in (*each.revenues.T, each.revenues.sum(axis=1), each.exploitability)]
    columns.append(learnt.exploitability / (learnt.revenues.mean() or 1))
    metrics = pl.DataFrame(({"seed": seeds} if seeds else {}) | dict(zip(known, columns, strict=True)))
    rows = [
        {"policy": policy}
        | {f"revenue of {a}": x for a, x in zip(network.airlines, each.revenues.mean(axis=0), strict=True)}
        | {"total": each.revenues.sum(axis=1).mean(), "gain from deviating": each.exploitability.mean()}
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
        Table(title="Ways to price", note=_WAYS, table="policies"),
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
        charts, own_tables = _market_charts(paths.filter(market=name), name, f"market_{place + 1}")
        panels += charts
        tables |= own_tables
    if learning:
        tables["learning"] = pl.DataFrame({"round": list(learning), "exploitability": list(learning.values())})
        y, label = {"exploitability": "exploitability"}, "exploitability (fare units)"
        panels.append(Lines(title="Learning", table="learning", x="round", y=y, x_label="round", y_label=label))
    if demand is not None:
        tables["demand"] = demand
        panels.append(Table(title="Fitted demand", table="demand", wide=True))
    return Result(tables, title="Airline pricing", panels=tuple(panels), meanings=known)
