"""Finds a table's header among titles, comments and units."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from operator import itemgetter

from pdedsl.errors import InputError
from pdedsl.tables.headings import Block, Lacking, Names, blocks_of, spellings
from pdedsl.tables.numbers import has_no_value, is_number, number
from pdedsl.tables.sheets import Row, Sheet, Text, Worksheet, is_blank

_MOST_LINES_ABOVE_HEADER = 100
_UNIT = re.compile(r"[(\[].*[)\]]|(1/)?([^\W\d]|[%°\ufffd])((?![\s=.,]\d).)*")


@dataclass(frozen=True)
class Header:
    sheet: Sheet
    line: int
    headings: list[str]  # one for each cell of a row
    blocks: list[Block]
    end: int  # its last line, which may be one of units

    @property
    def columns(self) -> list[int]:
        return sorted({column for block in self.blocks for column in block.columns.values()})

    @property
    def named(self) -> int:
        """How many columns there are, up to the last with a heading."""
        return max(column for column, heading in enumerate(self.headings) if heading) + 1

    def fits(self, cells: Sequence[str]) -> bool:
        return len(cells) >= self.named and not "".join(cells[len(self.headings) :]).strip()

    def rows(self) -> Iterator[Row]:
        return (row for lines, rows in self.sheet.batches(self.end) for row in zip(lines, rows, strict=True))


def find_header(pages: Sequence[Sequence[Sheet]], path: str, names: Names) -> Header:
    search = _Search(path, names)
    headers = [header for sheets in pages if (header := search.best(sheets))]
    headers = [header for header in headers if any(header.rows())] or headers[:1]
    if len(headers) > 1:
        titles = " and ".join(repr(each.sheet.title) for each in headers if isinstance(each.sheet, Worksheet))
        raise InputError(f"{path} has such a table on each of the sheets {titles}; hide all but one, or split the file")
    if not headers:
        raise search.failure()
    return headers[0]


class _Search:
    def __init__(self, path: str, names: Names) -> None:
        self._path, self._names = path, names
        # Why the lines that came nearest were no header.
        self._missing, self._lacks_optional, self._fault = names.required, "", ""
        self._is_binary = False

    def best(self, sheets: Sequence[Sheet]) -> Header | None:
        """A title may mention the names too. The header is as wide as the first row of numbers, and nearest to it."""
        ranked: list[tuple[tuple[bool, bool, int], Header]] = []
        first_row = _MOST_LINES_ABOVE_HEADER + 1
        heads = [(line, cells, sheet) for sheet in sheets for line, cells in sheet.head(_MOST_LINES_ABOVE_HEADER)]
        for line, cells, sheet in sorted(heads, key=itemgetter(0)):
            if line >= first_row:
                break
            self._is_binary |= any("\0" in cell for cell in cells)
            if (header := self._named(sheet, line, cells)) and (header := self._above_numbers(header)):
                fits, is_comment = False, is_blank(cells)
                if first := next(header.rows(), None):
                    first_row, fits = min(first_row, first[0]), header.fits(first[1])
                if not is_comment:  # whatever came before was a title, even if this line does not fit
                    ranked = [each for each in ranked if each[1].line == line]
                ranked.append(((fits, not is_comment, line), header))
        return max(ranked, key=itemgetter(0))[1] if ranked else None

    def failure(self) -> InputError:
        required = ", ".join(self._names.required)
        if self._fault or self._lacks_optional:
            return InputError(self._fault or self._lacks_optional)
        if self._is_binary:
            return InputError(f"{self._path} is not a text table or an .xlsx workbook; save it as .xlsx or CSV")
        missing = ", ".join(self._missing)
        return InputError(f"{self._path} has no column named {missing}; the header must name {required}")

    def _named(self, sheet: Sheet, line: int, cells: Sequence[str]) -> Header | None:
        for headings in spellings(cells, sheet.delimiter):
            try:
                return Header(sheet, line, headings, blocks_of(headings, self._names), line)
            except Lacking as lacking:
                if lacking.names:
                    self._missing = min(self._missing, lacking.names, key=len)
                else:
                    self._lacks_optional = (
                        f"{self._path}:{line}: there is no column for {' or '.join(self._names.optional)}; "
                        "a column is headed by the model's name for it, with any unit in brackets"
                    )
            except InputError as error:
                self._fault = f"{self._path}:{line}: {error}"
        return None

    def _above_numbers(self, header: Header) -> Header | None:
        below = list(islice(header.rows(), 2))
        if below and _is_units(header, below[0][1]):
            header = replace(header, end=below.pop(0)[0])
        if below and not _has_numbers(header, below[0][1]):
            self._fault = f"{self._path}:{below[0][0]}: there are no numbers below the header on line {header.line}"
            return None
        return _with_row_names(header, below[0]) if below else header


def _is_units(header: Header, cells: Sequence[str]) -> bool:
    """Words alone. A row that may be a point with its values missing is not skipped."""
    units = [cells[column].strip() for column in header.columns if column < len(cells)]
    words = [unit for unit in units if unit not in ("", "-", "1")]
    are_units = all(_UNIT.fullmatch(word) and not has_no_value(word) and math.isnan(number(word)) for word in words)
    return are_units and len(words) > units.count("1")


def _has_numbers(header: Header, cells: Sequence[str]) -> bool:
    """Or digits at least, so that a faulty first row is reported as a row."""
    wanted = [cells[column] for column in header.columns if column < len(cells)]
    return any(letter.isdigit() for cell in wanted or cells for letter in cell)


def _with_row_names(header: Header, first: Row) -> Header:
    """R starts each row with its name, in quotes, and gives that column no heading. Nothing else shifts a header."""
    sheet, (line, cells) = header.sheet, first
    if not isinstance(sheet, Text) or len(cells) != len(header.headings) + 1 or not cells[-1]:
        return header
    text = sheet.lines[line - 1]
    is_name = cells[0].isdigit() or (0 in header.columns and not is_number(cells[0]))
    if not (is_name and text.startswith('"') and text.count('"') < 2 * len(cells)):
        return header
    blocks = [Block(fixed, {name: column + 1 for name, column in columns.items()}) for fixed, columns in header.blocks]
    return replace(header, headings=["", *header.headings], blocks=blocks)
