"""Rows of sales as arrays."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tatonne.pricing.estimation.fitting.regression import Counts
from tatonne.pricing.estimation.sales.reading import Sales
from tatonne.pricing.estimation.sales.rows import stretches

_TIME_CLUSTERS = 20
"""Few enough for each to outlast a shock, and enough to estimate a variance."""
_FEWEST_CLUSTERS = 10
"""The fewest series to cluster by. An error clustered on fewer is itself too noisy."""
_RARE_SHARE = 0.005
"""The share of the rows that is left out at each end of the prices. A table of under 200 rows loses none."""
_PER_ROW = (
    "units",
    "price",
    "seconds",
    "time",
    "clock",
    "series",
    "product",
    "store",
    "guessed",
    "price_variance",
    "known",
)


@dataclass(frozen=True)
class Sample:
    """One product's rows, or a catalogue's, sorted by series and time. Each series has sold something."""

    units: np.ndarray
    price: np.ndarray
    seconds: np.ndarray
    time: np.ndarray
    clock: np.ndarray
    series: np.ndarray
    product: np.ndarray
    store: np.ndarray
    guessed: np.ndarray
    price_variance: np.ndarray
    known: np.ndarray
    """The part of log sales that is explained already: by visitors, and by the rest of the catalogue."""
    is_dated: bool
    controls: dict[str, np.ndarray]
    """By header, each shaped (columns, rows)."""
    instruments: dict[str, np.ndarray]
    promotions: list[str]
    """The headers of those controls that mark a promotion."""
    rivals: dict[int, np.ndarray] = field(default_factory=dict)
    """Other products' log prices at the same time and store."""
    with_calendar: bool = True
    """Whether trend, cycles and period effects may be controlled for."""
    in_panel: bool = False
    """Whether `known` holds period effects and the controls."""

    @classmethod
    def of(cls, sales: Sales) -> "Sample":
        # Visitors take the place of time as the measure of how much could have sold.
        known = (pl.col("visitors") / pl.col("seconds")).log() if "visitors" in sales.roles else pl.lit(0.0)
        rows = sales.rows.filter(pl.col("units").sum().over("series") > 0).with_columns(known=known)
        controls, instruments = (
            {header: _as_columns(rows[name]) for header, name in sales.columns(*roles).items()}
            for roles in (("promotion", "control"), ("instrument",))
        )
        arrays: dict[str, Any] = {name: rows[name].to_numpy() for name in _PER_ROW}
        promotions = sales.roles.headers("promotion")
        return cls(**arrays, is_dated=sales.is_dated, controls=controls, instruments=instruments, promotions=promotions)

    def __len__(self) -> int:
        return len(self.units)

    def __getitem__(self, rows: slice | np.ndarray) -> "Sample":
        return replace(
            self,
            **{name: getattr(self, name)[rows] for name in _PER_ROW},
            controls={header: columns[:, rows] for header, columns in self.controls.items()},
            instruments={header: columns[:, rows] for header, columns in self.instruments.items()},
            rivals={product: prices[rows] for product, prices in self.rivals.items()},
        )

    def thinned(self, most: int) -> "Sample":
        """About `most` rows at most, in stretches of time."""
        if len(self) <= most:
            return self
        edges = stretches(self.time, most / len(self))
        is_inside = np.searchsorted(edges, self.time, "right") % 2 == 1  # past a beginning, and not past its end
        return self._only(is_inside)

    def without_rare_prices(self) -> "Sample":
        """Without the few most extreme prices of a long table. A flexible curve would bend to fit each one's noise."""
        rare = int(_RARE_SHARE * len(self))
        low, high = np.partition(self.price, [rare, -1 - rare])[[rare, -1 - rare]]
        is_usual = (low <= self.price) & (self.price <= high)
        return self if is_usual.all() else self._only(is_usual)

    def _only(self, is_kept: np.ndarray) -> "Sample":
        return self[is_kept & (self.counts.totals(self.units * is_kept) > 0)]

    @cached_property
    def log_price(self) -> np.ndarray:
        return np.log(self.price)

    @cached_property
    def counts(self) -> Counts:
        starts = np.flatnonzero(np.diff(self.series, prepend=-1))
        offset = np.log(self.seconds) + self.known
        return Counts(self.units, offset - offset.mean(), starts)

    @cached_property
    def moment(self) -> np.ndarray:
        """Each row's place among the distinct times."""
        if len(self.counts.starts) == 1:
            return np.cumsum(np.diff(self.time, prepend=self.time[0]) > 0)
        return np.unique(self.time, return_inverse=True)[1]

    @cached_property
    def moments(self) -> int:
        return int(self.moment.max()) + 1

    @cached_property
    def period(self) -> float:
        """A row's usual length, in seconds."""
        return float(np.median(self.seconds))

    @cached_property
    def clusterings(self) -> list[np.ndarray]:
        """Stretches of time, since shocks last and strike all stores at once; and series, where there are enough."""
        ways = [self.moment * min(self.moments, _TIME_CLUSTERS) // self.moments]
        if len(self.counts.starts) >= _FEWEST_CLUSTERS:
            ways.append(np.cumsum(np.diff(self.series, prepend=self.series[0]) != 0))
        return ways

    @cached_property
    def are_counts(self) -> bool:
        """Whether sales are whole numbers, and not weights or volumes."""
        return bool((self.units == np.rint(self.units)).all())


def _as_columns(control: pl.Series) -> np.ndarray:
    """Numbers, standardised; or an indicator of each category but the commonest."""
    if control.dtype.is_float():
        values = control.to_numpy()
        return ((values - values.mean()) / (values.std() or 1.0))[None] if len(values) else values[None]
    _, codes, sizes = np.unique(control.cast(pl.String).to_numpy(), return_inverse=True, return_counts=True)
    return (np.argsort(-sizes, kind="stable")[1:, None] == codes).astype(float)
