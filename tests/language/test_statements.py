from fractions import Fraction

import pytest
import sympy

from pdedsl.language import ModelError, load, parse
from pdedsl.problem import AtPoint, AtTime, Inside, OnBoundary, Selection
from pdedsl.problem.geometry import Ball, Box, Difference, Intersection, Plane, Polygon, Product, Union

SQUARE = "domain x in [0, 1], y in [0, 2]\nunknown u\nequation laplace(u) = 1\n"
UNIT_BALL = Ball((0, 0), 1)


def test_each_statement_is_one_term_in_file_order():
    problem = parse("""
        initial u = sin(pi*x)   # statements come in any order
        equation u_tt = u_xx + v
        equation v_t =
            u
        final v = 0
        constraint u = 0 at (1)
        boundary u = 0 on x = 0
        initial u_t = 0
        unknown u, v
        time t in [2, 3]
        domain x in [0, 1]
    """)
    assert [(term.kind, term.line, term.place) for term in problem.terms] == [
        ("initial", 2, AtTime(2)),
        ("equation", 3, Inside()),
        ("equation", 4, Inside()),
        ("final", 6, AtTime(3)),
        ("constraint", 7, AtPoint((1,))),
        ("boundary", 8, OnBoundary(Selection((Plane(0, 0),)))),
        ("initial", 9, AtTime(2)),
    ]
    assert [term.statement for term in problem.terms[:3:2]] == ["initial u = sin(pi*x)", "equation v_t = u"]


@pytest.mark.parametrize(
    "broken", ["(1 +\n2)", "(1\n+ 2)", "1 +\n2", "1\n  + 2", "1 + # why\n\n# more\n2", "max(3,\n0)"]
)
def test_a_line_continues(broken):
    assert parse(f"{SQUARE}boundary u = {broken}").terms[1].right == (3,)


def test_vectors_are_named_by_component():
    problem = parse("domain x in [0, 1]^2\nunknown w[2], p\nequation w = grad(p)\nequation div(w) = 1")
    assert [symbol.name for symbol in problem.space] == ["x1", "x2"]
    assert problem.unknowns == ("w1", "w2", "p")
    assert [str(side) for side in problem.terms[0].residual.components] == ["-p_x1 + w1", "-p_x2 + w2"]


def test_a_model_without_a_domain_is_an_ode():
    problem = parse("time s in [0, 1]\nunknown u\nequation u_s = u\ninitial u = 1")
    assert (problem.space, problem.shape, problem.normal, problem.time_span) == ((), None, (), (0, 1))


@pytest.mark.parametrize(
    ("domain", "shape"),
    [
        ("x in [-1, 1]^3", Box((-1, -1, -1), (1, 1, 1))),
        ("(x, y) in (0, 1)×(0, 2)", Box((0, 0), (1, 2))),
        ("x in side*side\nlet side = [0, 3]", Box((0, 0), (3, 3))),
        ("x in [0, 1] + [2, 3]", Union(Box((0,), (1,)), Box((2,), (3,)))),
        ("x in ball(zeros(2), 1)*[0, 5]", Product(UNIT_BALL, Box((0,), (5,)))),
        ("(x, y) in ball([0, 0], 1), z in [0, 5]", Product(UNIT_BALL, Box((0,), (5,)))),
        ("x in [-2, 2]^2 - ball([0, 0], 1)", Difference(Box((-2, -2), (2, 2)), UNIT_BALL)),
        ("x in intersection(ball([0, 0], 1), [0, 2]^2)", Intersection(UNIT_BALL, Box((0, 0), (2, 2)))),
        ("x in polygon([0, 0], [1, 0], [0, 1])", Polygon(((0, 0), (1, 0), (0, 1)))),
        ("x in sum(disc(i) for i in 0..1)\nlet disc(c) = ball([c, 0], 1)", Union(UNIT_BALL, Ball((1, 0), 1))),
    ],
)
def test_shape(domain, shape):
    assert parse(f"unknown u\nequation u = 1\ndomain {domain}").shape == shape


def test_rest_leaves_out_what_other_conditions_name():
    problem = parse(f"""{SQUARE}
        boundary u = 0 on x = 0, y = 2 where x < 0.5
        boundary u_x = 0
        boundary u = 1 on rest where y < 1
        boundary u = 2 on rest
    """)
    x, y = problem.space
    named = Selection((Plane(0, 0), Plane(1, 2)), x < sympy.Rational(1, 2))
    assert [term.place for term in problem.terms[1:]] == [
        OnBoundary(named),
        OnBoundary(),
        OnBoundary(Selection((), y < 1), (named,)),
        OnBoundary(Selection(), (named, Selection((), y < 1))),
    ]


def test_the_normal_derivative_uses_the_problems_normal():
    problem = parse(f"{SQUARE}boundary dn(u) = normal[2]")
    term = problem.terms[1]
    assert term.left == (sum(slope * normal for slope, normal in zip(term.partials, problem.normal, strict=True)),)
    assert term.right == problem.normal[1:]


def test_periodic_gives_axes_and_no_term():
    problem = parse(f"{SQUARE}periodic y\nboundary u = 0")
    assert (problem.periodic, len(problem.terms)) == ((1,), 2)
    assert parse("domain x in [0, 1]^3\nunknown u\nequation u = laplace(u)\nperiodic x").periodic == (0, 1, 2)


def test_manufactured_data_is_the_left_side_applied_to_the_exact_solution():
    problem = load("nonlinear10d", {"d": 3})
    solution = sympy.exp(-10 * sum(x**2 for x in problem.space))
    source = -sum(solution.diff(x, 2) for x in problem.space) + solution - solution**3
    equation, boundary = problem.terms
    assert sympy.expand(equation.right[0] - source) == 0
    assert boundary.right == (solution,) == (problem.exact["u"],)
    assert equation.manufactured and boundary.manufactured


def test_the_exact_solution_reaches_no_explicit_term():
    model = "domain x in [0, 1]\nunknown u\nequation u_xx = 2\nboundary u = x^2\n"
    assert parse(model + "exact u = x^2").terms == parse(model).terms


def test_one_exact_solution_may_use_another():
    problem = parse("time t in [0, 1]\nunknown u, v\nexact v = u_t\nexact u = t^3\nequation [u, v] = manufactured")
    assert problem.exact["v"] == 3 * problem.time**2


def test_a_declaration_may_shadow_a_function():
    problem = parse(f"{SQUARE}let exp(s) = 2*s\nlet trace = trace(identity(3))\nconst E = 5\nboundary u = exp(trace)*E")
    assert problem.terms[1].right == (30,)


def test_solver_settings_are_plain_values():
    solver = parse(f'{SQUARE}const n = 8\nsolver sampler = "das-g", width = 2*n\nsolver tol = 1e-3').solver
    assert solver == {"sampler": "das-g", "width": 16, "tol": 1e-3}
    assert [type(value) for value in solver.values()] == [str, int, float]


CONSTANTS = f"{SQUARE}const nu = 1\nconst twice = 2*nu\nboundary u = twice"


@pytest.mark.parametrize(
    ("override", "expected"),
    [(3, 3), (0.1, sympy.Rational(1, 10)), (Fraction(1, 3), sympy.Rational(1, 3)), ("0.01/pi", 1 / (100 * sympy.pi))],
)
def test_an_override_replaces_a_constant_and_can_be_replayed(override, expected):
    problem = parse(CONSTANTS, overrides={"nu": override})
    assert problem.constants == {"nu": expected, "twice": 2 * expected}
    assert parse(problem.text, problem.name, problem.overrides) == problem


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"nuu": 1}, "did you mean `nu`"),
        ({"u": 1}, "not a `const`"),
        ({"nu": "2x"}, r"--set:1:4: error: missing `\*`"),
        ({"nu": "x"}, "one number"),
        ({"nu": "twice"}, "in terms of itself"),
        ({"nu": float("nan")}, "`nan` is not defined"),
        ({"nu": ""}, "expected an expression"),
    ],
)
def test_a_bad_override_is_one_error(overrides, message):
    with pytest.raises(ModelError, match=message) as refusal:
        parse(CONSTANTS, overrides=overrides)
    assert str(refusal.value).count("error:") == 1
