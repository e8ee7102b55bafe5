"""The one reader of users' tables, and the one writer of tables that they open in a spreadsheet."""

from tatonne.tables.reading import Column, read_table, refuse_rows
from tatonne.tables.writing import write_csv

__all__ = ["Column", "read_table", "refuse_rows", "write_csv"]
