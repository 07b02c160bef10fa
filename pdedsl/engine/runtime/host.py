"""The cores and main memory that this process may use. Totals, since what is free would differ from run to run."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

# A container's limits, which psutil does not see. Version 2 of cgroups comes first, and then version 1.
_CGROUP = Path("/sys/fs/cgroup")
_MEMORY_LIMITS = "memory.max", "memory/memory.limit_in_bytes"
_GRAIN = 10**8  # bytes; the total moves a little from one boot to the next


@cache
def main_memory() -> int:
    """In bytes."""
    limits = (limit for name in _MEMORY_LIMITS for limit in _numbers_in(name))
    return min([psutil.virtual_memory().total, *limits]) // _GRAIN * _GRAIN


@cache
def cores() -> float:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota = _numbers_in("cpu.max") or _numbers_in("cpu/cpu.cfs_quota_us") + _numbers_in("cpu/cpu.cfs_period_us")
    return min(count, quota[0] / quota[1]) if len(quota) == 2 else count


def _numbers_in(name: str) -> list[int]:
    """No limit is written as `max` or -1, and gives no number."""
    with suppress(OSError):
        return [int(word) for word in (_CGROUP / name).read_text(encoding="ascii").split() if word.isdecimal()]
    return []
