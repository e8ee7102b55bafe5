"""Traffic that really happened, replayed from a user's own table."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from pydantic import model_validator

from tatonne.core.contracts import Key
from tatonne.core.errors import InputError, located
from tatonne.core.params import LEAF, Numbers
from tatonne.core.spec import DataPath, Positive
from tatonne.pricing.market.schedules import Schedule, Span
from tatonne.tables import Column, read_table, refuse_rows
from tatonne.tables.cells import DateOrder, DecimalMark

_COUNTS = ("queries", "requests", "sales", "orders", "quantity", "units", "visits", "views", "traffic", "value", "y")
_TIMES = ("timestamp", "datetime", "date", "day", "hour", "ds")
_MOST_STEPS = 10**7
_GAP = 1.5
"""Rows further apart than this many times the usual have missing ones between them."""


class Listed(Schedule):
    """One of `levels` for each step, starting again when they run out."""

    levels: Numbers
    """The level at each step, in order."""
    random_start: Annotated[bool, LEAF] = False
    """Whether each seed starts at a step of its own."""

    @model_validator(mode="after")
    def _is_a_list(self) -> Self:
        if self.levels.ndim != 1 or not 0 < len(self.levels) <= _MOST_STEPS or self.levels.min() < 0:
            raise InputError(f"levels should be a list of 1 to {_MOST_STEPS:,} numbers, each from 0 up")
        return self

    def at(self, key: Key, step: Int[Array, ""]) -> Float[Array, ""]:
        first = self.random_start * jax.random.randint(key, (), 0, len(self.levels))
        return jnp.asarray(self.levels)[(first + step) % len(self.levels)]

    def span(self) -> Span:
        return self.levels.min(), self.levels.max()


class Table(Schedule):
    """Traffic from a table of counts, resampled to the market's steps, and starting again when it runs out.

    In a scenario, write `traffic = { kind = "table", path = "requests.csv", mean = 2.5 }`.
    """

    path: DataPath
    """A table with a count in each row, and a time unless `seconds` is given; or a `.txt` file of one count a line."""
    column: str | None = None
    """The counts' header, if it is not a usual one."""
    seconds: Positive | None = None
    """What each row covers. By default, the time until the next row; with no times, one step."""
    mean: Positive | None = None
    """Scales the traffic to this many queries a second on average."""
    random_start: bool = False
    """Whether each seed starts at a step of its own."""
    dates: DateOrder | None = None
    """How to read 01/02/2024, where the table does not show it."""
    decimal: DecimalMark | None = None
    """The decimal mark, where the table does not show it."""

    @cached_property
    def _rows(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The counts, and their times if the table has any."""
        if self.path.suffix.lower() == ".txt" and self.column is None:
            with located(self.path):
                return _bare_counts(self.path), None
        count = Column(self.column or "count", also=() if self.column else _COUNTS, blanks=True)
        time = Column("time", "seconds", also=_TIMES, required=False)
        try:  # as whole numbers, 1.250 can only be over a thousand
            table = read_table(self.path, [replace(count, type="count"), time], dates=self.dates, decimal=self.decimal)
        except InputError:
            table = read_table(self.path, [count, time], dates=self.dates, decimal=self.decimal)
        with located(self.path):
            refuse_rows(table, table[count.name] < 0, "a count cannot be negative", count.name)
            if not table[count.name].sum():
                raise InputError("it has no traffic at all.")
        if "time" not in table.columns or table["time"].n_unique() < 2:
            return table[count.name].interpolate().drop_nulls().to_numpy().astype(float), None
        # Several rows with one time, such as one for each server, are one window.
        table = table.drop_nulls(count.name).group_by("time").sum().sort("time")
        return table[count.name].to_numpy().astype(float), table["time"].to_numpy().astype(float)

    def on_steps(self, seconds: float) -> Schedule:
        counts, times = self._rows
        if times is None:
            times = np.arange(len(counts)) * (self.seconds or seconds)
        usual = self.seconds or (np.median(np.diff(times)) if len(times) > 1 else seconds)
        apart = np.append(np.diff(times), usual)
        # A row before a gap covers only the usual time, and the gap is taken to have gone on at its rate.
        rates = counts / np.where(apart > _GAP * usual, usual, apart)
        edges, so_far = np.append(0, np.cumsum(apart)), np.append(0, np.cumsum(rates * apart))
        steps = max(int(edges[-1] / seconds + 1e-9), 1)
        if steps > _MOST_STEPS:
            raise InputError(f"{self.path} covers {steps:,} steps; the limit is {_MOST_STEPS:,}. Use longer steps.")
        levels = np.diff(np.interp(np.arange(steps + 1) * seconds, edges, so_far)) / min(seconds, edges[-1])
        return Listed(levels=levels * (self.mean / levels.mean() if self.mean else 1), random_start=self.random_start)

    def at(self, key: Key, step: Int[Array, ""]) -> Float[Array, ""]:
        raise InputError("a table has no level until the length of a step is known. Call `on_steps` first.")

    def span(self) -> Span:
        raise InputError("a table gives counts, so it can only be the traffic")


def _bare_counts(path: Path) -> np.ndarray:
    try:
        counts = np.loadtxt(path, ndmin=1, encoding="utf-8-sig")
    except ValueError as error:
        raise InputError(f"it should hold one count a line ({error}). For a table, give its column.") from error
    if counts.ndim != 1 or not (np.isfinite(counts).all() and (counts >= 0).all() and counts.any()):
        raise InputError("it should hold one count a line, each from 0 up, and not all 0.")
    return counts
