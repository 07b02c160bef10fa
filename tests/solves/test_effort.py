"""A tolerance or a time limit sets how much work is done. The clocks here are made up, so nothing is timed."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

import pdedsl
from pdedsl.engine.loss.sizes import Sizes
from pdedsl.engine.runtime import budget
from pdedsl.engine.strategy import training
from pdedsl.storage import runs

WAVE = pdedsl.parse("""\
domain x in [0, 1]
unknown u
exact u = sin(20*x)*exp(x)
equation -u_xx = manufactured
boundary u = exact
""")
SMALL = {"width": 5, "depth": 2, "network": "sine", "device": "cpu"}
USED_UP = "allowance of work was used up"


@pytest.fixture(autouse=True)
def little_work(monkeypatch):
    """The default allowance lasts about a stage."""
    monkeypatch.setattr(Sizes, "allowance", 2e9)
    monkeypatch.setattr(runs, "_write_report", lambda solution, folder: None)


@pytest.fixture
def ticking(monkeypatch):
    """Options for a solve in which each stage takes a hundredth of a second, however much work it does."""
    stages = []
    monkeypatch.setattr(budget, "time", SimpleNamespace(monotonic=lambda: len(stages) / 100))
    return {"progress": stages.append}


@pytest.fixture
def usual(tmp_path):
    solution = pdedsl.solve(WAVE, out=tmp_path, **SMALL)
    assert USED_UP in solution.message
    return solution


def gained(later, earlier):
    return later.errors["u"].relative_l2 < earlier.errors["u"].relative_l2 / 3


def test_a_tighter_tolerance_buys_accuracy(usual):
    assert gained(pdedsl.solve(WAVE, tol=1e-11, **SMALL), usual)


def test_a_time_limit_is_used_to_its_end(usual, ticking):
    solution = pdedsl.solve(WAVE, max_time=0.055, **ticking, **SMALL)
    assert "time limit" in solution.message
    assert len(solution.history) == 6
    assert gained(solution, usual)


def test_resuming_gains_only_if_more_is_asked_for(usual, tmp_path):
    assert len(pdedsl.solve(WAVE, out=tmp_path, resume=True).history) == len(usual.history)
    assert gained(pdedsl.solve(WAVE, out=tmp_path, resume=True, tol=1e-11), usual)


def test_a_tighter_tolerance_goes_on_from_a_time_limit_that_bought_more(usual, ticking, tmp_path):
    timed = pdedsl.solve(WAVE, out=tmp_path, resume=True, max_time=0.045, **ticking)
    assert gained(timed, usual)
    assert pdedsl.solve(WAVE, out=tmp_path, resume=True, tol=9e-8).history[-1].steps > timed.history[-1].steps


def test_a_stall_ends_a_solve_before_its_time_limit(ticking):
    solution = pdedsl.solve(WAVE, max_time=0.6, **ticking, **SMALL | {"width": 2, "depth": 1})
    assert "stopped gaining" in solution.message


def test_a_loose_tolerance_is_noticed_although_the_indicator_is_gloomy(monkeypatch):
    norms_of = training.norms_of
    monkeypatch.setattr(training, "norms_of", lambda *given: replace(norms_of(*given), indicator=1e30))
    monkeypatch.setattr(Sizes, "allowance", 4e10)
    solution = pdedsl.solve(WAVE, tol=1e-2, stages=12, **SMALL)
    assert solution.status == "converged"
    assert len(solution.history) < 6
