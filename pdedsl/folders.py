"""Claims a folder for one solve, and writes files there so that each is either whole or as it was before."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from pdedsl.errors import InputError

_LOCK, _PARTIAL = ".lock", ".partial"


def numbered_folder(parent: Path, name: str) -> Path:
    """A new one, which no other process gets."""
    parent.mkdir(exist_ok=True)
    for number in count(1):
        with suppress(FileExistsError):
            (folder := parent / f"{name}-{number}").mkdir()
            return folder
    raise AssertionError("unreachable")


@contextmanager
def claimed(folder: Path, unless_it_has: str | None = None) -> Iterator[None]:
    """Refuses a folder that is in use, or that has anything in it, unless it has the named file."""
    is_new, lock = not folder.exists(), FileLock(folder / _LOCK, timeout=0)

    def refuse_if_full() -> None:
        names = {path.name for path in folder.iterdir() if path.name != _LOCK and path.suffix != _PARTIAL}
        if names and unless_it_has not in names:
            cause = f"has no {unless_it_has} to resume from" if unless_it_has else "would be overwritten"
            raise InputError(f"{folder} exists already and {cause}; choose a new folder")

    try:
        folder.mkdir(parents=True, exist_ok=True)
        refuse_if_full()  # before the lock too, which must not be put among other people's files
        lock.acquire()
    except Timeout:
        raise InputError(f"another solve is writing to {folder}; choose a new folder") from None
    except OSError as error:
        raise InputError(f"cannot write a run to {folder}: {error.strerror}") from error
    try:
        refuse_if_full()
        yield
    finally:
        lock.release()
        with suppress(OSError):
            (folder / _LOCK).unlink(missing_ok=True)
            if is_new:
                folder.rmdir()  # only if nothing was written


def write_whole(folder: Path, files: Mapping[str, bytes]) -> None:
    """Nothing is replaced until all is on the disk. The last file is there only when the others belong to it."""
    partial = {name: folder / (name + _PARTIAL) for name in files}
    try:
        for name, content in files.items():
            with partial[name].open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        *others, last = files
        if others:
            (folder / last).unlink(missing_ok=True)
        for name, path in partial.items():
            path.replace(folder / name)
    except OSError as error:
        for path in partial.values():
            path.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(folder)) from error
