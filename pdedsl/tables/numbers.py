"""The number in a cell, and what the cell shows about points and commas."""

import math
import re
from collections.abc import Sequence
from itertools import repeat

import fastnumbers
import numpy as np

MARKS = {".": "point", ",": "comma"}

_NO_VALUE = ("", "na", "n/a", "#n/a", "nan")
_TWO_WAYS = re.compile(r"\s*[-+−]?[1-9]\d{0,2}([.,])\d{3}\s*")
_GROUPED = re.compile(
    r"[-+−]?[1-9]\d{0,2}(?P<mark>[.,'’ \xa0\u2009\u202f])\d{3}((?P=mark)\d{3})*((?!(?P=mark))[.,]\d*)?"
)
_RESPELLED = {",": ".", "−": "-", "D": "e", "d": "e"}  # Fortran writes 1.5D+03


class Exact(str):
    """A number that a workbook holds as a number, so that its point is not the writer's choice."""


def number(cell: str) -> float:
    """NaN if there is none. A mark that could mean two things is taken as the decimal mark."""
    if not mark_in_doubt(cell) and (grouped := _GROUPED.fullmatch(cell.strip())):
        cell = cell.strip().replace(grouped["mark"], "")
    for written, plain in _RESPELLED.items():
        cell = cell.replace(written, plain)
    return fastnumbers.try_float(cell, on_fail=math.nan)


def numbers(cells: Sequence[str], letters: str) -> np.ndarray:
    """`number` of each, with no Python call for a cell that is plain. `letters` is the cells joined."""
    plain_cells = iter(cells)
    for written, plain in _RESPELLED.items():
        if written in letters:
            plain_cells = map(str.replace, plain_cells, repeat(written), repeat(plain))
    values = fastnumbers.try_array(list(plain_cells), on_fail=math.nan)
    for index in np.flatnonzero(np.isnan(values)).tolist():
        if not has_no_value(cells[index]):
            values[index] = number(cells[index])
    return values


def is_number(cell: str) -> bool:
    return math.isfinite(number(cell))


def has_no_value(cell: str) -> bool:
    return cell.strip().lower() in _NO_VALUE


def mark_in_doubt(cell: str) -> str:
    """The mark of 1.050 or 1,050, which may be the decimal mark or may group thousands. Otherwise empty."""
    return found[1] if not isinstance(cell, Exact) and (found := _TWO_WAYS.fullmatch(cell)) else ""


def decimal_mark(cell: str) -> str:
    """The one that this cell proves its writer to use, or empty."""
    if isinstance(cell, Exact) or mark_in_doubt(cell) or not is_number(cell):
        return ""
    if (grouped := _GROUPED.fullmatch(cell.strip())) and grouped["mark"] in MARKS:
        return "," if grouped["mark"] == "." else "."
    return next((mark for mark in MARKS if mark in cell), "")
