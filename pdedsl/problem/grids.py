"""Tensor grids, on which papers measure their errors."""

import math
from dataclasses import dataclass

import numpy as np

from pdedsl.problem.geometry import Box

_MOST_NODES = 2**20
_DRAWN_NODES = 100_000
_MOST_DRAWN_ENTRIES = 2_000_000


@dataclass(frozen=True)
class Grid:
    """Equally spaced nodes along each axis of a box, both ends included."""

    box: Box
    counts: tuple[int, ...]

    @property
    def drawn(self) -> int:
        """How many random nodes stand for a grid that is too large to visit; 0 if it is not."""
        too_large = math.prod(self.counts) > _MOST_NODES
        return min(_DRAWN_NODES, _MOST_DRAWN_ENTRIES // len(self.counts)) if too_large else 0

    def nodes(self) -> np.ndarray:
        """(node, axis). The seed is fixed, so that every run of a model is judged at the same nodes."""
        if self.drawn:
            indices = np.random.default_rng(0).integers(self.counts, size=(self.drawn, len(self.counts)))
        else:
            indices = np.indices(self.counts).reshape(len(self.counts), -1).T
        share = indices / (np.array(self.counts) - 1)
        return (1 - share) * self.box.low + share * self.box.high
