"""The quick part of tests/benchmarks/accuracy.py, which holds the digits that default solves reach."""

import math
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

import pdedsl
from pdedsl.support.resources import bundled_models

benchmark = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "accuracy.py")))


@pytest.mark.parametrize("name", ["beam_mm", "periodic_strip"])
def test_a_default_solve_has_six_digits_and_an_honest_estimate(name):
    solution = pdedsl.solve(pdedsl.load(name), device="cpu")
    assert max(error.relative_l2 for error in solution.errors.values()) < 1e-6
    assert benchmark.faults(name, solution.summary()) == []


@pytest.mark.parametrize("name", sorted({*bundled_models(), *benchmark.BOUNDS}))
def test_each_field_of_a_bundled_model_has_a_truth_and_a_bound(name):
    problem = pdedsl.load(name)
    assert {*problem.exact, *problem.references} == set(problem.fields)
    assert set(problem.fields) <= set(benchmark.BOUNDS[name])


@pytest.mark.parametrize(
    ("error", "estimate", "status", "words"),
    [
        (2e-6, 2e-6, "converged", "over its bound"),
        (math.nan, math.nan, "budget", "over its bound"),
        (2e-7, 1e-8, "converged", "10 times the estimate"),
        (1e-7, 1e-7, "failed", "failed"),
    ],
)
def test_the_benchmark_notices_each_kind_of_fault(error, estimate, status, words):
    summary = {"status": status, "estimated_error": estimate, "errors": {"w": {"relative_l2": error}}}
    (fault,) = benchmark.faults("beam_mm", summary)
    assert words in fault
