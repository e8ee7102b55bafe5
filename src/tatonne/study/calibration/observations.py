"""The table of observed series: `step`, counted from 1, and a column for each signal to match."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, get_args

import numpy as np
import polars as pl

from tatonne.core.errors import InputError, brief, suggest
from tatonne.tables.cells import DecimalMark
from tatonne.tables.columns import Column, places_in, plain
from tatonne.tables.reading import located_in, preview, read_table, refuse_rows
from tatonne.tables.sources import Source

MOST_STEPS = 100_000
_STEP = Column("step", "count", also=("timestep", "t", "period", "day"))
_LABELS = ("seed", "run", "subset", "simulation", "substep", "case", "index", "unnamed0", "date", "time")
"""Columns that label the rows of a simulator's output, and are no signals."""


class Observations(NamedTuple):
    """The series to match."""

    steps: np.ndarray
    """In order."""
    signals: tuple[str, ...]
    values: np.ndarray
    """By row and signal. NaN is not observed."""
    passed_over: tuple[str, ...] = ()
    """The headers of the other columns."""

    def head(self, rows: int) -> "Observations":
        return self._replace(steps=self.steps[:rows], values=self.values[:rows])

    @property
    def scales(self) -> np.ndarray:
        """Each signal's standard deviation; or its size, if it is constant; or 1, if it is 0 throughout."""
        spread, size = np.nanstd(self.values, axis=0), np.nanmax(abs(self.values), axis=0)
        return np.where(spread > 1e-9 * size, spread, np.where(size > 0, size, 1.0))


def read_observations(
    source: Source, known: Sequence[str], wanted: Mapping[str, str | None], decimal: DecimalMark | None
) -> Observations:
    """Read the `wanted` signals, each from the header given or else from its own; by default, every column of numbers.

    A column of numbers that is none of the `known` signals is an error, since it is most likely a misspelt one.
    """
    for signal in wanted:
        if signal not in known:
            raise InputError(f"unknown signal {brief(signal)}. {suggest(signal, known)}")
    with located_in(source):
        hints = [_STEP, *(Column(wanted.get(signal) or signal) for signal in known)]
        headers = preview(source, hints).columns
        if "step" not in (places := places_in(headers, [_STEP])):
            raise InputError(
                f"no column is headed 'step'. The header has {brief(', '.join(headers))}. Add one, from 1."
            )
        step = Column("step", "count", header=headers.pop(places["step"]))
        chosen = {signal: _among(header or signal, headers) for signal, header in wanted.items()}
        if missing := [wanted[signal] or signal for signal, header in chosen.items() if header is None]:
            raise InputError(f"no column is headed {brief(missing[0])}. {suggest(missing[0], headers)}")
        chosen = chosen or _by_name(source, step, headers, known)
    columns = [Column(signal, header=header, blanks=True) for signal, header in chosen.items()]
    table = read_table(source, [step, *(_apart(column) for column in columns)], decimal=decimal)
    with located_in(source):
        why = "steps are counted from 1. Remove the row if it is the initial state, and otherwise add 1 to every step"
        refuse_rows(table, pl.col("step") < 1, why, "step")
        refuse_rows(table, pl.col("step") > MOST_STEPS, f"the limit is {MOST_STEPS:,} steps", "step")
        refuse_rows(table, ~pl.col("step").is_first_distinct(), "this step came before. Keep one run's rows", "step")
        table = table.sort("step").drop("row")
        for signal, column in zip(chosen, table.drop("step"), strict=True):
            if not column.count():
                raise InputError(f"the column {chosen[signal]!r} is empty. Fill it in or remove it.")
        table = table.filter(pl.any_horizontal(pl.exclude("step").is_not_null()))
    values = table.drop("step").cast(pl.Float64).to_numpy()
    others = tuple(header for header in headers if header not in chosen.values())
    return Observations(table["step"].to_numpy(), tuple(chosen), values, others)


def _apart(column: Column) -> Column:
    """The reader keeps the name `row` for itself."""
    return Column("row ", header=column.header, blanks=True) if column.name == "row" else column


def _among(name: str, names: Sequence[str]) -> str | None:
    """An exact match comes first, since a model may have both `S` and `s`."""
    return name if name in names else next((other for other in names if plain(other) == plain(name)), None)


def _by_name(source: Source, step: Column, headers: Sequence[str], known: Sequence[str]) -> dict[str, str | None]:
    chosen: dict[str, str | None] = {}
    for header in headers:
        if (signal := _among(header, known)) in chosen:
            raise InputError(f"two columns could be {signal!r}. Remove or rename one.")
        if signal is not None:
            chosen[signal] = header
        elif plain(header) not in _LABELS and _holds_numbers(source, step, header):
            raise InputError(
                f"the column {brief(header)} is not a signal of this scenario. {suggest(header, known)} "
                "Rename it, or choose the columns with --signal NAME or --signal NAME=HEADER."
            )
    if not chosen:
        raise InputError(f"no column is a signal of this scenario. {suggest('', known)}")
    return chosen


def _holds_numbers(source: Source, step: Column, header: str) -> bool:
    columns = [Column("step", "text", header=step.header, blanks=True), Column("other", header=header, blanks=True)]
    for decimal in get_args(DecimalMark):
        with suppress(InputError):
            return read_table(source, columns, decimal=decimal)["other"].count() > 0
    return False
