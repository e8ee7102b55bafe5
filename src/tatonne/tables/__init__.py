"""The one reader of users' tables, and the one writer of tables that they open in a spreadsheet."""

from tatonne.tables.columns import Column
from tatonne.tables.names import as_key
from tatonne.tables.reading import located_in, read_table, refuse_rows
from tatonne.tables.writing import write_csv

__all__ = ["Column", "as_key", "located_in", "read_table", "refuse_rows", "write_csv"]
