"""Settles whether 1.050 and 1,050 are about one or about a thousand, by the table's other numbers."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pdedsl.errors import InputError
from pdedsl.tables.headers import Header
from pdedsl.tables.numbers import MARKS, decimal_mark, mark_in_doubt

# Programs write these, and do not group digits. Semicolons and tabs come from spreadsheets, which may.
_WITH_DECIMAL_POINTS = (",", "|", " ")


class Marks:
    """The marks in the columns that are read. A column's own numbers count first, then the other columns'."""

    def __init__(self, header: Header) -> None:
        self._header = header
        self._seen: dict[int, set[str]] = {column: set() for column in header.columns}
        self._decimal: dict[int, set[str]] = {column: set() for column in header.columns}

    def note(self, column: int, cells: Sequence[str], letters: str) -> None:
        """`letters` is the cells joined."""
        for mark in MARKS:
            if mark in letters and mark not in self._decimal[column]:
                self._seen[column].add(mark)
                for shown in map(decimal_mark, (cell for cell in cells if mark in cell)):
                    self._decimal[column].update(shown)
                    if shown == mark:
                        break

    def settle(self, values: np.ndarray) -> None:
        """Corrects (row, column read), where every mark in doubt was taken as a decimal mark."""
        header = self._header
        doubts = {column: self._decimal_marks(column) for column, seen in self._seen.items() if seen}
        doubts = {column: marks for column, marks in doubts.items() if len(marks | self._seen[column]) > 1 or not marks}
        if not doubts:
            return
        places = {column: header.columns.index(column) for column in doubts}
        for row, (line, cells) in enumerate(header.rows()):
            for column, marks in doubts.items():
                if column < len(cells) and (mark := mark_in_doubt(cells[column])) and marks != {mark}:
                    if len(marks) != 1:
                        raise self._ambiguous(line, column, cells[column].strip(), mark, bool(marks))
                    values[row, places[column]] = round(1000 * values[row, places[column]])

    def _decimal_marks(self, column: int) -> set[str]:
        return self._decimal[column] or set().union(*self._decimal.values()) or self._elsewhere

    @cached_property
    def _elsewhere(self) -> set[str]:
        """What the delimiter shows, or the columns that are not read."""
        header = self._header
        if header.sheet.delimiter in _WITH_DECIMAL_POINTS and not any("," in seen for seen in self._seen.values()):
            return {"."}
        others = [column for column in range(len(header.headings)) if column not in self._seen]
        cells = (cells[column] for _, cells in header.rows() for column in others if column < len(cells))
        return set("".join(map(decimal_mark, cells))) if others else set()

    def _ambiguous(self, line: int, column: int, cell: str, mark: str, mixed: bool) -> InputError:
        cause = "the table has both decimal points and commas" if mixed else "no other number shows which"
        whole = cell.replace(mark, "")
        return InputError(
            f"{self._header.sheet.path}:{line}: column {self._header.headings[column]} has {cell!r}, whose "
            f"{MARKS[mark]} may mark decimals or thousands, and {cause}; write {whole} or {cell}0"
        )
