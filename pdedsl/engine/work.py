"""Counted work, which stands in for the clock so that the same seed gives the same result.

The unit is one floating-point operation of a large matrix product on two CPU cores. The rates were fitted to timings.
"""

import math
import time
from collections.abc import Callable

from pdedsl.engine.batches import chunk_length, is_diagonal
from pdedsl.engine.hardware import hardware_of
from pdedsl.engine.krnet import Flow
from pdedsl.engine.network import Network
from pdedsl.engine.ranks import ALONE, Ranks
from pdedsl.engine.terms import Term

INTERRUPTED, OUT_OF_TIME = "it was interrupted", "the time limit was reached"
_RATE = 5e10  # units a second, roughly; only a time limit is ever weighed against it
_GRACE = 1.5  # seconds
_ESTIMATE_SHARE = 0.25  # of a time limit


def pass_cost(term: Term, points: int, network: Network, replayed: bool = True) -> float:
    """One forward pass over the points."""
    channels, sites, hardware = term.expression.channels, points * term.site_count, hardware_of(network.scale)
    units = sum(shape[0] for shape in network.blocks.shapes.values())
    layers, chunks = len(network.blocks.shapes), 1 + sites // chunk_length(network, term.expression)
    weights = min(network.size, units * (network.width + 4)) if is_diagonal(network, term.expression) else network.size
    products = 2 * (len(channels) * weights + 4 * (network.size - weights)) / hardware.matrix_speed
    pointwise = (70 * len(channels) + 400 + 80 * channels.product_count) * units / hardware.pointwise_speed
    calls = chunks * (20 + layers * (12 + 3 * channels.product_count))
    return sites * (products + pointwise) + calls * (hardware.replay_delay if replayed else hardware.call_delay)


def jacobian_cost(term: Term, points: int, network: Network, size: int) -> float:
    """The Jacobian's rows at the points, and their share of the Gram matrix of `size` weights."""
    components = term.expression.components
    return (1 + 2 * components) * pass_cost(term, points, network) + gram_cost(points * components, size, network)


def gram_cost(rows: int, size: int, network: Network) -> float:
    hardware = hardware_of(network.scale)
    return rows * size * (size / hardware.matrix_speed + 500 / hardware.pointwise_speed)


def factorisation_cost(size: int, network: Network) -> float:
    hardware = hardware_of(network.scale)
    return size**2 * (size / 2 / hardware.matrix_speed + 200 / hardware.pointwise_speed) + size * hardware.column_delay


def correction_cost(rows: int, network: Network) -> float:
    """A product with the Jacobian and a solve with its factor."""
    hardware, size = hardware_of(network.scale), network.size
    delays = 30 * hardware.call_delay + size * hardware.column_delay / 3
    return 20 * (rows + 3 * size) * size / hardware.pointwise_speed + delays


def flow_cost(flow: Flow, points: int, replayed: bool) -> float:
    """One pass through a flow, in either direction."""
    hardware = hardware_of(flow.blocks.vector)
    delay = hardware.replay_delay if replayed else hardware.call_delay
    return len(flow.layout.layers) * (12 * delay + points * (2500 + 300 * flow.dimension) / hardware.pointwise_speed)


class Work:
    """Every rank counts the whole job's work, so that more ranks do the same solve sooner."""

    def __init__(
        self, allowance: float, max_time: float | None, interrupted: Callable[[], bool], ranks: Ranks = ALONE
    ) -> None:
        self.allowance, self.spent, self.ranks = allowance, 0.0, ranks
        self.cut_short: str | None = None  # a reason to stop that another run of the same solve would not have
        self._start, self._max_time, self._interrupted = time.monotonic(), max_time, interrupted

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start

    @property
    def left(self) -> float:
        return self.allowance - self.spent

    @property
    def for_the_estimate(self) -> float:
        """The most work that may follow a time limit."""
        is_late = self._max_time is not None and self.cut_short == OUT_OF_TIME
        return _RATE * max(_GRACE, _ESTIMATE_SHARE * (self._max_time or 0)) if is_late else math.inf

    def reason_to_stop(self, next_cost: float = 0) -> str | None:
        """A collective: the ranks' clocks and signals differ, but they must stop together.

        A step cannot be broken off, so one that would end long past the time limit is not begun.
        """
        if not self.cut_short:
            overrun = max(0.0, next_cost / (_RATE * self.ranks.count) - _GRACE)
            late = self._max_time is not None and self.seconds + overrun >= self._max_time
            interrupted, late = self.ranks.any([self._interrupted(), late])
            self.cut_short = INTERRUPTED if interrupted else OUT_OF_TIME if late else None
        return self.cut_short or ("the allowance of work was used up" if self.left <= 0 else None)
