"""Problems on which a small residual means nothing. Each must be right, fail, or own up in its estimate."""

import math

import numpy as np
import pytest
from scipy.special import erfi

import pdedsl
from pdedsl.engine.runtime.budget import OUT_OF_TIME, Budget

LINE = "domain x in [0, 1]\nunknown u\n"
SQUARE = "domain x in [0, 1], y in [0, 1]\nunknown u\n"
DECAY = "time t in [0, 3]\nunknown a\ninitial a = 1\n"
TIMES = np.linspace(0.1, 3, 30)
NOISY = np.exp(-0.7 * TIMES) + 0.005 * np.random.default_rng(0).normal(size=30)
SMALL = {"width": 6, "depth": 2, "points": 128}
NETWORK = {"sampler": "das-r"}
either_way = pytest.mark.parametrize(
    "way", [{}, pytest.param(NETWORK, marks=pytest.mark.slow)], ids=["default", "network"]
)


def solved(text, **chosen):
    return pdedsl.solve(pdedsl.parse(text), device="cpu", allow_failed=True, **chosen)


# Each model, a point, and the right value there, which is about as large as the solution gets.
HIDDEN = {
    "a soft heater": (
        "domain (x, y) in ball([0, 0], 1)\nunknown u\nboundary u = 0\n"
        "equation -laplace(u) = 1 + 1e6*(1 - erf((sqrt(x^2 + y^2) - 0.001)/0.0001))/2\n",
        [0.2, 0],
        0.24 - 1.005 * math.log(0.2) / 2,  # the soft edge adds half a per cent of heat
    ),
    "a faint pulse": (
        "time t in [0, 1000]\nunknown c\nequation c_t = 0.001 + 1/(1 + ((t - 333)/0.001)^2)\ninitial c = 0\n",
        1000,
        1 + (math.atan(333e3) + math.atan(667e3)) / 1000,
    ),
    "a soft interface": (
        LINE + "equation diff((2 + tanh((x - 0.5)/1e-6))*u_x, x) = 0\nboundary u = x\n",
        0.5,
        0.75,
    ),
    "a latent heat": (
        "time t in [0, 1]\nunknown T\nequation (1 + 3e5*exp(-((T - 0.4)/1e-6)^2))*T_t = 1\ninitial T = 0\n",
        1,
        1 - 0.3 * math.sqrt(math.pi),
    ),
    "a pinhole": (
        "domain (x, y) in ball([0, 0], 1) - ball([0, 0], 1e-7)\nunknown u\nequation laplace(u) = -4\nboundary u = 0\n",
        [0.01, 0],
        1 - 1e-4 - 2 / 7,
    ),
    "a spike in an integral": (
        SQUARE + "equation laplace(u) = 0\nboundary dn(u) = 0\n"
        "constraint integral(u*(1 + 1e7*exp(-((x - 0.3)^2 + (y - 0.6)^2)/1e-8))) = 1\n",
        [0.5, 0.5],
        1 / (1 + math.pi / 10),
    ),
    "a recovery": ("time t in [0, 20]\nunknown y\nequation y_t = (t - 10)*y\ninitial y = 1\n", 20, 1),
    "a recovery in space": (
        LINE + "time t in [0, 14]\nequation u_t = u_xx + (t - 7 + pi^2)*u\ninitial u = sin(pi*x)\nboundary u = 0\n",
        [0.5, 14],
        1,
    ),
    "a metastable layer": (
        "domain x in [-1, 1]\nunknown u\nequation u_xx/80 = x*u_x\nboundary u = x\n",
        0.99,
        erfi(0.99 * math.sqrt(40)) / erfi(math.sqrt(40)),
    ),
}
# On the others patches fail, so that a default solve tries the network as well.
SEEN_BY_PATCHES = "a soft heater", "a faint pulse", "a pinhole", "a recovery", "a recovery in space"


@pytest.mark.parametrize(
    ("name", "way"),
    [pytest.param(name, {}, id=name) for name in HIDDEN]
    + [pytest.param(name, NETWORK, id=f"{name}-network", marks=pytest.mark.slow) for name in SEEN_BY_PATCHES],
)
def test_no_confident_wrong_answer(name, way):
    text, point, right = HIDDEN[name]
    solution = solved(text, stages=3, **way)
    assert solution.status == "failed" or abs(solution(point) / right - 1) < 10 * solution.estimated_error
    assert "no solution" not in solution.message
    if name in SEEN_BY_PATCHES and way != NETWORK:
        assert solution.estimated_error < 1e-6


@pytest.mark.parametrize(
    "model",
    [
        "domain x in [0, 1]^5\nequation u_t = laplace(u)\nfinal u = sin(x1)\nboundary u = sin(x1)*exp(0.1 - t)\n",
        "domain x in [0, 1]^4\nequation u_t = laplace(u) - 1.1*u_x2x2\ninitial u = sin(x1)\nboundary u = sin(x1)\n",
        "domain x in [0, 1]\nequation u_tt + u_xx = 0\ninitial u = sin(pi*x)\ninitial u_t = 0\nboundary u = 0\n",
    ],
)
def test_an_ill_posed_evolution_is_called_so(model):
    solution = solved("time t in [0, 0.1]\nunknown u\n" + model, stages=1, width=5, depth=2)
    assert (solution.status, solution.estimated_error) == ("failed", math.inf)
    assert "ill-posed" in solution.message


@pytest.mark.parametrize(
    "model",
    [
        "equation u_tt + u_xx = 0\ninitial u = sin(pi*x)\ninitial u_t = 0\n",
        "equation u_t = u_xx\nfinal u = sin(pi*x)\n",
    ],
)
def test_patches_call_it_so_too_and_no_network_is_tried(model):
    solution = solved(LINE + "time t in [0, 0.1]\nboundary u = 0\n" + model)
    assert (solution.status, solution.estimated_error, solution.ansatz.kind) == ("failed", math.inf, "patches")
    assert "ill-posed" in solution.message


@either_way
def test_diffusion_back_from_a_final_time_is_well_posed(way):
    model = "time t in [0, 0.1]\nequation u_t + u_xx = 0\nfinal u = sin(pi*x)\nboundary u = 0\n"
    assert solved(LINE + model, stages=2, **way).estimated_error < 1e-3


@either_way
def test_mild_growth_is_still_solved(way):
    solution = solved("time t in [0, 5]\nunknown y\nequation y_t = y\ninitial y = 1\n", tol=1e-5, **way)
    assert solution.status == "converged"
    assert solution(5) == pytest.approx(math.exp(5), rel=1e-4)


@pytest.mark.parametrize(("value", "is_viscosity"), [("1/2", True), ("-1/2", False)])
def test_only_the_viscosity_solution_passes(value, is_viscosity):
    # The constraint steers the fit to one tent or the other. Both solve the equation almost everywhere.
    model = LINE + f"equation 1 = u_x^2\nboundary u = 0\nconstraint u = {value}*0.6 at (0.3)\n"
    solution = solved(model, stages=4)
    assert solution(0.4) == pytest.approx(0.4 if is_viscosity else -0.4, abs=0.01)
    assert ("viscosity" in solution.message) != is_viscosity
    assert is_viscosity or solution.status == "failed"


def test_a_kink_that_moves_the_right_way_passes():
    solution = solved(
        "domain x in [-1, 1]\ntime t in [0, 1]\nunknown u\nexact u = min(x/2 - t/8, 0)\n"
        "equation u_t + u_x^2/2 = 0\ninitial u = exact\nboundary u = exact\n",
        stages=3,
    )
    assert solution.errors["u"].relative_l2 < solution.estimated_error * 10 < 0.2


def test_an_integral_fixes_the_level_for_all_values_of_two_parameters():
    model = LINE + "parameter a in [1, 2], b in [1, 2]\nequation -a*u_xx = b*cos(pi*x)\nboundary dn(u) = 0\n"
    assert solved(model + "constraint mean(u) = 0\n", stages=1).status == "budget"


WELL_POSED = {
    "an epidemic": "time t in [0, 150]\nunknown S, I\nequation S_t = -S*I/2e7\nequation I_t = S*I/2e7 - I/3\n"
    "initial S = 1e7\ninitial I = 10\n",
    "a foil": "domain x in [0, 1], y in [0, 1e-3]\nunknown u\nequation -laplace(u) = 1\n"
    "boundary u = 0 on x = 0, x = 1\nboundary dn(u) = 0 on rest\n",
    "stiff kinetics": "time t in [0, 1e5]\nunknown a, b, c\nequation a_t = -0.04*a + 1e4*b*c\n"
    "equation b_t = 0.04*a - 1e4*b*c - 3e7*b^2\nequation c_t = 3e7*b^2\ninitial a = 1\ninitial b = 0\ninitial c = 0\n",
    "a long oscillation": "time t in [0, 9000]\nunknown u\nequation u_tt + u = 0\ninitial u = 1\ninitial u_t = 0\n",
}
# A point, and the value there of the first field. Those in time are from an implicit Runge-Kutta method.
RIGHT = {
    "an epidemic": (150, 4172196.3),
    "a foil": ([0.5, 0], 1 / 8),
    "stiff kinetics": (40, 0.7158270687),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_well_posed_problem_with_many_scales_is_solved(name):
    solution, (point, right) = solved(WELL_POSED[name]), RIGHT[name]
    assert solution.status == "converged"
    assert solution(point).flat[0] == pytest.approx(right, rel=1e-6)


@pytest.mark.parametrize("name", ["an epidemic", "a foil", "a long oscillation"])
def test_by_the_network_it_is_just_not_solved_and_the_residual_is_placed(name):
    message = solved(WELL_POSED[name], stages=3, **NETWORK).message
    assert message.startswith("not solved")
    assert ", near " in message
    assert "default" not in message


def test_a_solve_that_is_cut_short_is_told_so_and_a_tuned_one_to_try_the_defaults():
    model = SQUARE + "equation -laplace(u) = sin(9*x)\nboundary u = 0\n"
    assert "cut short" in solved(model, max_time=0).message
    assert "default" in solved(model, width=2, depth=1, optimizer="adam", epochs=1, preset="paper").message


def test_the_middle_of_a_ball_is_trained_and_judged():
    solution = solved(
        "domain x in ball(zeros(6), 12)\nunknown u\nexact u = log((1 + |x|^2)/2)\n"
        "equation laplace(u) - |grad(u)|^2 = manufactured\nboundary u = exact\n",
        stages=2,
    )
    radii = np.linspace(0, 12, 500)
    exact = np.log((1 + radii**2) / 2)
    error = solution(radii[:, None] * np.full(6, 6**-0.5)) - exact
    along = np.linalg.norm(error) / np.linalg.norm(exact)
    assert along < min(1e-2, 10 * solution.estimated_error)
    assert along / 5 < max(solution.measures.values()) < 5 * along
    assert solution.errors["u"].max > 0.9 * abs(error).max()


def test_a_conditions_worst_miss_is_found_and_stored(tmp_path):
    model = "domain x in [-1, 1]^6\ntime t in [0, 1]\nunknown u\nequation u_t = 0\ninitial u = exp(-50*|x - 0.3|^2)\n"
    solution = solved(model, max_time=0)
    (miss,) = pdedsl.open_run(solution.save(tmp_path / "run")).misses.values()
    assert miss.size == pytest.approx(1, abs=0.01)
    assert [float(part.split(" = ")[1]) for part in miss.place.split(", ")] == pytest.approx([0.3] * 6 + [0], abs=0.02)


def test_one_row_leaves_the_standard_error_unknown(data):
    solution = solved(DECAY + "infer k = 1\nequation a_t = -k*a\n" + data(t=[1], a=[0.55]), sampler="das-r")
    assert solution.inferred["k"].value == pytest.approx(-math.log(0.55), rel=1e-5)
    assert math.isnan(solution.inferred["k"].standard_error)
    assert solution.status == "budget"
    assert "too few rows" in solution.message


def test_the_rows_of_another_column_do_not_tell_that_ones_noise(data):
    model = DECAY + "unknown b\ninitial b = 1\ninfer k = 1\ninfer m = 1\nequation a_t = -k*a\nequation b_t = -m*b\n"
    solution = solved(model + data(t=TIMES, a=[0.9, *[math.nan] * 29], b=NOISY), stages=5, **SMALL)
    assert math.isnan(solution.inferred["k"].standard_error)
    assert 1e-3 < solution.inferred["m"].standard_error < 3e-3


def test_a_constant_that_is_zero_is_an_answer(data):
    solution = solved(DECAY + "infer s = 1\nequation a_t = s - 0.7*a\n" + data(t=TIMES, a=NOISY), **SMALL)
    value, standard_error = solution.inferred["s"]
    assert solution.status == "budget"
    assert abs(value) < 3 * standard_error < 0.01


@pytest.mark.parametrize("true", [7e8, 7e-10])
def test_a_guess_may_be_nine_orders_off(data, true):
    solution = solved(DECAY + f"infer k = 1\nequation a_t = -k*{0.7 / true:g}*a\n" + data(t=TIMES, a=NOISY), **SMALL)
    value, standard_error = solution.inferred["k"]
    assert abs(value - true) < 3 * standard_error < 0.02 * true


def test_a_stiffness_is_found_from_a_guess_of_one(data):
    x = TIMES / 3.1
    table = data(x=x, u=x * (1 - x) / 4e11 * (1 + NOISY - np.exp(-0.7 * TIMES)))
    solution = solved(LINE + "infer E = 1\nequation -E*u_xx = 1\nboundary u = 0\n" + table, **SMALL)
    assert solution.inferred["E"].value == pytest.approx(2e11, rel=0.01)


def test_a_step_that_would_end_long_past_the_time_limit_is_not_begun():
    work = Budget(math.inf, 1000, lambda: False)
    assert work.reason_to_stop(next_cost=1e9) is None
    assert work.for_the_estimate == math.inf
    assert work.reason_to_stop(next_cost=1e15) == OUT_OF_TIME
    assert work.for_the_estimate < 1e15
