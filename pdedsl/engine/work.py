"""Counted work, which stands in for the clock so that the same seed gives the same result.

The unit is one floating-point operation of a large matrix product. The other rates were fitted to timings on a CPU.
"""

import time
from collections.abc import Callable

from pdedsl.engine.batches import chunk_length
from pdedsl.engine.network import Network
from pdedsl.engine.terms import Term

_CALL = 3e5  # the overhead of one small tensor operation


def pass_cost(term: Term, points: int, network: Network) -> float:
    """One forward pass over the points."""
    channels, sites = term.expression.channels, points * len(term.sites)
    units = sum(shape[0] for shape in network.blocks.shapes.values())
    layers, chunks = len(network.blocks.shapes), 1 + sites // chunk_length(network, term.expression)
    per_site = len(channels) * (2 * network.size + 70 * units) + (400 + 80 * channels.product_count) * units
    return sites * per_site + chunks * _CALL * (20 + layers * (12 + 3 * channels.product_count))


def jacobian_cost(term: Term, points: int, network: Network, size: int) -> float:
    """The Jacobian's rows at the points, and their share of the Gram matrix of `size` weights."""
    components = term.expression.components
    return (1 + 2 * components) * pass_cost(term, points, network) + points * components * size * (size + 500)


def factorisation_cost(size: int) -> float:
    return size**2 * (size / 2 + 200)


def qr_cost(rows: int, size: int) -> float:
    return 2 * rows * size * (size + 300)


def flow_cost(layers: int, dimension: int, points: int) -> float:
    """One pass through a flow, in either direction."""
    return layers * (12 * _CALL + points * (2500 + 300 * dimension))


class Work:
    def __init__(self, allowance: float, max_time: float | None, interrupted: Callable[[], bool]) -> None:
        self.allowance, self.spent = allowance, 0.0
        self._start, self._max_time, self._interrupted = time.monotonic(), max_time, interrupted

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start

    @property
    def left(self) -> float:
        return self.allowance - self.spent

    def reason_to_stop(self) -> str | None:
        if self._interrupted():
            return "it was interrupted"
        if self._max_time is not None and self.seconds >= self._max_time:
            return "the time limit was reached"
        return "the allowance of work was used up" if self.left <= 0 else None
