"""Refuses a row whose cells do not match its header, since any of them may be in the wrong column."""

from collections.abc import Iterator, Mapping
from itertools import chain

from pdedsl.errors import InputError
from pdedsl.tables.headers import Header
from pdedsl.tables.numbers import is_number

_CELLS_AT_ONCE = 30_000


def even_cells(header: Header) -> Iterator[tuple[list[int], list[str]]]:
    """The lines of some rows at a time, and their cells in one list, with a cell for each heading."""
    width, least = len(header.headings), header.columns[-1] + 1 if header.sheet.delimiter else 0
    first_lines: dict[int, int] = {}  # by width
    lines: list[int] = []
    cells: list[str] = []
    for numbers, rows in header.sheet.batches(header.end):
        if set(map(len, rows)) == {width}:
            first_lines.setdefault(width, numbers[0])
            cells += chain.from_iterable(rows)
        else:
            for line, row in zip(numbers, rows, strict=True):
                if len(row) < least or "".join(row[width:]).strip():
                    raise _misfit(header, line, len(row))
                first_lines.setdefault(len(row), line)
                cells += row[:width] + [""] * (width - len(row))
        lines += numbers
        if len(cells) >= _CELLS_AT_ONCE:
            yield lines, cells
            lines, cells = [], []
    _check_widths(header, first_lines)
    yield lines, cells


def _misfit(header: Header, line: int, width: int) -> InputError:
    delimiter, headings = header.sheet.delimiter, len(header.headings)
    if width < headings:
        help = "write NA for a missing value" + ", and each heading as one word" * (delimiter == " ")
    elif delimiter == ",":
        help = "if the numbers have decimal commas, separate the columns with semicolons"
    else:
        help = "give every column a heading"
    cells = f"{width} cell{'s' * (width != 1)}"
    return InputError(f"{header.sheet.path}:{line}: {cells} under a header of {headings} on line {header.line}; {help}")


def _check_widths(header: Header, first_lines: Mapping[int, int]) -> None:
    """From the first line of each width. Cells past the header are known to be empty."""
    if not header.sheet.delimiter:  # a workbook's cells cannot slip
        return
    full, named = len(header.headings), header.named
    for width, line in first_lines.items():
        if width < named and not _only_notes_from(header, width):
            raise _misfit(header, line, width)
        # If other rows end sooner, a comma in a number may have pushed an empty cell out.
        if width > full and header.sheet.delimiter == "," and any(named <= other < width for other in first_lines):
            raise _misfit(header, line, width)


def _only_notes_from(header: Header, start: int) -> bool:
    """A row may stop before columns of words: had it lost a number instead, a word would be in that place."""
    notes = {cells[start] for _, cells in header.rows() if len(cells) > start and cells[start].strip()}
    return bool(notes) and not any(map(is_number, notes))
