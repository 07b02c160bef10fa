"""What a device can do, from its specification and never from a timing, so that the same seed gives the same result."""

from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor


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
        """How many times wider a network starts than on a CPU. A step's cost goes as the width's sixth power."""
        return max(1.0, self.matrix_speed ** (1 / 8))

    @property
    def is_broad(self) -> bool:
        """Whether more points cost less than choosing them more often."""
        return self.breadth > 1.75


# A chunk should stay in cache.
CPU = Hardware(1, 1, 3e5, 3e5, 0, memory=8e9, chunk_entries=200_000, gram_block=160, replays=False)

# Operations a cycle on each multiprocessor, by compute capability. Other cards have next to no double precision.
_FLOAT64_RATES = {(6, 0): 64, (7, 0): 64, (8, 0): 128, (9, 0): 256, (10, 0): 128}
_CYCLES_A_UNIT = 0.02


def hardware_of(like: Tensor) -> Hardware:
    return _graphics_card(like.device, like.dtype) if like.is_cuda else CPU


@cache
def _graphics_card(device: torch.device, dtype: torch.dtype) -> Hardware:
    card = torch.cuda.get_device_properties(device)
    rate = 192 if dtype == torch.float32 else _FLOAT64_RATES.get((card.major, card.minor), 4)
    matrix_speed = card.multi_processor_count * rate * _CYCLES_A_UNIT
    return Hardware(
        matrix_speed,
        pointwise_speed=min(matrix_speed, 1.5 * card.multi_processor_count),
        call_delay=1e6,
        replay_delay=2e5,
        column_delay=3.5e4,
        memory=0.6 * card.total_memory,
        chunk_entries=card.total_memory // 2000,
        gram_block=1024,
        replays=True,
    )
