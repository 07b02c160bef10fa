"""Reads named columns of numbers from a text table, as people and spreadsheets save them, and writes CSV."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from pdedsl.errors import InputError

_DELIMITERS = ",;\t| "
# A spreadsheet's #N/A or #DIV/0! is a bad value, and skipping it as a comment would shift every later row.
_COMMENT = re.compile(r"%|#(?![A-Z][A-Z/0]+[!?]?$)")
_MAYBE_BLANK = re.compile(rf'[\s"{_DELIMITERS}]*([#%]|$)')
_NO_VALUE = ("", "na", "n/a", "#n/a", "nan")
_MOST_LINES_ABOVE_HEADER = 100
_NUMBERS_AT_ONCE = 1_000_000


class Table(NamedTuple):
    required: np.ndarray  # (row, name)
    optional: dict[str, np.ndarray]  # the columns that are there, with NaN for a cell that has no value
    lines: np.ndarray  # of each row in the file
    ignored: list[str]  # the headings of the other columns


def read_columns(path: Path, names: Sequence[str]) -> np.ndarray:
    """(row, name). The header is the first line that has all the names; other columns and blank rows are skipped."""
    try:
        return read_table(path.read_bytes(), str(path), names).required
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def read_table(
    content: bytes, path: str, names: Sequence[str], optional: Sequence[str] = (), most_rows: float = math.inf
) -> Table:
    """Like `read_columns`, but the header must also have at least one of `optional`, if any is given."""
    lines = io.StringIO(content.decode("utf-8-sig", errors="replace"), newline=None).read().split("\n")
    try:
        start, delimiter, header, columns = _find_header(path, lines, names, optional)
        numbers = [n for n, line in enumerate(lines[start:], start + 1) if not _is_blank_line(line, delimiter)]
        if len(numbers) > most_rows:
            raise InputError(f"{path}:{numbers[int(most_rows)]}: more than {most_rows:,} rows are past the limit")
        indices = list(columns.values())
        rows = _regular_rows([lines[number - 1] for number in numbers], delimiter, len(header), indices)
        if rows is None:
            found = dict(_rows(path, lines, start, delimiter, header, indices, len(names)))
            numbers, rows = list(found), np.array(list(found.values()), dtype=np.float64).reshape(-1, len(indices))
    except csv.Error as error:
        raise InputError(f"{path} is not a text table: {error}") from error
    others = dict(zip(list(columns)[len(names) :], rows.T[len(names) :], strict=True))
    ignored = [heading for index, heading in enumerate(header) if index not in indices]
    return Table(rows[:, : len(names)], others, np.array(numbers), ignored)


def write_columns(file: TextIO, names: Sequence[str], values: np.ndarray) -> None:
    """At full precision, with an empty cell for NaN."""
    import pyarrow.csv  # prints numbers many times faster than Python does

    csv.writer(file, lineterminator="\n").writerow(names)
    length = _NUMBERS_AT_ONCE // len(names) + 1
    for start in range(0, len(values), length):
        columns = [pyarrow.array(column, mask=np.isnan(column)) for column in values[start : start + length].T]
        table, text = pyarrow.table(columns, names=names), io.BytesIO()
        pyarrow.csv.write_csv(table, text, pyarrow.csv.WriteOptions(include_header=False))
        file.write(text.getvalue().decode())


def _reader(lines: Sequence[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(map(str.strip, lines) if delimiter == " " else lines, delimiter=delimiter, skipinitialspace=True)


def _find_header(
    path: str, lines: Sequence[str], names: Sequence[str], optional: Sequence[str]
) -> tuple[int, str, list[str], dict[str, int]]:
    """The line after it, the delimiter, its cells, and the column of each name."""
    nearest, lacks_optional = list(names), None
    for number, line in enumerate(lines[:_MOST_LINES_ABOVE_HEADER], 1):
        for delimiter in _DELIMITERS:
            header = [cell.strip() for cell in next(_reader([line.lstrip("#% ")], delimiter))]
            # Capitals must be throughout: beside x, a column T is a temperature and not the time.
            for spell in (str, str.upper):
                spelled = [spell(name) for name in names]
                missing = [name for name in spelled if name not in header]
                nearest = min(nearest, missing, key=len)
                if missing or not _starts_table(lines[number : number + 50], delimiter, header.index(spelled[0])):
                    continue
                found = [*names, *(name for name in optional if spell(name) in header)]
                if optional and len(found) == len(names):
                    lacks_optional = (
                        lacks_optional or f"{path}:{number}: there is no column for {' or '.join(optional)}"
                    )
                    continue
                if len(set(map(spell, found))) < len(found) or any(header.count(spell(name)) > 1 for name in found):
                    raise InputError(f"{path}:{number}: the header must name each of {', '.join(found)} just once")
                return number, delimiter, header, {name: header.index(spell(name)) for name in found}
    if lacks_optional:
        raise InputError(f"{lacks_optional}; a column is headed by the bare name, as the model spells it")
    if not nearest:
        raise InputError(f"{path} has no numbers on the line below the header with {', '.join(names)}")
    raise InputError(f"{path} has no column named {', '.join(nearest)}; the header must name {', '.join(names)}")


def _starts_table(following: Sequence[str], delimiter: str, column: int) -> bool:
    """Tells a header from a title that happens to mention the names: digits come next."""
    first = next((cells for cells in _reader(following, delimiter) if not _is_blank(cells)), None)
    return first is None or any(letter.isdigit() for cell in first[column:] or first for letter in cell)


def _is_blank(cells: Sequence[str]) -> bool:
    return not "".join(cells).strip() or bool(_COMMENT.match(cells[0]))


def _is_blank_line(line: str, delimiter: str) -> bool:
    return bool(_MAYBE_BLANK.match(line)) and _is_blank(next(_reader([line], delimiter)))


def _regular_rows(lines: Sequence[str], delimiter: str, width: int, columns: list[int]) -> np.ndarray | None:
    """The quick way, for rows of one length with no fault. `_rows` reads all other tables, and names their faults."""
    if not lines or not max(columns) < (length := len(next(_reader(lines, delimiter)))) <= width:
        return None
    try:
        table = np.loadtxt(
            lines if delimiter == "," else (line.replace(",", ".") for line in lines),
            dtype=[(str(column), np.float64 if column in columns else "U1") for column in range(length)],
            delimiter=delimiter.strip(" ") or None,
            comments=None,
            quotechar='"',
            ndmin=1,
        )
    except ValueError:
        return None
    rows = np.column_stack([table[str(column)] for column in columns])
    return rows if len(rows) == len(lines) and np.isfinite(rows).all() else None


def _rows(
    path: str, lines: Sequence[str], start: int, delimiter: str, header: Sequence[str], columns: list[int], needed: int
) -> Iterator[tuple[int, list[float]]]:
    """Each with its line number. Only the first `needed` of the columns must have a value."""
    for number, cells in enumerate(_reader(lines[start:], delimiter), start + 1):
        if _is_blank(cells):
            continue
        if "".join(cells[len(header) :]).strip():
            raise InputError(
                f"{path}:{number}: {len(cells)} cells under a header of {len(header)}; "
                "if the numbers have decimal commas, separate the columns with semicolons"
            )
        row = []
        for column in columns:
            cell = cells[column] if column < len(cells) else ""
            row.append(_number(cell, decimal_comma=delimiter != ","))
            # Between spaces, nothing shows which of the cells is the empty one.
            may_lack = len(row) > needed and (delimiter != " " or column < len(cells))
            if not math.isfinite(row[-1]) and not (may_lack and cell.strip().lower() in _NO_VALUE):
                raise InputError(f"{path}:{number}: column {header[column]} has {cell!r} where a number should be")
        yield number, row


def _number(cell: str, decimal_comma: bool) -> float:
    try:
        return float((cell.replace(",", ".") if decimal_comma else cell).replace("−", "-"))
    except ValueError:
        return math.nan
