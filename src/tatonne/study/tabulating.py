"""A study's one table, with a row for each setting."""

import json
from collections.abc import Collection, Sequence

import polars as pl

from tatonne.study.ranges import Setting
from tatonne.study.rows import Row

CHECK = "check: "
"""What the heading of each check's column begins with."""
_OWN_COLUMNS = ("setting", "error", "passes", "all")


def column_of(metric: str, paths: Collection[str]) -> str:
    """A metric's column in a study's table. It gets a prefix if the table has another column of that name."""
    return f"metric: {metric}" if metric in (*_OWN_COLUMNS, *paths) else metric


def table_of(settings: Sequence[Setting], rows: Sequence[Row]) -> pl.DataFrame:
    """A row for each setting: its values, each check's verdict, each metric with its interval, and any error."""
    records = []
    for number, (setting, row) in enumerate(zip(settings, rows, strict=True)):
        record: dict[str, object] = {"setting": number}
        record |= {path: _as_cell(value) for path, value in setting.items()}
        record |= {CHECK + name: check.verdict for name, check in row.checks.items()}
        for name, found in row.metrics.items():
            column = column_of(name, setting)
            record |= {column: found.value, f"{column}.low": found.low, f"{column}.high": found.high}
        records.append(record | {"error": row.error})
    return pl.DataFrame(records, infer_schema_length=None, schema_overrides={"error": pl.String}, strict=False)


def _as_cell(value: object) -> object:
    return value if isinstance(value, str | int | float) else json.dumps(value, default=str)
