"""Counted work, which stands in for the clock so that the same seed gives the same result.

The unit is one floating-point operation of a large matrix product on two CPU cores.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass

import torch

from pdedsl.engine.runtime.ranks import ALONE, Ranks
from pdedsl.settings import Settings

INTERRUPTED, OUT_OF_TIME = "it was interrupted", "the time limit was reached"
USED_UP = "the allowance of work was used up"
_FINEST = 1e-16  # no tolerance asks for more digits than float64 has


@dataclass(frozen=True)
class _Tuning:
    rate: float = 5e10  # units a second, roughly; only a time limit is ever weighed against it
    grace: float = 1.5  # seconds by which a step may overrun a time limit
    estimate_share: float = 0.25  # of a time limit, for the error estimate that follows it
    closing_validations: float = 3  # that follow the last step: its own, a close call's, and the estimate's
    flow_slowdown: float = 6  # of those, at most, once their points are drawn through new flows


_TUNING = _Tuning()


def allowance_for(default: float, tol: float, max_time: float | None) -> float:
    """The default once more for each digit beyond the default tolerance, and no less than a time limit has room for."""
    extra_digits = max(0.0, math.log10(Settings.tol / max(tol, _FINEST)))
    return max(default * (1 + extra_digits), _TUNING.rate * (max_time or 0))


def work_in_time(max_time: float | None, parts: int) -> float:
    """The most for one of that many parts of a time limit, and no less than may overrun it anyway."""
    return _TUNING.rate * max(_TUNING.grace, (max_time or math.inf) / parts)


class Budget:
    """Every rank counts the whole job's work, so that more ranks do the same solve sooner.

    Under a time limit the allowance is only a forecast, which rises so that the clock runs out first.
    """

    def __init__(
        self, allowance: float, max_time: float | None, interrupted: Callable[[], bool], ranks: Ranks = ALONE
    ) -> None:
        self.allowance, self.spent, self.ranks = allowance, 0.0, ranks
        self.cut_short: str | None = None  # a reason to stop that another run of the same solve would not have
        self._start, self._max_time, self._interrupted = time.monotonic(), max_time, interrupted
        self._closing_seconds = 0.0

    def beside(self, allowance: float, spent: float) -> "Budget":
        """For other work under the same clock."""
        other = copy(self)
        other.allowance, other.spent = allowance, spent
        return other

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
        seconds = max(_TUNING.grace, _TUNING.estimate_share * (self._max_time or 0))
        return _TUNING.rate * seconds if is_late else math.inf

    @contextmanager
    def validating(self) -> Iterator[None]:
        """Where a validation takes long, training ends early enough for those that must follow it."""
        before = self.seconds
        yield
        self._closing_seconds = max(0.0, _TUNING.closing_validations * (self.seconds - before) - _TUNING.grace)

    def has_time_for_flows(self) -> bool:
        """A collective."""
        seconds_left = self._seconds_left(_TUNING.flow_slowdown)
        return seconds_left is None or seconds_left > 0

    def reason_to_stop(self, next_cost: float = 0) -> str | None:
        """A collective: the ranks' clocks and signals differ, but they must stop together.

        A step cannot be broken off, so one that would end long past the time limit is not begun.
        """
        if not self.cut_short:
            overrun = max(0.0, next_cost / (_TUNING.rate * self.ranks.count) - _TUNING.grace)
            seconds_left = self._seconds_left()
            (interrupted,) = self.ranks.any([self._interrupted()])
            late = seconds_left is not None and seconds_left <= overrun
            self.cut_short = INTERRUPTED if interrupted else OUT_OF_TIME if late else None
            if seconds_left is not None:
                self.allowance = max(self.allowance, self.spent + _TUNING.rate * self.ranks.count * seconds_left)
        return self.cut_short or (USED_UP if self.left <= 0 else None)

    def _seconds_left(self, slowdown: float = 1) -> float | None:
        """For training, by the first rank's clock."""
        if self._max_time is None:
            return None
        left = self._max_time - self.seconds - slowdown * self._closing_seconds
        return float(self.ranks.leading(torch.tensor(left, dtype=torch.float64, device="cpu")))
