"""A wrong answer must be called one."""

import pytest

import pdedsl

LINE = "domain x in [0, 1]\nunknown u\n"
SQUARE = "domain x in [0, 1], y in [0, 1]\nunknown u\n"
either_way = pytest.mark.parametrize(
    "way", [{}, pytest.param({"sampler": "das-r"}, marks=pytest.mark.slow)], ids=["default", "network"]
)


def solved(text, **chosen):
    return pdedsl.solve(pdedsl.parse(text), device="cpu", **chosen)


@pytest.mark.parametrize("frame", [LINE, SQUARE])
def test_a_problem_with_no_solution_fails_and_names_a_term(frame):
    solution = solved(frame + "equation -laplace(u) = 1\nboundary dn(u) = 0\n", stages=3)
    assert solution.status == "failed"
    assert "most of it in line" in solution.message
    assert "probably has no solution" in solution.message


NOT_UNIQUE = {
    "only fluxes": SQUARE + "equation -laplace(u) = cos(pi*x)\nboundary dn(u) = 0\n",
    "an eigenvalue": LINE + "equation u_xx + pi^2*u = 0\nboundary u = 0\n",
    "a higher one in two dimensions": SQUARE + "equation laplace(u) + 5*pi^2*u = sin(pi*x)*sin(pi*y)\nboundary u = 0\n",
    "an end without a condition": LINE + "equation -u_xx = 1\nboundary u = 0 on x = 0\n",
    "a side without a condition": SQUARE + "equation -laplace(u) = 1\nboundary u = 0 on x = 0, x = 1, y = 0\n",
    "a beam with half its conditions": LINE + "equation u_xxxx = 1\nboundary u = 0\n",
}


@pytest.mark.parametrize("name", NOT_UNIQUE)
def test_a_problem_with_many_solutions_fails_and_suggests_a_constraint(name):
    solution = solved(NOT_UNIQUE[name], stages=3)
    assert solution.status == "failed"
    assert "not unique: `u`" in solution.message
    assert "`constraint`" in solution.message


def test_only_the_field_that_is_loose_is_named():
    text = pdedsl.load("kovasznay").text.replace("constraint", "# constraint")
    assert "not unique: `p` can" in solved(text, stages=2).message


@either_way
@pytest.mark.parametrize("constraint", ["u = 0 at (0.5, 0.5)", "mean(u) = 0"])
def test_a_constraint_makes_it_unique(constraint, way):
    solution = solved(
        NOT_UNIQUE["only fluxes"] + f"constraint {constraint}\nexact u = cos(pi*x)/pi^2\n", stages=2, **way
    )
    assert solution.status != "failed"
    assert solution.errors["u"].relative_l2 < 1e-4


@either_way
def test_a_level_that_is_barely_felt_is_still_found(way):
    solution = solved(LINE + "equation -u_xx = 1\nboundary dn(u) + u/1000 = 0\n", tol=1e-5, **way)
    assert solution.status == "converged"
    assert solution(0.5) == pytest.approx(500.125, rel=1e-4)


@either_way
def test_conditions_that_conflict_a_little_show_in_the_estimate(way):
    solution = solved(LINE + "equation u_x = 1\nboundary u = 0 on x = 0\nboundary u = 1.03 on x = 1\n", stages=3, **way)
    assert solution.status == "budget"
    assert "conflict" in solution.message
    assert solution.estimated_error > 1e-3


def test_an_oscillator_over_135_periods_is_solved():
    model = "time t in [0, 600]\nunknown u\nexact u = cos(sqrt(2)*t)\nequation u_tt + 2*u = 0\n"
    solution = solved(model + "initial u = 1\ninitial u_t = 0\n")
    assert solution.status == "converged"
    assert solution.errors["u"].relative_l2 < 1e-6


def test_a_source_that_is_undefined_on_part_of_the_domain_fails_at_a_point():
    solution = solved(LINE + "equation -u_xx = exp(1000*x)\nboundary u = 0\n")
    assert solution.status == "failed"
    assert "not a finite number at (0." in solution.message
    assert "line 3" in solution.message


def test_a_small_residual_does_not_hide_a_large_error():
    model = LINE + "exact u = cos(60*x)\nequation u_xx + 3600*u = 0\nboundary u = exact\n"
    solution = solved(model, network="plain", stages=3)
    assert solution.residual < 0.1
    assert solution.errors["u"].relative_l2 > 0.5
    assert solution.status == "failed"


def test_uniform_points_miss_the_ten_dimensional_bump_and_it_shows():
    solution = pdedsl.solve(pdedsl.load("nonlinear10d"), sampler="uniform", stages=1, device="cpu")
    assert solution.errors["u"].relative_l2 > 0.1
    assert solution.status == "failed"


@either_way
def test_constant_fields_may_be_the_answer(way):
    solution = solved(LINE + "equation u_xx = 0\nboundary u = 293.15\n", **way)
    assert solution.status == "converged"
    assert solution(0.5) == 293.15


@either_way
@pytest.mark.parametrize("name", ["peak2d", "clamped_plate", "kovasznay"])
def test_the_estimate_is_near_the_true_error(name, way):
    solution = pdedsl.solve(pdedsl.load(name), stages=2, device="cpu", **way)
    true = max(error.relative_l2 for error in solution.errors.values())
    # Patches measure the error of a lower degree, which for a smooth solution is far larger.
    most = max(100 * true, 1e-10) if solution.ansatz.kind == "patches" else 4 * true
    assert true / 4 < solution.estimated_error < most


@pytest.mark.parametrize("size", ["1e-20", "1e20"])
def test_single_precision_does_not_lose_the_estimate(size):
    model = LINE + f"exact u = {size}*sin(9*x)\nequation u_xx = manufactured\nboundary u = exact\n"
    solution = solved(model, dtype="float32", stages=1, width=4, depth=2)
    assert solution.estimated_error > solution.errors["u"].relative_l2 / 10


def test_a_range_that_the_dtype_cannot_resolve_is_refused():
    with pytest.raises(pdedsl.InputError, match="too coarse"):
        solved("time t in [1e9, 1e9 + 10]\nunknown u\nequation u_t = -u\ninitial u = 1\n", dtype="float32")


def test_an_unknown_that_nothing_decides_is_refused():
    with pytest.raises(pdedsl.InputError, match="about `v`"):
        solved("domain x in [0, 1]\nunknown u, v\nequation u_xx = 1\nboundary u = 0\n")
