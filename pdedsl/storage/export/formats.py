"""Writes values in the format that a file's name asks for."""

from collections.abc import Callable
from pathlib import Path
from typing import TextIO
from zipfile import ZipFile

import numpy as np

from pdedsl.storage.export.files import replacing
from pdedsl.storage.export.values import Values
from pdedsl.storage.export.vtu import write_vtu
from pdedsl.support.escaping import for_csv
from pdedsl.tables import write_columns


def write_values(values: Values, path: Path) -> None:
    with replacing(path) as draft:
        WRITERS[path.suffix.lower()](values, draft)


def print_csv(values: Values, file: TextIO) -> None:
    columns = {}
    for name, array in values.arrays.items():
        if array.shape == values.layout:
            columns[name] = array.ravel()
        else:
            columns |= {f"{name}[{i + 1}]": array[..., i].ravel() for i in range(array.shape[-1])}
    write_columns(file, [for_csv(name) for name in columns], np.stack(list(columns.values())).T)


def _write_csv(values: Values, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        print_csv(values, file)


def _write_npz(values: Values, path: Path) -> None:
    # `np.savez` takes the names as keywords, and so cannot store an unknown named `file`.
    with ZipFile(path, "w") as archive:
        for name, array in values.arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, np.ascontiguousarray(array))


WRITERS: dict[str, Callable[[Values, Path], None]] = {".csv": _write_csv, ".npz": _write_npz, ".vtu": write_vtu}
