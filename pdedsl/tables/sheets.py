"""A file as rows of cells: a text under each delimiter that it may have, or each sheet of a workbook."""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, compress, islice
from operator import itemgetter
from typing import Any

from pdedsl.errors import InputError
from pdedsl.support.decoding import decoded
from pdedsl.tables.numbers import Exact, is_number

Row = tuple[int, list[str]]  # with the line on which it starts
Batch = tuple[Sequence[int], list[list[str]]]  # those lines, and the rows

_DELIMITERS = ",;\t| "
_LINES_AT_ONCE = 256
_ZIP = b"PK\3\4"
# A spreadsheet's #N/A or #DIV/0! is a bad value, and skipping it as a comment would shift every later row.
_COMMENT = re.compile(r"\s*(%|```|#(?![A-Z][A-Z/0]+[!?]?$))")
_EMPTY_OR_RULE = re.compile(r"\s*|[\s:+|]*(---|===)[-=\s:+|]*")
_SIGNS = ("#", "%", "`", "---", "=")  # of a comment or a rule


@dataclass(frozen=True)
class Text:
    path: str
    lines: Sequence[str]
    delimiter: str

    def head(self, count: int) -> Iterator[Row]:
        """Each line by itself, so that a quote in a title opens nothing."""
        for line, text in enumerate(self.lines[:count], 1):
            with suppress(csv.Error):  # too long for one cell, so this is not its delimiter
                yield line, next(self._reader([text]))

    def batches(self, after: int) -> Iterator[Batch]:
        """The rows below a line that are not blank."""
        while texts := self.lines[after : after + _LINES_AT_ONCE]:
            end = after + len(texts)
            with suppress(csv.Error):
                *rows, _ = self._reader([*texts, ""])  # an open quote would take the extra line
                if len(rows) == len(texts):
                    yield _without_blanks(range(after + 1, end + 1), rows, "".join(texts))
                    after = end
            while after < end:
                cells, length = self._row_at(after)
                yield _without_blanks([after + 1], [cells], self.lines[after])
                after += length

    def _row_at(self, index: int) -> tuple[list[str], int]:
        """And the number of lines that its quotes span."""
        text = self.lines[index]
        below = ("\n" + self.lines[each] for each in range(index + 1, len(self.lines)))
        reader = self._reader([text] if _COMMENT.match(text) else chain([text], below))
        with suppress(csv.Error):
            if not self._hides_rows(cells := next(reader)):
                return cells, reader.line_num
        fault = "a quote opens a cell that runs over the rows below" if '"' in text else "a cell is too long"
        raise InputError(f"{self.path}:{index + 1}: {fault}")

    def _reader(self, lines: Iterable[str]) -> Any:
        if self.delimiter == " ":
            lines = (line.replace("\t", " ").replace("\xa0", " ").strip(" ") for line in lines)
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)

    def _hides_rows(self, cells: Sequence[str]) -> bool:
        """A note may have several lines, but not lines of numbers."""
        enough = 2 if sum(map(is_number, cells)) > 1 else 1
        lines = (line for cell in cells if "\n" in cell for line in cell.split("\n") if self.delimiter in line)
        return any(sum(is_number(cell.strip('"')) for cell in line.split(self.delimiter)) >= enough for line in lines)


@dataclass(frozen=True)
class Worksheet:
    path: str
    title: str
    cells: Sequence[Sequence[object]]
    delimiter = ""

    def head(self, count: int) -> Iterator[Row]:
        return enumerate(map(_as_cells, self.cells[:count]), 1)

    def batches(self, after: int) -> Iterator[Batch]:
        for line, cells in enumerate(map(_as_cells, islice(self.cells, after, None)), after + 1):
            if not is_blank(cells):
                yield [line], [cells]


Sheet = Text | Worksheet


def readings(content: bytes, path: str) -> list[list[Sheet]]:
    """For each page of the file, the ways to cut it into cells. Names say little: instruments save text as `.xls`."""
    if content.startswith(_ZIP):
        return [[sheet] for sheet in _worksheets(content, path)]
    lines = io.IncrementalNewlineDecoder(None, translate=True).decode(decoded(content), final=True).split("\n")
    return [[Text(path, lines, delimiter) for delimiter in _DELIMITERS]]


def is_blank(cells: Sequence[str]) -> bool:
    return not cells or bool(_COMMENT.match(cells[0]) or _EMPTY_OR_RULE.fullmatch("".join(cells)))


def _without_blanks(lines: Sequence[int], rows: list[list[str]], letters: str) -> Batch:
    """Their `letters` show of most rows at once that none is blank."""
    if all(rows) and all(map(str.strip, map(itemgetter(0), rows))) and not any(sign in letters for sign in _SIGNS):
        return lines, rows
    kept = [not is_blank(cells) for cells in rows]
    return list(compress(lines, kept)), list(compress(rows, kept))


def _worksheets(content: bytes, path: str) -> list[Worksheet]:
    import openpyxl  # slow to import

    sheets = []
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions that it leaves out
            for sheet in openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets:
                if sheet.sheet_state == "visible":
                    sheet.reset_dimensions()  # some programs state too few rows
                    sheets.append(Worksheet(path, sheet.title, list(sheet.values)))
    except Exception as error:  # it has no error of its own for a damaged file
        raise InputError(f"{path} cannot be read as a workbook ({error}); save it as .xlsx or CSV") from error
    return sheets


def _as_cells(values: Sequence[object]) -> list[str]:
    return ["" if value is None else Exact(value) if isinstance(value, float) else str(value) for value in values]
