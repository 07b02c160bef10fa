"""Writes columns of numbers as CSV."""

import csv
from collections.abc import Sequence
from typing import TextIO

import numpy as np

_NUMBERS_AT_ONCE = 1_000_000


def write_columns(file: TextIO, names: Sequence[str], values: np.ndarray) -> None:
    """At full precision, with an empty cell for NaN."""
    csv.writer(file, lineterminator="\n").writerow(names)
    length = _NUMBERS_AT_ONCE // len(names) + 1
    for start in range(0, len(values), length):
        file.write(_lines(np.ascontiguousarray(values[start : start + length], np.float64)))


def _lines(rows: np.ndarray) -> str:
    import orjson  # prints numbers many times faster than Python does

    text = orjson.dumps(rows, option=orjson.OPT_SERIALIZE_NUMPY)[2:-2].replace(b"],[", b"\n") + b"\n"
    text = text.replace(b".0,", b",").replace(b".0\n", b"\n")
    # JSON has one word for NaN and both infinities.
    nulls = rows[~np.isfinite(rows)]
    words = np.select([nulls > 0, nulls < 0], [b"inf", b"-inf"], b"")
    return (text.replace(b"null", b"%s") % tuple(words.tolist()) if len(nulls) else text).decode()
