"""What a device can do, from its specification and never from a timing, so that the same seed gives the same result."""

import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cache

import torch
from torch import Tensor

from pdedsl.engine.runtime import host
from pdedsl.engine.runtime.ranks import Ranks


@dataclass(frozen=True)
class Hardware:
    """Speeds are relative to two CPU cores. Delays are in the unit of counted work: one operation of theirs."""

    matrix_speed: float
    pointwise_speed: float
    call_delay: float  # of one small tensor operation
    replay_delay: float  # of the same, in a recorded graph
    column_delay: float  # of each column of a factorisation, which waits for the one before
    memory: float  # bytes that a solve may use
    chunk_entries: int  # of one layer's jet
    gram_block: int
    replays: bool  # whether it records graphs

    @property
    def breadth(self) -> float:
        """How many times wider a network starts than on two cores. A step's cost goes as the width's sixth power."""
        return max(1.0, self.matrix_speed ** (1 / 8))

    @property
    def is_broad(self) -> bool:
        """Whether more points cost less than choosing them more often."""
        return self.breadth > 1.75


_MEMORY_SHARE = 0.6  # of a device's memory
# Two cores of this machine. A chunk should stay in cache.
CPU = Hardware(1, 1, 3e5, 3e5, 0, _MEMORY_SHARE * host.main_memory(), 200_000, gram_block=160, replays=False)
# Speeds grow as these powers of the number of cores. Chunks are too small to keep many cores busy pointwise.
_MATRIX_SCALING, _POINTWISE_SCALING = 0.75, 0.25
_AGREED: ContextVar[Hardware | None] = ContextVar("agreed", default=None)

# Operations a cycle on each multiprocessor, by compute capability. Other cards have next to no double precision.
_FLOAT64_RATES = {(6, 0): 64, (7, 0): 64, (8, 0): 128, (9, 0): 256, (10, 0): 128}
_CYCLES_A_UNIT = 0.02


def hardware_of(like: Tensor) -> Hardware:
    return _graphics_card(like.device, like.dtype) if like.is_cuda else _AGREED.get() or _processor()


@contextmanager
def agreed_between(ranks: Ranks) -> Iterator[None]:
    """A collective. Ranks must choose the same sizes, so all count on the fewest cores and the least memory of any."""
    machines, found = zip(*ranks.gather((platform.node(), _processor())), strict=True)
    memory = min(each.memory / machines.count(machine) for machine, each in zip(machines, found, strict=True))
    token = _AGREED.set(replace(min(found, key=lambda each: each.matrix_speed), memory=memory))
    try:
        yield
    finally:
        _AGREED.reset(token)


def _processor() -> Hardware:
    """One core counts as two, and takes longer over the same solve."""
    pairs = max(1.0, min(torch.get_num_threads(), host.cores()) / 2)
    return replace(CPU, matrix_speed=pairs**_MATRIX_SCALING, pointwise_speed=pairs**_POINTWISE_SCALING)


def has_kernels_for(device: torch.device) -> bool:
    """Machine code (sm) serves the later cards of its generation, and portable code (compute) all later cards."""
    card = torch.cuda.get_device_properties(device)
    capability = 10 * card.major + card.minor
    builds = re.findall(r"(sm|compute)_(\d+)([af]?)", " ".join(torch.cuda.get_arch_list()))

    def serves(kind: str, built_for: int, suffix: str) -> bool:
        if suffix == "a":  # with instructions that only this card has
            return capability == built_for
        return capability >= built_for and ((kind == "compute" and not suffix) or card.major == built_for // 10)

    # A torch for another maker's cards lists none of these.
    return not builds or any(serves(kind, int(number), suffix) for kind, number, suffix in builds)


def outruns_cpu(device: torch.device, dtype: torch.dtype) -> bool:
    """Against the cores that torch may use."""
    return _matrix_speed(device, dtype) > CPU.matrix_speed * torch.get_num_threads() / 2


def _matrix_speed(device: torch.device, dtype: torch.dtype) -> float:
    card = torch.cuda.get_device_properties(device)
    rate = 192 if dtype == torch.float32 else _FLOAT64_RATES.get((card.major, card.minor), 4)
    return card.multi_processor_count * rate * _CYCLES_A_UNIT


@cache
def _graphics_card(device: torch.device, dtype: torch.dtype) -> Hardware:
    card, matrix_speed = torch.cuda.get_device_properties(device), _matrix_speed(device, dtype)
    return Hardware(
        matrix_speed,
        pointwise_speed=min(matrix_speed, 1.5 * card.multi_processor_count),
        call_delay=1e6,
        replay_delay=2e5,
        column_delay=3.5e4,
        memory=_MEMORY_SHARE * card.total_memory,
        chunk_entries=card.total_memory // 2000,
        gram_block=1024,
        replays=True,
    )
