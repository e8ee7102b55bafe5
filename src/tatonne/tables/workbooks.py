"""Spreadsheet workbooks, which become delimited text so that every rule for text holds for them too."""

from collections.abc import Sequence
from pathlib import Path
from zipfile import ZipFile, is_zipfile

import polars as pl

from tatonne.core.errors import InputError
from tatonne.tables.columns import Column, places_in
from tatonne.tables.headers import HEADER_WITHIN

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_MOST_UNPACKED_BYTES = 1_000_000_000


def sheet_as_text(path: Path, columns: Sequence[Column]) -> str:
    """The sheet whose header has most of the wanted names. Two sheets with that header are an error."""
    import fastexcel  # Only workbooks need it.

    if is_zipfile(path):
        with ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MOST_UNPACKED_BYTES:
                raise InputError(f"the workbook is over the limit of {_MOST_UNPACKED_BYTES:,} bytes unpacked.")
    try:
        sheets = pl.read_excel(
            path.read_bytes(),
            sheet_id=0,
            has_header=False,
            read_options={"dtypes": "string", "skip_rows": 0},
            drop_empty_rows=False,
            raise_if_empty=False,
        )
    except fastexcel.FastExcelError as error:
        raise InputError("cannot read it as a workbook. Open it, and save it again with no password.") from error

    def header_of(sheet: pl.DataFrame) -> list[str]:
        rows = ([cell or "" for cell in row] for row in sheet.head(HEADER_WITHIN).rows())
        return max(rows, key=lambda row: len(places_in(row, columns)), default=[])

    headers = {name: header_of(sheet) for name, sheet in sheets.items()}
    best = max(headers, key=lambda name: (len(places_in(headers[name], columns)), len(sheets[name])))
    alike = [name for name, header in headers.items() if header == headers[best]]
    if len(alike) > 1 and sheets[best].height:
        raise InputError(f"sheets {alike[0]!r} and {alike[1]!r} have the same header. Put the rows on one sheet.")
    return sheets[best].write_csv(include_header=False, separator="\t")
