"""Named columns of numbers, read from tables as people and programs save them, and written as CSV."""

from pdedsl.tables.headings import Names
from pdedsl.tables.reading import Table, read_columns, read_table
from pdedsl.tables.writing import write_columns

__all__ = ["Names", "Table", "read_columns", "read_table", "write_columns"]
