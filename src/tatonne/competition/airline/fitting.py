"""Fitting each market's logit demand to bookings, by Poisson maximum likelihood."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.optimize import approx_fprime, least_squares
from scipy.special import kl_div

from tatonne.competition.logit import shares
from tatonne.core.errors import InputError
from tatonne.tables import Column, as_key, located_in, read_table, refuse_rows
from tatonne.tables.reading import Source

_COLUMNS = (
    Column("departure", "text", ("season", "departure date", "flight date")),
    Column("period", "count"),
    Column("market", "text"),
    Column("airline", "text", ("carrier",)),
    Column("legs", "text", ("itinerary",), required=False),
    Column("fare", also=("price",), blanks=True),
    Column("bookings", "count", ("sold", "sales")),
    Column("shoppers", "count", ("searches", "customers"), required=False),
)


class Estimate(NamedTuple):
    """One fitted parameter of a market's demand. Only a quality has an airline and legs."""

    market: str
    parameter: str
    """One of arrival, scale, growth and quality."""
    airline: str
    legs: str
    value: float
    standard_error: float


def fit_demand(bookings: Source, periods: int) -> pl.DataFrame:
    """Fit each market's logit demand to bookings, by Poisson maximum likelihood.

    Args:
        bookings: A file or a data frame with `departure`, `period`, `market`, `airline`, `fare` and `bookings`. It
            needs every itinerary on sale in a period, even if it sold nothing.
        periods: In the selling season.

    Returns:
        A row for each parameter, with its value and standard error.

    Raises:
        InputError: If the bookings cannot pin a market's demand down.
    """
    table = read_table(bookings, _COLUMNS)
    table = table if "legs" in table.columns else table.with_columns(legs=pl.lit(""))
    with located_in(bookings):
        for name in ("departure", "market", "airline", "legs"):
            differs = pl.col(name) != pl.col(name).first().over(as_key(name))
            refuse_rows(table, differs, "an earlier row spells this another way. Keep to one", name)
        # Periods count from 1 if none is 0 and the last is `periods`.
        first = int((table["period"] >= 1).all() and (table["period"] == periods).any())
        table = table.with_columns(gone=(pl.col("period") - first) / max(periods - 1, 1))
        fare, offer = pl.col("fare").fill_null(0), pl.struct("departure", "period", "market", "airline", "legs")
        refuse_rows(table, pl.col("period") >= periods + first, f"the season has only {periods} periods", "period")
        refuse_rows(table, fare < 0, "a fare cannot be negative", "fare")
        refuse_rows(table, (fare == 0) & (pl.col("bookings") > 0), "it has bookings but no fare", "fare")
        refuse_rows(
            table, ~offer.is_first_distinct(), "it repeats an itinerary in a period. Add a legs column, or merge"
        )
        markets = table.filter(fare > 0).partition_by("market", maintain_order=True)
        if not markets:
            raise InputError("no row has a fare.")
        return pl.DataFrame(
            [each for rows in markets for each in _fit_market(rows)], orient="row", schema=Estimate._fields
        )


def _fit_market(rows: pl.DataFrame) -> list[Estimate]:
    name, trips = rows["market"][0], rows.select("airline", "legs").unique(maintain_order=True).rows()
    occasion = rows.select(pl.struct("departure", "period").rank("dense")).to_series().to_numpy() - 1
    slot = [trips.index(trip) for trip in rows.select("airline", "legs").rows()]
    unit, sold = float(rows["fare"].to_numpy().mean()), rows["bookings"].to_numpy()
    fares, gone = np.full((occasion.max() + 1, len(trips)), np.inf), np.zeros((occasion.max() + 1, 1))
    fares[occasion, slot], gone[occasion, 0] = rows["fare"].to_numpy() / unit, rows["gone"].to_numpy()
    shoppers = np.zeros(len(fares) if "shoppers" in rows.columns else 0)
    if len(shoppers):
        shoppers[occasion] = rows["shoppers"].to_numpy()
    observed = np.concatenate([sold, shoppers])

    def means(x: np.ndarray) -> np.ndarray:
        (arrival, scale, growth), quality = x[:3], x[3:]
        chances = shares((quality * (1 + growth * gone) - fares) / scale)[occasion, slot]
        customers = shoppers[occasion] if len(shoppers) else arrival
        return np.concatenate([customers * chances, np.full(len(shoppers), arrival)]).clip(1e-300)

    def deviances(x: np.ndarray) -> np.ndarray:
        expected = means(x)
        return np.sign(observed - expected) * np.sqrt(2 * kl_div(observed, expected).clip(0))

    guess = np.array([2 * sold.sum() / len(fares) + 1e-3, 0.25, 0, *np.ones(len(trips))])
    found = least_squares(deviances, guess, bounds=([0, 1e-3, *np.full(len(trips) + 1, -np.inf)], np.inf), max_nfev=200)
    slopes = approx_fprime(found.x, means).reshape(len(observed), -1) / np.sqrt(means(found.x))[:, None]
    information = slopes.T @ slopes
    is_regular = found.success and np.linalg.cond(information) < 1e12
    errors = np.sqrt(np.linalg.inv(information).diagonal()) if is_regular else np.full_like(found.x, np.inf)
    if not (errors[:2] < found.x[:2]).all():
        raise InputError(
            f"the {sold.sum():,} bookings in market {name!r} do not pin its demand down. It needs more departures, "
            "fares that vary more, or a column of shoppers."
        )
    labels = [("arrival", "", ""), ("scale", "", ""), ("growth", "", ""), *(("quality", *trip) for trip in trips)]
    units = np.array([1, unit, 1, *np.full(len(trips), unit)])
    return [
        Estimate._make((name, *label, x, e))
        for label, x, e in zip(labels, found.x * units, errors * units, strict=True)
    ]
