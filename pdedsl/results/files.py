"""Writes a file whole or not at all."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pdedsl.errors import InputError


def check_target(path: Path, suffixes: Collection[str]) -> None:
    """Finds what can be known before the work. No file of a run has one of the suffixes, so none can be replaced."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"cannot write {path}: the name must end in {' or '.join(suffixes)}")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise InputError(f"cannot write {path}: it exists, and is not a file that may be replaced")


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
