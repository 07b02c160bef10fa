"""Reads the numbers below a header."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pdedsl.errors import InputError
from pdedsl.tables.headers import Header, find_header
from pdedsl.tables.headings import Names
from pdedsl.tables.marks import Marks
from pdedsl.tables.numbers import has_no_value, numbers
from pdedsl.tables.sheets import readings
from pdedsl.tables.widths import even_cells


class Table(NamedTuple):
    required: np.ndarray  # (row, name); a line with a column for each time gives a row for each
    optional: dict[str, np.ndarray]  # the columns that are there, with NaN for a cell that has no value
    lines: np.ndarray  # of each row in the file
    ignored: list[str]  # the headings of the other columns


def read_columns(path: Path, names: Sequence[str], unused: Sequence[str] = ()) -> np.ndarray:
    """(row, name)"""
    try:
        return read_table(path.read_bytes(), str(path), Names(names, unused=unused)).required
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def read_table(content: bytes, path: str, names: Names, most_rows: float = math.inf) -> Table:
    header = find_header(readings(content, path), path, names)
    lines, values = _values(header, names, most_rows)
    columns = dict(zip(header.columns, values.T, strict=True))

    def of(name: str) -> np.ndarray:
        parts = np.empty((len(lines), len(header.blocks)))
        for part, block in zip(parts.T, header.blocks, strict=True):
            part[:] = columns[block.columns[name]] if name in block.columns else block.fixed.get(name, math.nan)
        return parts.ravel()

    optional = {name: of(name) for name in names.optional if any(name in block.columns for block in header.blocks)}
    ignored = [heading for column, heading in enumerate(header.headings) if column not in columns]
    return Table(np.column_stack([*map(of, names.required)]), optional, np.repeat(lines, len(header.blocks)), ignored)


def _values(header: Header, names: Names, most_rows: float) -> tuple[np.ndarray, np.ndarray]:
    """The line of each row, and (row, column read)."""
    path, columns, width, marks = header.sheet.path, header.columns, len(header.headings), Marks(header)
    needed = {column for block in header.blocks for name, column in block.columns.items() if name in names.required}
    all_lines: list[int] = []
    pieces = []
    for lines, cells in even_cells(header):
        all_lines += lines
        if len(all_lines) * len(header.blocks) > most_rows:
            line, each = (
                all_lines[int(most_rows) // len(header.blocks)],
                ", one for each time," * bool(header.blocks[1:]),
            )
            raise InputError(f"{path}:{line}: more than {most_rows:,} rows{each} are past the limit")
        pieces.append(piece := np.empty((len(lines), len(columns))))
        for values, column in zip(piece.T, columns, strict=True):
            letters = "".join(texts := cells[column::width])
            values[:] = numbers(texts, letters)
            marks.note(column, texts, letters)
        for row, index in np.argwhere(~np.isfinite(piece)).tolist():
            cell, heading = cells[row * width + columns[index]], header.headings[columns[index]]
            if columns[index] in needed or not has_no_value(cell):
                raise InputError(f"{path}:{lines[row]}: column {heading} has {cell!r:.60} where a number should be")
    marks.settle(table := np.concatenate(pieces))
    return np.array(all_lines, int), table
