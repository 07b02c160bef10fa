"""Families, integrals and inverse problems, against answers that are known in closed form."""

import numpy as np
import pytest

import pdedsl

HEAT = "domain x in [0, 1]\ntime t in [0, 1]\nunknown u\ninitial u = sin(pi*x)\nboundary u = 0\n"
SQUARE = "domain x in [0, 1], y in [0, 1]\nunknown u\nboundary u = 0\n"
X, Y = np.random.default_rng(0).random((2, 200))
SMALL = {"width": 8, "depth": 2, "points": 400}
NOISE = np.random.default_rng(1).normal(size=200)


def solved(text, **chosen):
    return pdedsl.solve(pdedsl.parse(text), device="cpu", **chosen)


def test_one_solve_covers_a_family_and_its_sensitivity():
    solution = solved(
        "time t in [0, 1]\nparameter k in [1, 3]\nunknown u\nequation u_t = -k*u\ninitial u = 1\n", stages=3
    )
    points = np.column_stack([X, 1 + 2 * Y])
    assert solution(points) == pytest.approx(np.exp(-points.prod(1)), abs=1e-6)
    assert solution.evaluate("u_k", points) == pytest.approx(-X * np.exp(-points.prod(1)), abs=1e-4)


@pytest.mark.parametrize("way", [{"network": "patches"}, {"sampler": "das-r"}], ids=["patches", "network"])
def test_a_density_has_unit_mass_at_every_value_of_a_parameter(way):
    solution = solved(
        "domain x in [-2, 2]\nparameter T in [0.5, 1]\nunknown p\nexact p = exp(-x^2/T)/(sqrt(pi*T)*erf(2/sqrt(T)))\n"
        "equation diff(2*x*p, x) + T*p_xx = 0\nboundary T*p_x + 2*x*p = 0\nconstraint integral(p) = 1\n",
        stages=3,
        **way,
    )
    assert solution.errors["p"].relative_l2 < 1e-5


def test_patches_join_the_top_degree_along_a_parameter():
    solution = solved(
        "domain x in [0, 1], y in [0, 1]\nparameter a in [1, 3]\nunknown u\nexact u = cos(a*x)*y^2 - sin(a)/a/3\n"
        "equation -laplace(u) = manufactured\nboundary dn(u) = exact\nconstraint mean(u) = 0\n",
        stages=1,
        network="patches",
    )
    assert solution.errors["u"].relative_l2 < solution.estimated_error < 0.05


def test_the_nodes_of_an_integral_move_to_a_peak_that_a_fixed_rule_misses():
    solution = solved(
        "domain x in [-5, 5]^5\nunknown p\ninfer c = 1\nexact c = pi^(-5/2)\n"
        "equation p = c*exp(-|x|^2)\nconstraint integral(p) = 1\n",
        stages=4,
        width=8,
    )
    assert solution.errors["c"].relative_l2 < 1e-2


@pytest.mark.parametrize("way", [{}, {"sampler": "das-r"}], ids=["default", "network"])
def test_the_estimate_sees_the_error_of_a_rule_on_a_curved_shape(way):
    solution = solved(
        "domain (x, y) in ball([0, 0], 1)\nunknown u\nexact u = x*y + x^2 - 1/4\n"
        "equation -laplace(u) = manufactured\nboundary dn(u) = exact\nconstraint mean(u) = 0\n",
        stages=3,
        **way,
    )
    assert solution.errors["u"].relative_l2 < min(1e-3, 10 * solution.estimated_error)


@pytest.mark.parametrize("rows", [8, 200])
def test_a_constant_its_standard_error_and_the_noise_are_those_of_linear_regression(data, rows):
    shape = (np.sin(np.pi * X) / np.pi**2)[:rows]
    measured = 1e4 * shape + 5 * NOISE[:rows]
    (slope,), (squares,), *_ = np.linalg.lstsq(shape[:, None], measured)
    model = "domain x in [0, 1]\nunknown u\ninfer s = 0\nequation -u_xx = s*sin(pi*x)\nboundary u = 0\n"
    solution = solved(model + data(x=X[:rows], u=measured), **SMALL)
    deviation = np.sqrt(squares / (rows - 1) / (shape @ shape))
    assert (solution.status, solution.message) == (
        "budget",
        "stopped because the noise in the data limits the accuracy",
    )
    assert solution.inferred["s"].value == pytest.approx(slope, abs=0.05 * deviation)
    assert solution.inferred["s"].standard_error == pytest.approx(deviation, rel=0.05)
    assert list(solution.noise.values()) == pytest.approx([np.sqrt(squares / rows)], rel=0.01)
    assert solution.estimated_error > deviation / slope / 2


def test_a_first_guess_may_be_a_hundred_times_off(data):
    table = data(x=X, t=Y, u=np.exp(-0.02 * np.pi**2 * Y) * np.sin(np.pi * X))
    solution = solved(HEAT + "infer k = 2\nequation u_t = k*u_xx\n" + table, stages=4, **SMALL)
    assert solution.summary()["inferred"]["k"] == pytest.approx(0.02, rel=1e-3)


def test_constants_that_the_data_cannot_tell_apart_fail(data):
    table = data(x=X, t=Y, u=np.exp(-0.2 * np.pi**2 * Y) * np.sin(np.pi * X) + 0.01 * NOISE)
    assert (
        solved(HEAT + "infer k = 1\ninfer c = 1\nequation u_t = k*c*u_xx\n" + table, stages=3, **SMALL).status
        == "failed"
    )


def test_data_that_the_model_cannot_explain_is_not_taken_for_noise(data):
    table = data(x=X, t=Y, u=np.sin(np.pi * X) * np.exp(-Y) + 0.3 * Y * np.sin(3 * np.pi * X))
    assert solved(HEAT + "infer k = 1\nequation u_t = k*u_xx\n" + table, stages=5, **SMALL).status == "failed"


def test_a_coefficient_field_is_recovered_from_noisy_data_with_a_fair_estimate(data):
    solution = solved(
        SQUARE + "unknown a\nexact a = 1 + x*y*(1 - x)\nexact u = sin(pi*x)*sin(pi*y)\nboundary a = exact\n"
        "equation -div(a*grad(u)) = manufactured\n"
        + data(x=X, y=Y, u=np.sin(np.pi * X) * np.sin(np.pi * Y) + 0.003 * NOISE),
        **SMALL,
    )
    assert solution.status == "budget"
    assert solution.errors["a"].relative_l2 < min(0.02, 5 * solution.estimated_error)
    assert list(solution.noise.values()) == pytest.approx([0.003], rel=0.2)


def test_a_small_constants_error_is_measured_against_itself_and_not_its_guess(data):
    table = data(x=X, t=Y, u=np.exp(-0.002 * np.pi**2 * Y) * np.sin(np.pi * X) + 0.03 * NOISE)
    solution = solved(HEAT + "infer k = 1\nequation u_t = k*u_xx\n" + table, stages=6, **SMALL, allow_failed=True)
    assert solution.inferred["k"].standard_error > 0.1 * solution.inferred["k"].value
    assert solution.status == "failed"


def test_one_measurement_does_not_stand_in_for_two_conditions(data):
    table = data(x=X[:1], u=X[:1])
    assert (
        solved("domain x in [0, 1]\nunknown u\nequation -u_xx = sin(x)\n" + table, stages=5, sampler="das-r").status
        == "failed"
    )


def test_noisy_data_does_not_hide_conditions_that_conflict(data):
    model = "domain x in [0, 1]\nunknown u\nequation u_x = 1\nboundary u = 0 on x = 0\nboundary u = 1.05 on x = 1\n"
    assert "conflict" in solved(model + data(x=X, u=1.025 * X + 0.02 * NOISE), stages=4, sampler="das-r").message


def test_a_weighted_integral_fixes_the_amplitude_of_an_eigenfunction():
    model = "domain x in [0, 1]\nunknown u\nexact u = sin(pi*x)\nequation u_xx + pi^2*u = 0\nboundary u = 0\n"
    assert solved(model + "constraint integral(u*sin(pi*x)) = 1/2\n", stages=2).errors["u"].relative_l2 < 1e-6


@pytest.mark.parametrize("sampler", ["das-r", "uniform"])
def test_the_published_samplers_follow_nodes_that_move(sampler):
    model = "domain x in [-5, 5]^6\nunknown u\nequation laplace(u) = 0\nconstraint integral(exp(-|x|^2)*u) = 1\n"
    small = {"width": 4, "depth": 1, "points": 32, "epochs": 1, "stages": 2}
    assert solved(model + "boundary dn(u) = 0\n", preset="paper", sampler=sampler, **small).history[-1].steps == 2
