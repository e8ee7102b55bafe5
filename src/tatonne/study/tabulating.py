"""A study's one table, and its picture of where each property holds."""

import json
from collections.abc import Collection, Sequence
from typing import Any

import polars as pl

from tatonne.core.panels import HeatMap, Lines, Metric, Panel, Table
from tatonne.study.evaluating import Row
from tatonne.study.ranges import Axes, Range, Setting

_SCORES = {"pass": 1.0, "inconclusive": 0.5, "fail": 0.0}
_BINS = 12
_OWN_COLUMNS = ("setting", "error", "passes", "all")


def column_of(metric: str, paths: Collection[str]) -> str:
    """A metric's column in a study's table. It gets a prefix if the table has another column of that name."""
    return f"metric: {metric}" if metric in (*_OWN_COLUMNS, *paths) else metric


def table_of(settings: Sequence[Setting], rows: Sequence[Row]) -> pl.DataFrame:
    """A row for each setting: its values, each check's verdict, each metric with its interval, and any error."""
    records = []
    for number, (setting, row) in enumerate(zip(settings, rows, strict=True)):
        record: dict[str, Any] = {"setting": number}
        record |= {k: v if isinstance(v, str | int | float) else json.dumps(v, default=str) for k, v in setting.items()}
        record |= {f"check: {name}": found[0] for name, found in row.get("checks", {}).items()}
        for name, (value, low, high) in row.get("metrics", {}).items():
            column = column_of(name, setting)
            record |= {column: value, f"{column}.low": low, f"{column}.high": high}
        records.append(record | {"error": row["error"]})
    return pl.DataFrame(records, infer_schema_length=None, schema_overrides={"error": pl.String}, strict=False)


def meanings_of(rows: Sequence[Row]) -> dict[str, Metric]:
    """Enough for the axes of the maps."""
    units: dict[str, str] = next((row["units"] for row in rows if "units" in row), {})
    return {name: Metric(meaning="", unit=unit) for name, unit in units.items()}


def maps(table: pl.DataFrame, axes: Axes, metrics: Sequence[str]) -> tuple[list[Panel], pl.DataFrame]:
    """A heat map for each check and metric over the first two fields, averaged over any others."""
    x, *others = axes
    checks = [name for name in table.columns if name.startswith("check: ")]
    metrics = [name for name in dict.fromkeys(column_of(metric, axes) for metric in metrics) if name in table.columns]
    scores = (pl.col(name).replace_strict(_SCORES, default=None) for name in checks)
    cells = table.with_columns(*scores, all=pl.lit("all")).select(*list(axes)[:2], "all", *checks, *metrics)
    scattered = [path for path in list(axes)[:2] if cells[path].dtype.is_numeric() and cells[path].n_unique() > 40]
    for path in scattered:  # as random draws are
        part = (pl.col(path).rank("ordinal") - 1) * _BINS // pl.len()
        cells = cells.with_columns(pl.col(path).median().over(part))
    logs = {path: isinstance(axis, Range) and axis.log for path, axis in axes.items()}
    place: dict[str, Any] = {"table": "cells", "x": x, "x_label": x, "log_x": logs[x]}
    grid = place | (
        {"y": others[0], "y_label": others[0], "log_y": logs[others[0]]} if others else {"y": "all", "y_label": ""}
    )
    note = (
        "A mean of several settings is a number, from 0 if all fail to 1 if all pass."
        if others[1:] or scattered
        else ""
    )
    panels: list[Panel] = [
        HeatMap(title=name[7:], note=note, z=name, z_label="verdict", verdicts=True, **grid) for name in checks
    ]
    for name in metrics:
        line = Lines(title=name, y={name: name}, y_label=name, **place)
        panels.append(HeatMap(title=name, z=name, z_label=name, **grid) if others else line)
    if table["error"].count():
        panels.insert(0, Table(title="Settings that failed", table="failures", wide=True))
    return panels, cells
