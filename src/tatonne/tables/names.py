"""Names that must agree between tables, and tables that are found by name, whatever their letter case."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from tatonne.core.errors import InputError, suggest
from tatonne.core.files import files_in
from tatonne.tables.reading import refuse_rows

_SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".parquet")


def as_key(column: str) -> pl.Expr:
    """One spelling for a name, whatever its letter case, spacing, Unicode form or closing full stop."""
    return (
        pl.col(column).str.normalize("NFKC").str.to_uppercase().str.replace_all(" {2,}", " ").str.strip_chars_end(".")
    )


def with_places(table: pl.DataFrame, column: str, names: Sequence[str], cause: str, remedy: str) -> pl.DataFrame:
    """The table with each row's `place` among `names`. One that is not among them is an error."""
    keys = pl.DataFrame({column: names}).select(as_key(column)).to_series()
    table = table.with_columns(place=as_key(column).replace_strict(keys, range(len(keys)), default=None))
    if len(unknown := table.filter(pl.col("place").is_null(), pl.col(column).is_not_null())):
        refuse_rows(unknown, pl.lit(True), f"{cause}. {suggest(unknown[column][0], names)} {remedy}", column)
    return table


def find_table(folder: Path, *stems: str, suffixes: Sequence[str] = _SUFFIXES) -> Path | None:
    """The folder's one table that has any of these names, or None. Two of them are an error."""
    names = [stem + suffix for stem in stems for suffix in suffixes]
    found = [path for path in files_in(folder) if path.name.lower() in names]
    if len(found) > 1:
        raise InputError(f"{folder} holds both {found[0].name} and {found[1].name}. Remove one.")
    return found[0] if found else None


def require_table(folder: Path, *stems: str, suffixes: Sequence[str] = _SUFFIXES) -> Path:
    """The table that `find_table` finds, or an error that says which file to add."""
    name = stems[0] + suffixes[0]
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the one that holds {name}.")
    if (path := find_table(folder, *stems, suffixes=suffixes)) is None:
        raise InputError(f"{folder} has no {name}. Add it, or save the table that you have under that name.")
    return path
