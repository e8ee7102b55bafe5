"""CSV that is safe to open in a spreadsheet."""

from pathlib import Path

import polars as pl

from tatonne.core.files import write_text


def write_csv(table: pl.DataFrame, path: Path, *, overwrite: bool = False) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    inert = table.with_columns(pl.col(pl.String).str.replace(r"^(\s*[=+\-@＝＋－＠]|[\t\r])", "'$1"))
    write_text(path, inert.write_csv(), overwrite=overwrite)
