"""Long, stiff, switched and chaotic problems, which are marched through in windows."""

import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import pdedsl

KINDS = {
    "a hundred periods": "time t in [0, 400]; unknown u; exact u = cos(sqrt(2)*t); equation u_tt + 2*u = 0; "
    "initial u = 1; initial u_t = 0",
    "a seed that grows by twelve orders": "time t in [0, 40]; unknown u; exact u = 1/(1 + (1e12 - 1)*exp(-t)); "
    "equation u_t = u*(1 - u); initial u = 1e-12",
    "a decay and a recovery in space": "domain x in [0, 1]; time t in [0, 14]; unknown u; "
    "exact u = sin(pi*x)*exp(t^2/2 - 7*t); equation u_t = u_xx + (t - 7 + pi^2)*u; initial u = exact; boundary u = 0",
    "backwards from a final condition": "domain x in [0, 1]; time t in [0, 1]; unknown u; "
    "exact u = sin(pi*x)*exp(t - 1); equation u_t + u_xx/pi^2 = 0; final u = exact; boundary u = 0",
    "a wave that goes round and round": "domain x in [0, 1]; time t in [0, 4]; unknown u; "
    "exact u = exp(sin(2*pi*(x - t))); equation u_t + u_x = 0; initial u = exact; periodic x",
    "a parameter": "time t in [0, 10]; parameter k in [0.5, 2]; unknown u; exact u = exp(-k*t); "
    "equation u_t = -k*u; initial u = 1",
    "a potential with no rate of its own": "domain x in [0, 1]; time t in [0, 1]; unknown u, p; "
    "exact u = exp(-t)*cos(pi*x); exact p = exp(-t)*cos(pi*x); equation u_t - u_xx + p = manufactured; "
    "equation p_xx = -pi^2*u; initial u = exact; boundary dn(u) = 0; boundary dn(p) = 0; constraint mean(p) = 0",
}
SQUARE = "domain (x, y) in [0, 1]^2; time t in [0, 1]; unknown u; "
IN_STAGES = {
    "round a hole": "domain (x, y) in [0, 1]^2 - ball([0.5, 0.4], 0.2); time t in [0, 1]; unknown u; "
    "exact u = sin(x + 2*y)*exp(-t); equation u_t - laplace(u) + u^2 = manufactured; initial u = exact; "
    "boundary dn(u) + u = manufactured",
    "a damped wave, backwards": SQUARE + "exact u = sin(pi*x)*sin(pi*y)*cos(5*(t - 1)); "
    "equation u_tt - laplace(u) - u_t = manufactured; final u = exact; final u_t = 0; boundary u = 0",
    "a potential with no rate of its own": SQUARE + "unknown p; exact u = exp(-t)*cos(pi*x)*y^2; "
    "exact p = sin(t)*cos(pi*x); equation u_t - laplace(u) + p = manufactured; equation laplace(p) + u = manufactured; "
    "initial u = exact; boundary u = exact; boundary dn(p) = 0; constraint mean(p) = 0",
}


def solve(text, **settings):
    return pdedsl.solve(pdedsl.parse(text.replace("; ", "\n")), **settings)


@pytest.mark.parametrize("text", KINDS.values(), ids=KINDS)
def test_it_is_solved_to_its_tolerance(text):
    solution = solve(text, tol=1e-5)
    assert (solution.ansatz.kind, solution.status) == ("patches", "converged")
    assert solution.errors["u"].relative_l2 < max(5 * solution.estimated_error, 1e-11)


@pytest.mark.parametrize("text", IN_STAGES.values(), ids=IN_STAGES)
def test_a_plane_is_marched_in_stages(text):
    solution = solve(text, tol=1e-3)
    assert (solution.ansatz.kind, solution.status) == ("patches", "converged")
    assert max(each.relative_l2 for each in solution.errors.values()) < 5 * solution.estimated_error
    assert solution.ansatz.series_axis == 2


def test_a_start_with_a_curved_edge_keeps_its_mass():
    text = SQUARE + "equation u_t = laplace(u); initial u = if(x^2 + y^2 < 0.4, 1, 0); boundary dn(u) = 0"
    assert solve(text.replace("t in [0, 1]", "t in [0, 3]"), tol=0.03)([[0.3, 0.8, 3]]) == pytest.approx(
        0.1 * math.pi, 1e-3
    )


def test_an_obstacle_is_met_where_it_should_be():
    solution = solve(
        "domain x in [0, 2]; time t in [0, 1]; unknown u; let s = max(x - 1.2 + t/2, 0); "
        "equation min(u_t - u_xx + 1, u) = 0; initial u = 4*(exp(s/2) - 1) - 2*s; boundary u = 4*(exp(s/2) - 1) - 2*s",
        tol=1e-3,
    )
    x = np.linspace(0, 2, 41)
    s = (x - 0.7).clip(min=0)
    assert solution(np.stack([x, 1 + 0 * x], 1)).ravel() == pytest.approx(4 * np.expm1(s / 2) - 2 * s, abs=1e-3)


def test_stiff_kinetics_agree_with_an_implicit_runge_kutta_method():
    solution = solve(
        "time t in [0, 1e4]; unknown a, b, c; equation a_t = -0.04*a + 1e4*b*c; "
        "equation b_t = 0.04*a - 1e4*b*c - 3e7*b^2; equation c_t = 3e7*b^2; initial a = 1; initial b = 0; initial c = 0"
    )

    def rates(_, y):
        back, on = 1e4 * y[1] * y[2], 3e7 * y[1] ** 2
        return [back - 0.04 * y[0], 0.04 * y[0] - back - on, on]

    times = np.geomspace(1e-2, 1e4, 7)
    expected = solve_ivp(rates, (0, 1e4), [1, 0, 0], "Radau", times, rtol=1e-9, atol=1e-16).y.T
    assert np.allclose(solution(times), expected, rtol=1e-5, atol=0)


def test_windows_end_on_each_switch():
    solution = solve("time t in [0, 100]; unknown u; equation u_t = if(sin(t) > 0, 1, 0); initial u = 0")
    assert solution([31 * math.pi, 31.5 * math.pi]) == pytest.approx([16 * math.pi] * 2, rel=1e-11)


def test_a_seed_that_no_error_shows_comes_up_all_the_same():
    text = "time t in [0, 1]; unknown u; equation u_t = 4000*(u - 1)*(2 - u); initial u = 1 + 1e-9"
    assert solve(text, tol=1e-3)([0.004, 0.5]) == pytest.approx([1.0088, 2], abs=1e-3)


def test_blow_up_is_reported_with_its_time():
    solution = solve("time t in [0, 2]; unknown y; equation y_t = y^3; initial y = 1", allow_failed=True)
    assert solution.status == "failed" and "`y` grows without bound near t = 0.5\n" in solution.message


def test_an_unstable_orbit_is_trusted_only_up_to_a_time():
    text = "time t in [0, 60]; unknown y; equation y_t = y - sin(t) + cos(t); initial y = 0"
    solution = solve(text, allow_failed=True)
    assert solution.status == "failed" and "can be trusted only up to t = " in solution.message
    horizon = float(solution.message.partition("t = ")[2].split()[0])
    assert horizon > 15 and abs(solution(horizon) - math.sin(horizon)) < 0.2


def test_an_interrupted_march_goes_on_from_where_it_was(tmp_path):
    text, calls = KINDS["a hundred periods"], iter(range(10**6))
    first = solve(text, out=tmp_path, interrupted=lambda: next(calls) > 40, allow_failed=True)
    assert first.status == "failed" and 0 < first.history[-1].time < 400
    whole, resumed = solve(text), solve(text, out=tmp_path, resume=True)
    assert resumed.errors["u"].relative_l2 < 1e-7 and resumed.history[-1].steps < whole.history[-1].steps + 20


def test_weights_and_steps_are_linear_in_the_span():
    short, long = (solve(KINDS["a hundred periods"].replace("400", span), stages=1, tol=1e-4) for span in ("80", "800"))
    assert 7 < long.ansatz.size / short.ansatz.size < 13 and long.history[-1].steps < 13 * short.history[-1].steps
