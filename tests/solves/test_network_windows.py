"""Evolutions on which one network would cheat, solved by one for each window of time."""

import math
import re

import numpy as np
import pytest
import torch

import pdedsl
from pdedsl.engine import Windows
from pdedsl.report import page
from pdedsl.storage import runs
from pdedsl.storage.export.program import write_program

SEED = "time t in [0, 20]\nunknown u\nexact u = 1/(1 + (1e6 - 1)*exp(-t))\nequation u_t = u*(1 - u)\ninitial u = 1e-6\n"
SMALL = {"network": "sine", "width": 6, "depth": 2, "tol": 1e-2}


def solved(text, **chosen):
    return pdedsl.solve(pdedsl.parse(text), device="cpu", allow_failed=True, **chosen)


def assert_right(solution, bound):
    assert isinstance(solution.ansatz, Windows)
    assert solution.status == "converged"
    assert solution.errors["u"].relative_l2 < min(bound, 10 * solution.estimated_error)


@pytest.fixture(scope="module")
def grown():
    return solved(SEED, **SMALL)


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr(page, "write_report", lambda solution, folder: None)  # it takes as long as the solve


def test_a_seed_grows_and_keeps_its_relative_accuracy(grown):
    assert_right(grown, 3e-3)
    assert grown(1.0) == pytest.approx(1e-6 * math.e, rel=3e-3)
    assert grown.evaluate("u_t", math.log(1e6)) == pytest.approx(0.25, rel=3e-3)
    marched = [stage for stage in grown.history if stage.time > 0]
    assert (marched[-1].time, marched[-1].seconds_left) == (20, 0)
    assert marched[0].seconds_left > 0


def test_the_windows_are_stored_and_exported_as_one_solution(grown, tmp_path, no_report):
    times, opened = np.linspace(0, 20, 41), pdedsl.open_run(grown.save(tmp_path / "run"))
    assert (opened(times) == grown(times)).all()
    assert "windows of time" in opened.describe_ansatz()
    write_program(opened, tmp_path / "u.pt2")
    program = torch.export.load(tmp_path / "u.pt2").module()
    assert program(torch.from_numpy(times)[:, None]).numpy() == pytest.approx(grown(times), rel=1e-9)


@pytest.mark.slow
def test_a_march_that_is_stopped_says_where_and_goes_on_from_there(grown, tmp_path):
    stopped = solved(SEED, out=tmp_path / "run", stages=len(grown.history) - 3, **SMALL)
    assert stopped.status == "failed"
    assert f"ended at t = {stopped.history[-1].time:.6g}" in stopped.message
    resumed = solved(SEED, out=tmp_path / "run", resume=True, stages=100)
    assert resumed.ansatz.times == grown.ansatz.times
    assert (resumed(17.0), resumed.estimated_error) == (grown(17.0), grown.estimated_error)


@pytest.mark.slow
def test_stored_windows_are_judged_again_even_with_no_time_to_train_them(grown, tmp_path, no_report):
    assert not (grown.save(tmp_path / "run") / runs.CHECKPOINT).exists()
    resumed = solved(SEED, out=tmp_path / "run", resume=True, max_time=0)
    assert_right(resumed, 3e-3)
    assert resumed(17.0) == pytest.approx(grown(17.0), rel=1e-9)


@pytest.mark.slow
def test_a_march_goes_back_from_final_data_that_is_nil_and_stops_at_a_switch():
    model = """
        time t in [0, 70]
        unknown u
        exact u = if(t < 53, 1 - cos(t - 53), 0)
        equation u_tt + u = if(t < 53, 1, 0)
        final u = 0
        final u_t = 0"""
    solution = solved(model, network="plain", width=8, depth=2, tol=1e-2)
    assert_right(solution, 1e-2)
    assert min(abs(time - 53) for time in solution.ansatz.times) < 1e-9


@pytest.mark.slow
def test_a_field_that_all_but_dies_comes_back():
    model = "time t in [0, 12]\nunknown u\nexact u = exp(t^2/2 - 6*t)\nequation u_t = (t - 6)*u\ninitial u = 1\n"
    assert_right(solved(model, **SMALL), 1e-2)


@pytest.mark.slow
def test_a_solution_that_leaves_an_unstable_one_is_trusted_only_so_far():
    model = "time t in [0, 60]\nunknown u\nequation u_t = u + cos(t) - sin(t)\ninitial u = 0\n"
    solution = solved(model, **SMALL)
    until = float(re.search(r"trusted only up to t = ([\d.]+)", solution.message)[1])
    assert solution.status == "failed"
    assert 4 < until < 40
    assert solution(until) == pytest.approx(math.sin(until), abs=0.3)


@pytest.mark.slow
def test_a_family_of_seeds_that_only_a_network_takes():
    model = """
        time t in [0, 25]
        parameter r in [0.9, 1.1], K in [1, 2], s in [1e-6, 2e-6], h in [0, 0.1]
        unknown u
        let g = r - h
        exact u = K*g/r/(1 + (K*g/r/s - 1)*exp(-g*t))
        equation u_t = r*u*(1 - u/K) - h*u
        initial u = s"""
    assert_right(solved(model, tol=1e-3), 1e-3)


def test_growth_that_hides_behind_a_small_residual_is_seen_with_many_inputs():
    model = """
        time t in [0, 22]
        parameter c in [1, 2]^4
        unknown u
        equation u_t = u - c1
        initial u = c1 + 1e-8*c2"""
    solution = solved(model, stages=1, width=4, depth=1)
    assert solution.residual < 1e-4
    assert solution.status == "failed"
