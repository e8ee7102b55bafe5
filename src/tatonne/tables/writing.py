"""CSV that is safe to open in a spreadsheet."""

from pathlib import Path

import polars as pl

from tatonne.core.files import write_text


def as_csv(table: pl.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return table.with_columns(pl.col(pl.String).str.replace(r"^(\s*[=+\-@＝＋－＠]|[\t\r])", "'$1")).write_csv()


def write_csv(table: pl.DataFrame, path: Path, *, overwrite: bool = False) -> None:
    """Save a table as `as_csv` writes it."""
    write_text(path, as_csv(table), overwrite=overwrite)
