"""Standard output and standard error, made so that a reader who leaves does not end the command."""

import errno
import io
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

# A closed pipe, the same on Windows, and a terminal that has hung up.
_READER_LEFT = (errno.EPIPE, errno.EINVAL if os.name == "nt" else errno.EIO)


class _Lasting:
    """After a fault, what is written goes nowhere."""

    def __init__(self, stream: TextIO, holds_results: bool) -> None:
        self._stream, self._holds_results = stream, holds_results

    def write(self, text: str) -> int:
        with self._outliving_faults():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._outliving_faults():
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @contextmanager
    def _outliving_faults(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())  # Python flushes once more as it exits
            if self._holds_results and error.errno not in _READER_LEFT:
                raise OSError(error.errno, error.strerror, "standard output") from error


@contextmanager
def lasting_streams() -> Iterator[None]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Greek name must not crash a narrow terminal
    with ExitStack() as stack:
        # A stream that was closed before the start is None.
        output, errors = (
            stream or stack.enter_context(open(os.devnull, "w", encoding="utf-8", errors="replace"))
            for stream in (sys.stdout, sys.stderr)
        )
        stack.enter_context(redirect_stdout(_Lasting(output, holds_results=True)))
        stack.enter_context(redirect_stderr(_Lasting(errors, holds_results=False)))
        yield


class _Notes(logging.Handler):
    """Each once, since a comparison has the same to say about every run."""

    def __init__(self) -> None:
        super().__init__()
        self._told: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        line = "warning: " * (record.levelno >= logging.WARNING) + record.getMessage()
        if line not in self._told:
            self._told.add(line)
            print_line(line)


@contextmanager
def notes_shown() -> Iterator[None]:
    """What the library logs goes to standard error."""
    logger, notes = logging.getLogger("pdedsl"), _Notes()
    level = logger.level
    logger.addHandler(notes)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.setLevel(level)
        logger.removeHandler(notes)


def print_line(line: str) -> None:
    print(f"{line}\n", end="", file=sys.stderr, flush=True)  # in one piece, since ranks share the terminal
