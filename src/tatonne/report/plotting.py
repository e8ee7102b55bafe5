"""What every kind of chart shares: Plotly's settings as plain dicts, and tables' columns as their values."""

from collections.abc import Iterator
from typing import Any, NotRequired, TypedDict

import polars as pl

from tatonne.core.panels import Animation, Bars, HeatMap, Lines
from tatonne.report.axes import PERCENT

Settings = dict[str, Any]
"""One of Plotly's tables of settings, such as a trace or a layout."""
_FIGURES = 5


class Chart(TypedDict):
    """A drawn panel. The page's script fits it to its width, escapes its text and hands it to Plotly."""

    traces: list[Settings]
    layout: Settings
    times: NotRequired[list[object]]
    """Of an animation's frames."""
    moving: NotRequired[list[int]]
    """The traces that its frames change."""
    frames: NotRequired[list[list[Settings]]]
    """For each frame, the x and y of each moving trace."""


def rounded(column: pl.Series) -> pl.Series:
    """A column to as many figures as a chart can show, which keeps a page small."""
    if column.dtype.is_float():
        return column.cast(pl.Float64).fill_nan(None).round_sig_figs(_FIGURES)
    return column if column.dtype.is_numeric() else column.cast(pl.String)


def values_of(column: pl.Series) -> list[object]:
    """A column as a trace's values."""
    return rounded(column).to_list()


def axes_of(panel: Lines | Bars | HeatMap | Animation) -> Settings:
    """A layout that has a panel's two axes."""
    x: Settings = {"title": {"text": panel.x_label}} | ({"type": "log"} if panel.log_x else {})
    y: Settings = {"title": {"text": panel.y_label}} | ({"type": "log"} if panel.log_y else {})
    if panel.percent and not isinstance(panel, HeatMap):
        y["tickformat"] = PERCENT
    return {"xaxis": x, "yaxis": y}


def parts_of(table: pl.DataFrame, by: str | None) -> Iterator[tuple[str, pl.DataFrame]]:
    """The rows for each value of a column, with that value in words; or all of them, with no name."""
    if by is None:
        yield "", table
        return
    for (value,), rows in table.partition_by(by, as_dict=True).items():
        answer = "yes" if value else "no"
        yield f"{by}: {answer}" if isinstance(value, bool) else str(value), rows
