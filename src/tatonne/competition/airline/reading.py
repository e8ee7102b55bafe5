"""A network from tables of legs and itineraries, with demand as given there or as fitted to bookings."""

import re
from typing import Any

import polars as pl

from tatonne.competition.airline.network import Itinerary, Leg, Market, Network
from tatonne.core.errors import InputError
from tatonne.core.spec import explained
from tatonne.tables import Column, located_in, read_table, refuse_rows
from tatonne.tables.cells import to_numbers
from tatonne.tables.reading import Source

_AIRLINE = Column("airline", "text", ("carrier",))
_LEGS = (_AIRLINE, Column("leg", "text", ("flight", "name")), Column("seats", "count", ("capacity",)))
_DEMAND = ("arrival", "scale", "growth")


def _items(cell: str) -> tuple[str, ...]:
    return tuple(filter(None, re.split(r"\s*[+;|]\s*", cell)))


def _fares(cell: str) -> tuple[float, ...]:
    if re.search(r"(?<![\d.,])\d \d{3}\b", cell):
        raise InputError(f"fares = {cell!r} may have spaces for thousands. Leave those out, or part fares with +.")
    words = re.split(r"\s*[+;|/]\s*|,?\s+", cell)
    fares = to_numbers(pl.Series(words))
    if fares.null_count() or (len(words) == 1 and "," in cell):
        raise InputError(f"fares = {cell!r}. Give numbers with spaces between them, as in 80 110 140.")
    return tuple(fares)


def _demand_of(trip: dict[str, Any], fitted: pl.DataFrame) -> dict[str, float]:
    found = {
        row["parameter"]: row["value"]
        for row in fitted.filter(market=trip["market"]).iter_rows(named=True)
        if row["airline"] in ("", trip["airline"]) and _items(row["legs"]) in ((), tuple(trip["legs"]))
    }
    if "quality" not in found:
        raise InputError(f"the bookings have no fares for {trip['airline']} in market {trip['market']!r}. Add some.")
    return found


def with_demand(network: Network, fitted: pl.DataFrame) -> Network:
    """The network, with the demand that `fit_demand` found."""
    demands = [_demand_of(dict(trip), fitted) for trip in network.itineraries]
    pairs = list(zip(network.itineraries, demands, strict=True))
    by_market = {trip.market: {key: demand[key] for key in _DEMAND} for trip, demand in pairs}
    return network.replace(
        markets=[market.replace(**by_market.get(market.name, {})) for market in network.markets],
        itineraries=[trip.replace(quality=demand["quality"]) for trip, demand in pairs],
    )


def read_network(legs: Source, itineraries: Source, demand: pl.DataFrame | None = None) -> Network:
    """Read a network from two tables, each a file or a data frame.

    Args:
        legs: With `airline`, `leg` and `seats`.
        itineraries: With `airline`, `market`, `legs`, `fares`, `quality`, `arrival`, `scale`, and perhaps `growth`.
        demand: From `fit_demand`. With it, the itineraries need only their first four columns.

    Returns:
        The network, checked.
    """
    columns = [_AIRLINE, Column("market", "text"), Column("legs", "text", ("flights",)), Column("fares", "text")]
    if demand is None:
        columns += [Column("quality"), Column("arrival"), Column("scale"), Column("growth", required=False)]
    table = read_table(itineraries, columns)
    flown, trips, markets = [], [], {}
    for row in read_table(legs, _LEGS).iter_rows(named=True):
        with located_in(legs), explained(f"row {row['row']}"):
            flown.append(Leg(airline=row["airline"], name=row["leg"], seats=row["seats"]))
    with located_in(itineraries):
        for key in set(_DEMAND).intersection(table.columns):
            differs = pl.col(key) != pl.col(key).first().over("market")
            refuse_rows(table, differs, "it differs from the market's first row. Give a market one value", key)
        for row in table.iter_rows(named=True):
            with explained(f"row {row['row']}"):
                row |= {"legs": _items(row["legs"]), "fares": _fares(row["fares"])}
                row |= {} if demand is None else _demand_of(row, demand)
                trips.append(Itinerary(**{key: row[key] for key in Itinerary.model_fields}))
                markets[row["market"]] = Market(name=row["market"], **{key: row[key] for key in _DEMAND if key in row})
        network = Network(legs=tuple(flown), markets=tuple(markets.values()), itineraries=tuple(trips))
        network.require_whole()
    return network
