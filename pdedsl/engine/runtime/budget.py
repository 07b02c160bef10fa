"""Counted work, which stands in for the clock so that the same seed gives the same result.

The unit is one floating-point operation of a large matrix product on two CPU cores.
"""

import math
import time
from collections.abc import Callable

from pdedsl.engine.runtime.ranks import ALONE, Ranks

INTERRUPTED, OUT_OF_TIME = "it was interrupted", "the time limit was reached"
_RATE = 5e10  # units a second, roughly; only a time limit is ever weighed against it
_GRACE = 1.5  # seconds
_ESTIMATE_SHARE = 0.25  # of a time limit


class Budget:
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
