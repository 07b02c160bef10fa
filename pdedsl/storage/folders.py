"""Claims a folder for one solve, keeps to it, and writes files there so that each is whole or as it was before."""

import errno
import logging
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from pdedsl.errors import InputError

CHECKPOINT = "checkpoint.safetensors"
_LOCK, _DRAFTS = ".lock", ".drafts"
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP)

_log = logging.getLogger(__name__)


def numbered_folder(parent: Path, name: str) -> Path:
    """A new one, which no other process gets."""
    with _writing_to(parent):
        parent.mkdir(exist_ok=True)
        for number in count(1):
            with suppress(FileExistsError):
                (folder := parent / f"{name}-{number}").mkdir()
                return folder
    raise AssertionError("unreachable")


@contextmanager
def claimed(folder: Path, unless_it_has: str | None = None) -> Iterator[None]:
    """Refuses a folder that is in use, or that has anything in it, unless it has the named file."""
    # A lock that is only a file would outlive a killed solve, and bar its resumption on another machine.
    lock = FileLock(folder / _LOCK, timeout=0, fallback_to_soft=False)

    def refuse_if_full() -> None:
        names = {path.name for path in folder.iterdir()} - {_LOCK, _DRAFTS}
        if names and unless_it_has not in names:
            cause = f"has no {unless_it_has} to resume from" if unless_it_has else "would be overwritten"
            otherwise = ", or continue its run with --resume" * (CHECKPOINT in names)
            raise InputError(f"{folder} exists already and {cause}; choose a new folder{otherwise}")

    with _writing_to(folder):
        is_new = not folder.exists()
        folder.mkdir(parents=True, exist_ok=True)
        if not os.path.lexists(folder / _LOCK):
            refuse_if_full()  # before the lock too, which must not be put among other people's files
        _refuse_unless_plain(folder / _LOCK)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"another solve is writing to {folder}; choose a new folder") from None
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            _log.warning("this file system has no locks, so take care that no two solves write to one folder")
    try:
        refuse_if_full()
        yield
    finally:
        lock.release()
        with suppress(OSError):
            (folder / _LOCK).unlink(missing_ok=True)
            if is_new:
                folder.rmdir()  # only if nothing was written


@contextmanager
def _writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write a run to {folder}: {error.strerror}") from error


def own_file(folder: Path, name: str) -> Path:
    """A path that is safe to read, whoever made the folder."""
    _refuse_unless_plain(folder / name)
    return folder / name


def _refuse_unless_plain(path: Path) -> None:
    """A link may lead out of the folder, and a pipe or a device may never end."""
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise InputError(f"{path} is not a plain file; a run folder must hold its own files, and no links to them")


def write_whole(folder: Path, files: Mapping[str, bytes]) -> None:
    """Nothing is replaced until all is on the disk. The last file is there only when the others belong to it."""
    with drafts_for(folder) as drafts:
        for name, content in files.items():
            with (drafts / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        *others, last = files
        if others:
            (folder / last).unlink(missing_ok=True)
        for name in files:
            (drafts / name).replace(folder / name)


@contextmanager
def drafts_for(folder: Path) -> Iterator[Path]:
    """An empty place for files that are then moved into the folder, which replaces a link and never follows it."""
    drafts = folder / _DRAFTS
    try:
        _remove(drafts)  # left by a solve that was killed
        drafts.mkdir()
        yield drafts
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(folder)) from error
    finally:
        shutil.rmtree(drafts, ignore_errors=True)


def move_all(drafts: Path, folder: Path) -> None:
    """Files of other names stay, in subfolders too."""
    for draft in sorted(drafts.iterdir()):
        target = folder / draft.name
        if target.is_symlink():
            target.unlink()
        if draft.is_dir() and target.is_dir():
            move_all(draft, target)
        else:
            draft.replace(target)


def _remove(path: Path) -> None:
    """Whatever is there, but not what a link leads to."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
