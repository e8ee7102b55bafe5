"""A day's tables, and the evidence that a policy draws from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl

from tatonne.core.errors import InputError
from tatonne.screening.beliefs import FIGURES, WHITE, Evidence
from tatonne.screening.discovery import PROFILE, Split, discover, with_types
from tatonne.screening.figures import weekly_figures
from tatonne.screening.forecast import MEMORY_DAYS
from tatonne.screening.inputs import TRAITS

_DISCOVERY_DAYS = 28  # of results, in which to look for types
_OVERDUE_DAYS = 14  # a result that is later than this is given up
_MOST_TYPES = 20_000
_MOST_CELLS = 50_000_000
NO_RESULTS = pl.DataFrame(
    schema={"date": pl.Date, **dict.fromkeys(("country", *TRAITS), pl.String), "tests": pl.Int64, "positives": pl.Int64}
)


@dataclass(frozen=True)
class Day:
    """The tables of one day, as `Reader` gives them."""

    today: date
    manifest: pl.DataFrame
    budgets: pl.DataFrame
    results: pl.DataFrame
    lists: pl.DataFrame | None
    public: pl.DataFrame | None

    def _listed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Add the list that each country was on at that date; where spells overlap, the stricter."""
        if self.lists is None:
            return rows.with_columns(list=pl.lit(WHITE, pl.Int64))
        day = pl.col("date")
        during = (day >= pl.col("start")).fill_null(True) & (day <= pl.col("end")).fill_null(True)
        spells = rows.select("country", "date").unique().join(self.lists, on="country").filter(during)
        spells = spells.group_by("country", "date").agg(pl.max("list"))
        rows = rows.join(spells, on=("country", "date"), how="left", maintain_order="left")
        return rows.with_columns(pl.col("list").fill_null(WHITE))

    def evidence(self, pending_days: int, find_types: bool) -> tuple[Evidence, list[str], np.ndarray, list[Split]]:
        """The evidence, the names of today's types and of recent ones, each traveller's type, and the splits."""
        ago, has_result = pl.col("ago"), pl.col("positives").is_not_null()
        results = _totalled(self.results).with_columns(ago=(self.today - pl.col("date")).dt.total_days())
        results = self._listed(results.filter(ago <= MEMORY_DAYS + pending_days))
        known = results.filter(ago > pending_days, has_result)
        pending = results.filter((ago <= pending_days) | (~has_result & (ago <= pending_days + _OVERDUE_DAYS)))
        splits = discover(known.filter(ago <= pending_days + _DISCOVERY_DAYS)) if find_types else []

        travellers = self._listed(self.manifest.with_columns(date=self.today))
        types, (arriving, awaited, tested) = _typed((travellers, pending, known), splits)
        if len(types) > _MOST_TYPES or len(types) * len(self.budgets) > _MOST_CELLS:
            raise InputError(
                f"{len(types):,} types at {len(self.budgets):,} sites is over the limit of {_MOST_TYPES:,} types or "
                f"{_MOST_CELLS:,} pairs. Check that the country column holds groups, not individuals."
            )

        oldest = int(known["ago"].to_numpy().max(initial=pending_days))
        shape = oldest - pending_days, len(types)
        period = oldest - known["ago"].to_numpy()
        traits = [types.select(split.holds).to_series() for split in splits if not split.country]
        evidence = Evidence(
            tests=_sums((period, tested), shape, known["tests"]),
            positives=_sums((period, tested), shape, known["positives"]),
            pending=_sums((awaited,), shape[1:], pending["tests"]),
            lists=types["list"].to_numpy(),
            country=types["country"].rank("dense").to_numpy().astype(np.int64) - 1,
            traits=np.array(traits, float).reshape(-1, len(types)).T,
            public=self._figures(types["country"], oldest + 1),
            arrivals=_sums((arriving, travellers["place"].to_numpy()), (len(types), len(self.budgets))),
        )
        return evidence, types["type"].to_list(), arriving, splits

    def _figures(self, country: pl.Series, days: int) -> np.ndarray:
        if self.public is None:
            return np.full((days, len(country), len(FIGURES)), np.nan)
        names, places = np.unique(country.to_numpy(), return_inverse=True)
        # Figures come late, so the newest may be older than every result.
        figures = weekly_figures(self.public, names.tolist(), self.today, max(days, MEMORY_DAYS))
        return figures[-days:, places]


def _totalled(results: pl.DataFrame) -> pl.DataFrame:
    """One row for each date and kind of traveller, and another for those of its results that are awaited."""
    is_awaited = pl.col("positives").is_null().alias("is_awaited")
    totals = results.lazy().group_by("date", "country", *TRAITS, is_awaited).agg(pl.sum("tests", "positives"))
    totals = totals.with_columns(positives=pl.when(~pl.col("is_awaited")).then("positives"))
    return totals.collect(engine="streaming")  # in pieces, which takes far less memory


def _typed(tables: Sequence[pl.DataFrame], splits: Sequence[Split]) -> tuple[pl.DataFrame, list[np.ndarray]]:
    """The types in these tables and, for each table, its rows' places among them."""
    everyone = pl.concat(table.select(*PROFILE, "date") for table in tables)
    everyone = everyone.with_row_index("profile").with_columns(pl.first("profile").over(PROFILE))
    profiles = everyone.group_by("profile").agg(pl.first(*PROFILE), pl.max("date"))
    profiles = with_types(profiles, splits).with_columns(kind=pl.col("type").rank("dense").cast(pl.Int64) - 1)
    # A type takes the list of its newest record.
    types = profiles.sort("kind", "date", *PROFILE).unique("kind", keep="last", maintain_order=True)
    kinds = np.zeros(len(everyone), np.int64)
    kinds[profiles["profile"].to_numpy()] = profiles["kind"].to_numpy()
    ends = np.cumsum([len(table) for table in tables[:-1]])
    return types, np.split(kinds[everyone["profile"].to_numpy()], ends)


def day_after(results: pl.DataFrame) -> date:
    """The day after the newest result; or with no results, today."""
    return date.today() if results.is_empty() else results.select(pl.max("date")).item() + timedelta(1)


def _sums(places: tuple[np.ndarray, ...], shape: tuple[int, ...], counts: pl.Series | None = None) -> np.ndarray:
    sums = np.zeros(shape, np.int64)
    np.add.at(sums, places, 1 if counts is None else counts.to_numpy())
    return sums
