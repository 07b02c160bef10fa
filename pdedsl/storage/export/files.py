"""Writes a file whole or not at all."""

import os
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pdedsl.errors import InputError
from pdedsl.storage.runs import RECORD


def check_target(path: Path, suffixes: Collection[str]) -> None:
    """Finds what can be known before the work. Of a run's files, only its tables can have one of the suffixes."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"cannot write {path}: the name must end in {' or '.join(suffixes)}")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise InputError(f"cannot write {path}: it exists, and is not a file that may be replaced")
    if path.exists() and _is_table_of_a_run(path.resolve()):
        raise InputError(f"cannot write {path}: it is a run's own copy of a table; choose another name")


def _is_table_of_a_run(path: Path) -> bool:
    return bool(re.fullmatch(r"table\d+\.csv", path.name.lower())) and path.with_name(RECORD).is_file()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a draft to write, which takes the place of `path` only once the block has ended well."""
    target = Path(os.path.realpath(path))
    try:
        with TemporaryDirectory(prefix=".pdedsl-", dir=target.parent) as folder:
            yield (draft := Path(folder) / path.name)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
