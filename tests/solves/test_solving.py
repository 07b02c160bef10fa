"""What every solve promises, whatever the problem."""

import functools

import numpy as np
import pytest
import torch

import pdedsl

SINE = "domain x in [0, 1]\nunknown u\nexact u = sin(3*x)\nequation -u_xx = manufactured\nboundary u = exact\n"
SQUARE = "domain x in [-1, 1], y in [-1, 1]\nunknown u\n"
PEAK = SQUARE + "exact u = exp(-50*((x - 0.3)^2 + y^2))\nequation -laplace(u) = manufactured\nboundary u = exact\n"
BRIEF = {"stages": 1, "width": 6, "depth": 2}
NETWORK = {"sampler": "das-r"}
either_way = pytest.mark.parametrize(
    "way", [{}, pytest.param(NETWORK, marks=pytest.mark.slow)], ids=["default", "network"]
)
POINTS = np.random.default_rng(0).uniform(-1, 1, (50, 2))


def solved(text, **chosen):
    return pdedsl.solve(pdedsl.parse(text), **{"device": "cpu"} | chosen)


@either_way
def test_an_easy_problem_converges_and_stops_by_itself(way):
    solution = solved(SINE, **way)
    x = np.linspace(0, 1, 101)
    assert solution.status == "converged"
    assert solution.estimated_error <= 1e-7
    assert np.abs(solution(x) - np.sin(3 * x)).max() < 1e-6


@pytest.mark.parametrize(("way", "work"), [({}, "weights"), (NETWORK, "steps")], ids=["default", "network"])
def test_a_looser_tolerance_takes_less_work_and_is_met(way, work):
    loose, tight = (solved(PEAK, tol=tol, **way) for tol in (1e-2, 1e-5))
    assert loose.status == tight.status == "converged"
    assert getattr(loose.history[-1], work) < getattr(tight.history[-1], work)
    assert loose.errors["u"].relative_l2 < 3e-2
    assert tight.errors["u"].relative_l2 < 3e-5


def test_the_seed_decides_the_result():
    first, again, other = (solved(PEAK, seed=seed, **BRIEF)(POINTS) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("way", [{"stages": 2}, BRIEF], ids=["default", "network"])
def test_a_source_written_by_hand_gives_the_solution_that_exact_does(way):
    by_hand = SQUARE + "equation -laplace(u) + u^3 = 9*sin(3*x) - 2 + (sin(3*x) + y^2)^3\nboundary u = sin(3*x) + y^2\n"
    derived = SQUARE + "exact u = sin(3*x) + y^2\nequation -laplace(u) + u^3 = manufactured\nboundary u = exact\n"
    without, with_exact = solved(by_hand, **way), solved(derived, **way)
    assert not without.errors
    assert np.array_equal(without(POINTS), with_exact(POINTS))
    assert without.estimated_error == with_exact.estimated_error


@pytest.mark.parametrize("way", [{}, BRIEF], ids=["default", "network"])
def test_boundary_data_is_read_on_the_boundary_alone(way):
    model = SQUARE + "equation laplace(u) = 0\nboundary u = x*y + if(max(abs(x), abs(y)) < 0.999, {}, 0)\n"
    assert np.array_equal(*(solved(model.format(inside), **way)(POINTS) for inside in (1, -1000)))


@functools.cache
def error_in_units(length, time, size, offset, **chosen):
    """The largest error, as a share of the solution's variation."""
    model = (
        f"const L = 1e{length}\nconst T = 1e{time}\nconst U = 1e{size}\nconst C = {offset}*U\n"
        "domain x in [3*L, 4*L]\ntime t in [0, T]\nunknown u\n"
        "exact u = C + U*sin(2*x/L)*exp(-t/T)\n"
        "equation u_t + (u - C)*u_x*L/(U*T) - L^2/T*u_xx = manufactured\n"
        "initial u = exact\nboundary u = exact on x = 3*L\nboundary u + L*dn(u) = exact on x = 4*L\n"
    )
    return solved(model, **chosen).errors["u"].max / 10.0**size


@pytest.mark.parametrize("units", [(-9, 7, -5, 0), (8, -9, 9, 0), (6, 9, -9, 0), (-3, -6, 2, 293)], ids=str)
def test_units_do_not_matter(units):
    assert error_in_units(*units) < 1e-6


@pytest.mark.parametrize("units", [(-9, 7, -5, 293), (8, -9, 9, 0)], ids=str)
def test_units_do_not_matter_to_the_network(units):
    chosen = NETWORK | {"stages": 2, "tol": 0}
    dimensionless = error_in_units(0, 0, 0, 0, **chosen)
    assert dimensionless < 1e-4
    # Rounding sends twins down different paths, so they agree in their accuracy and not in every digit.
    assert error_in_units(*units, **chosen) < 10 * dimensionless


@pytest.mark.parametrize(
    ("chosen", "bound"),
    [
        ({"network": "plain", "stages": 6}, 3e-2),
        ({"dtype": "float32"}, 1e-3),
        ({"network": "mlp", "width": 10, "depth": 3}, 1e-1),
    ],
    ids=str,
)
def test_each_choice_of_parts_solves_a_peak(chosen, bound):
    assert solved(PEAK, **{"stages": 3} | chosen).errors["u"].relative_l2 < bound


def test_keywords_override_the_solver_statement():
    solution = solved(SINE + "solver stages = 1, width = 4, seed = 5\n", seed=6)
    assert (solution.settings.seed, solution.ansatz.width, len(solution.history)) == (6, 4, 2)


def test_an_interrupted_solve_keeps_its_best_network():
    seen = []
    solution = solved(PEAK, progress=seen.append, interrupted=lambda: len(seen) > 2, **NETWORK)
    assert seen == list(solution.history)
    assert len(seen) == 3
    assert "interrupted" in solution.message
    assert solution.errors["u"].relative_l2 < 1e-2


def test_an_interrupted_solve_keeps_its_best_patches():
    seen = []
    solution = solved(PEAK, progress=seen.append, interrupted=lambda: bool(seen) and seen[-1].estimate < 1e-2)
    assert seen == list(solution.history)
    assert (solution.status, solution.ansatz.kind) == ("budget", "patches")
    assert "interrupted" in solution.message
    assert solution.errors["u"].relative_l2 < 1e-2


@either_way
def test_no_time_at_all_is_a_failure_and_not_an_answer(way):
    solution = solved(PEAK, max_time=0, **way)
    assert solution.status == "failed"
    assert "time limit" in solution.message


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("way", [{"stages": 2}, BRIEF], ids=["default", "network"])
def test_the_library_is_silent_and_leaves_torch_as_it_was(capfd, way):
    def state():
        return (
            torch.get_default_dtype(),
            torch.get_num_threads(),
            torch.is_grad_enabled(),
            torch.get_rng_state().tolist(),
        )

    before = state()
    solved(PEAK, **way)
    assert state() == before
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"sead": 1}, "did you mean `seed`"),
        ({"sampler": "das"}, "one of das-r, das-g, uniform"),
        ({"width": 2.5}, "whole number"),
        ({"tol": float("nan")}, "from 0 to 1"),
        ({"width": 512}, "would need .* GB"),
    ],
    ids=str,
)
def test_bad_settings_are_refused(chosen, message):
    with pytest.raises(pdedsl.InputError, match=message):
        solved(SINE, **chosen)
