"""Knows a shortage of memory, which torch mostly reports as a plain RuntimeError."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from pdedsl.errors import InputError

_ON_THE_HOST = re.compile(r"DefaultCPUAllocator|bad_alloc|bad allocation|Cannot allocate memory")
_ON_A_CARD = re.compile(r"out of memory|STATUS_ALLOC_FAILED")


class OutOfMemory(InputError):
    """What was asked for is too large for this machine, as it is now."""


@contextmanager
def shortage_reported(advice: str = "free some") -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError) or _ON_THE_HOST.search(str(error)):
            raise OutOfMemory(f"this machine ran out of main memory; {advice}") from error
        if _ON_A_CARD.search(str(error)):
            raise OutOfMemory(f"the GPU ran out of memory; {advice}") from error
        raise
