"""Constants and fields that patches infer from data, against the truth and against ordinary least squares."""

import math
from itertools import count

import numpy as np
import pytest
import torch
from scipy.integrate import solve_ivp
from scipy.optimize import curve_fit

import pdedsl
from pdedsl.storage import runs
from pdedsl.storage.export.program import write_program

NOISE = np.random.default_rng(3).normal(size=120)
TIMES = np.linspace(0.1, 3, 30)
DECAY = "time t in [0, 3]\nunknown u\ninitial u = 1\n"
ROD = "domain x in [0, 1]\nunknown u\nboundary u = 0\n"
X = TIMES / 3.1
DECAYED = np.exp(-0.7 * TIMES) + 0.003 * NOISE[:30]
SAGGED = X * (1 - X) / 2 + 0.001 * NOISE[:30]


def solved(text, **chosen):
    return pdedsl.solve(pdedsl.parse(text), device="cpu", allow_failed=True, **{"network": "patches"} | chosen)


def integrated(rates, start, times):
    return solve_ivp(lambda t, y: rates(t, *y), (0, times[-1]), start, "DOP853", times, rtol=1e-10, atol=1e-10).y


def assert_found(solution, **truth):
    assert solution.status == "budget" and "noise" in solution.message
    for name, true in truth.items():
        value, standard_error = solution.inferred[name]
        assert abs(value - true) < 3.5 * standard_error < 0.1 * (abs(true) or 1)


def test_the_values_and_standard_errors_are_those_of_least_squares(data):
    def logistic(t, r, start):
        return 1 / (1 + (1 / start - 1) * np.exp(-r * t))

    measured = logistic(TIMES, 3, 0.02) + 0.005 * NOISE[:30]
    values, covariance = curve_fit(logistic, TIMES, measured, (3, 0.02))
    model = "time t in [0, 4]\nunknown u\ninfer r = 2\ninfer u0 = 0.1\nequation u_t = r*u*(1 - u)\ninitial u = u0\n"
    solution = solved(model + data(t=TIMES, u=measured), network="auto")
    found, standard_errors = np.array(list(solution.inferred.values())).T
    assert solution.ansatz.kind == "patches" and all(stage.weights < 500 for stage in solution.history)
    assert (abs(found - values) < 0.05 * standard_errors).all()
    assert standard_errors == pytest.approx(np.sqrt(covariance.diagonal()), rel=0.01)
    assert solution(3.9) == pytest.approx(logistic(3.9, *found), rel=1e-5)


def test_each_table_counts_by_its_own_noise(data):
    model = ROD + "unknown v\ninfer s = 3\nequation -u_xx = s\nequation v = u\n"
    solution = solved(model + data(x=X, u=SAGGED, v=X * (1 - X) / 2 + 0.03 * NOISE[30:60]))
    noise = list(solution.noise.values())
    assert noise == pytest.approx([0.001, 0.03], rel=0.3)
    assert solution.inferred["s"].standard_error == pytest.approx(noise[0] / np.linalg.norm(X * (1 - X) / 2), rel=0.05)


@pytest.mark.slow
def test_many_periods_do_not_trap_a_frequency_that_is_twice_too_high(data):
    times = np.linspace(0.3, 30, 120)
    model = "time t in [0, 30]\nunknown u\ninfer k = 16\ninfer c = 0.1\nequation u_tt + c*u_t + k*u = 0\n"
    table = data(t=times, u=np.cos(2 * times) + 0.02 * NOISE)
    assert_found(solved(model + "initial u = 1\ninitial u_t = 0\n" + table), k=4, c=0)


def test_exact_data_gives_all_the_digits_that_are_asked_for(data):
    table = data(x=X, t=X[::-1] ** 2, u=np.exp(-0.2 * np.pi**2 * X[::-1] ** 2) * np.sin(np.pi * X))
    solution = solved(ROD + "time t in [0, 1]\ninfer k = 0.3\nequation u_t = k*u_xx\ninitial u = sin(pi*x)\n" + table)
    assert solution.status == "converged"
    assert solution.inferred["k"].value == pytest.approx(0.2, rel=3 * solution.estimated_error)


@pytest.mark.parametrize("true", [1e-9, 1e9])
def test_a_guess_may_be_nine_orders_off(data, true):
    assert_found(solved(ROD + "infer E = 1\nequation -E*u_xx = 1\n" + data(x=X, u=SAGGED / true)), E=true)


def test_constants_that_the_data_cannot_tell_apart_are_named(data):
    model = ROD + "infer a = 2\ninfer b = 3\ninfer c = 1\nequation -u_xx = a*b + c*x\n"
    solution = solved(model + data(x=X, u=SAGGED), network="auto")
    assert (solution.status, solution.ansatz.kind) == ("failed", "patches")
    assert "`a`, `b` can change" in solution.message


@pytest.mark.parametrize("constant", ["infer s = 1", "const s = 1"])
def test_a_model_that_does_not_fit_fails(data, constant):
    solution = solved(ROD + f"{constant}\nequation -u_xx = s\n" + data(x=X, u=SAGGED + 0.03 * np.sin(2 * np.pi * X)))
    assert solution.status == "failed" and "misfit" in solution.message


def test_one_row_leaves_the_standard_error_unknown(data):
    solution = solved(ROD + "infer s = 1\nequation -u_xx = s\n" + data(x=[0.5], u=[0.25]))
    assert solution.inferred["s"].value == pytest.approx(2) and math.isnan(solution.inferred["s"].standard_error)
    assert "too few rows" in solution.message


def test_a_run_is_interrupted_resumed_and_stored(data, tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "_write_report", lambda solution, folder: None)
    model, calls = DECAY + "infer k = 2\nequation u_t = -k*u\n" + data(t=TIMES, u=DECAYED), count()
    first = solved(model, out=tmp_path / "run", interrupted=lambda: next(calls) > 5)
    assert first.status == "failed" and "interrupted" in first.message
    assert_found(solution := solved(model, out=tmp_path / "run", resume=True), k=0.7)
    stored = pdedsl.open_run(tmp_path / "run")
    assert stored.inferred == solution.inferred
    assert stored.evaluate("u_t + k*u", TIMES) == pytest.approx(0 * TIMES, abs=1e-6)


def test_a_constant_needs_data_and_a_complete_problem(data):
    with pytest.raises(pdedsl.InputError, match="`infer` without `data`"):
        solved(ROD + "infer s = 1\nequation -u_xx = s\nconstraint u = 1 at 0.5\n")
    with pytest.raises(pdedsl.InputError, match="no equation"):
        solved(ROD + "unknown f\ninfer s = 1\nequation -u_xx = s + f\n" + data(x=X, u=SAGGED))


@pytest.mark.parametrize(("noise", "most"), [(0, 1e-6), (1e-3, 0.03)])
def test_a_source_is_found_as_a_field_with_a_fair_estimate(data, noise, most):
    model = DECAY + "unknown f\nexact f = cos(t) - sin(t)\nequation u_t + u = f\n"
    solution = solved(model + data(t=TIMES, u=np.cos(TIMES) + noise * NOISE[:30]))
    assert solution.status != "failed"
    assert solution.errors["f"].relative_l2 < 2 * solution.estimated_error < 2 * most


def test_a_field_is_not_continued_to_where_nothing_is_measured(data):
    solution = solved(DECAY + "unknown f\nequation u_t + u = f\n" + data(t=TIMES / 2, u=1 + TIMES))
    assert solution.status == "failed" and "nothing is measured near t = 2.9" in solution.message


def test_data_stands_in_for_missing_conditions(data):
    model = "domain x in [0, 3]\nunknown u\nexact u = sin(4*x + 1) + x/16\nequation u_xx + 16*u = x\n"
    solution = solved(model + data(x=TIMES, u=np.sin(4 * TIMES + 1) + TIMES / 16 + 0.01 * NOISE[:30]))
    assert solution.errors["u"].relative_l2 < 2 * solution.estimated_error < 0.03
    assert "not unique" in solved("domain x in [0, 1]\nunknown u\nequation u_xx = x\n" + data(x=[0.3], u=[1])).message


@pytest.mark.slow
def test_a_conductivity_field_is_recovered_and_resumed(tmp_path):
    problem = pdedsl.load("infer_conductivity")
    pdedsl.solve(problem, out=tmp_path / "run", stages=2, network="patches")
    assert pdedsl.solve(problem, out=tmp_path / "run", resume=True, stages=9).errors["a"].relative_l2 < 1e-5


@pytest.mark.slow
def test_a_constant_is_reported_and_exported(data, tmp_path):
    stored = solved(DECAY + "infer k = 2\nequation u_t = -k*u\n" + data(t=TIMES, u=DECAYED), out=tmp_path / "run")
    assert f"{stored.inferred['k'].value:.9g}" in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    write_program(stored, tmp_path / "k.pt2", "k*u")
    exported = torch.export.load(tmp_path / "k.pt2").module()(torch.tensor(TIMES)[:, None])
    assert exported.numpy() == pytest.approx(stored.inferred["k"].value * stored(TIMES))


@pytest.mark.slow
@pytest.mark.parametrize(("beta", "gamma"), [(0.6, 0.05), (0.15, 0.2)], ids=["too fast", "no outbreak"])
def test_an_epidemic_from_ten_cases(data, beta, gamma):
    days = np.arange(1.0, 121)
    _, ill = integrated(lambda t, s, i: [-0.3e-6 * s * i, 0.3e-6 * s * i - 0.1 * i], [1e6, 10], days)
    model = f"time t in [0, 200]\nunknown S, I\ninfer b = {beta}\ninfer g = {gamma}\ninitial S = 1e6\ninitial I = 10\n"
    model += "equation S_t = -b*S*I/1e6\nequation I_t = b*S*I/1e6 - g*I\n"
    assert_found(solved(model + data(t=days, I=ill + 3000 * NOISE)), b=0.3, g=0.1)


@pytest.mark.slow
def test_predators_and_prey_over_six_cycles(data):
    times = np.linspace(0.5, 60, 120)
    prey, _ = integrated(lambda t, u, v: [1.1 * u - 0.4 * u * v, 0.1 * u * v - 0.4 * v], [10, 3], times)
    model = "time t in [0, 60]\nunknown u, v\ninfer a = 2.2\ninfer d = 0.2\ninitial u = 10\ninitial v = 3\n"
    model += "equation u_t = a*u - 0.4*u*v\nequation v_t = 0.1*u*v - d*v\n"
    assert_found(solved(model + data(t=times, u=prey + 0.2 * NOISE)), a=1.1, d=0.4)


@pytest.mark.slow
def test_a_rate_is_found_from_a_guess_at_which_all_has_decayed(data):
    assert_found(solved(DECAY + "infer k = 1e9\nequation u_t = -k*u\n" + data(t=TIMES, u=DECAYED)), k=0.7)
