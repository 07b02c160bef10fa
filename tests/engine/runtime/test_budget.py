"""From a tolerance and a time limit to an allowance of work."""

from types import SimpleNamespace

import pytest

from pdedsl.engine.runtime import budget
from pdedsl.engine.runtime.budget import OUT_OF_TIME, Budget, allowance_for


@pytest.mark.parametrize(("tol", "factor"), [(1, 1), (1e-3, 1), (1e-7, 1), (1e-8, 2), (1e-12, 6), (0, 10)])
def test_each_extra_digit_adds_the_default_allowance(tol, factor):
    assert allowance_for(3e12, tol, None) == pytest.approx(factor * 3e12)


def test_a_time_limit_raises_the_allowance_in_proportion_and_never_lowers_it():
    assert allowance_for(3e12, 1e-7, 0) == 3e12 < allowance_for(3e12, 1e-7, 3600) == 2 * allowance_for(3e12, 1e-7, 1800)


def test_under_a_time_limit_only_the_clock_stops_the_work(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(budget, "time", clock)
    timed, counted = Budget(1e12, 10, lambda: False), Budget(1e12, None, lambda: False)
    timed.spent = counted.spent = 1e15
    assert "used up" in counted.reason_to_stop()
    assert timed.reason_to_stop() is None
    assert timed.left > 0
    clock.monotonic = lambda: 10
    assert timed.reason_to_stop() == OUT_OF_TIME
