"""Parameters, inferred constants and integrals, as they are handed on."""

import numpy as np
import pytest
import sympy

from pdedsl.language import ModelError, parse, read_expression
from pdedsl.language.symbolic.probes import Probes
from pdedsl.problem import VOLUME, AtTime, OverSpace, Partial
from pdedsl.problem.regions import in_domain, input_bounds

FAMILY = """
    domain x in [0, 1], y in [0, 2]
    time t in [3, 4]
    parameter mu in [5, 6], xi in [7, 8]^2
    unknown u
    equation u_t = div(if(x < mu/10, 1, 2)*grad(u)) + u_xi2
    initial u = 0
    boundary u = 0
    constraint u = 0 at (0.5, 0)
"""
INVERSE = "domain x in [0, 1]\nunknown u\ninfer k = 3/2\nboundary u = 0\n"
x, t, u, k = sympy.symbols("x t u k", real=True)


def test_parameters_follow_space_and_time():
    problem = parse(FAMILY)
    assert [symbol.name for symbol in problem.inputs] == ["x", "y", "t", "mu", "xi1", "xi2"]
    assert input_bounds(problem) == ((0, 0, 3, 5, 7, 7), (1, 2, 4, 6, 8, 8))
    assert problem.warnings == ()


@pytest.mark.parametrize(
    ("text", "axes"),
    [("u_mu", [(3,)]), ("diff(u, xi[2], x)", [(0, 5)]), ("grad(u)", [(0,), (1,)]), ("laplace(u)", [(0, 0), (1, 1)])],
)
def test_only_a_named_derivative_is_along_a_parameter(text, axes):
    assert [partial.axes for partial in read_expression(parse(FAMILY), text).partials.values()] == axes


def test_every_place_spans_the_parameters():
    problem = parse(FAMILY)
    assert {term.kind for term in problem.terms} == {"equation", "initial", "boundary", "constraint", "interface"}
    for term in problem.terms:
        points, _, normals, _ = Probes(problem).on(term.place)
        assert in_domain(problem, points).all()
        assert np.ptp(points[:, 3:], axis=0).min() > 0.9
        assert np.all(points[:, 2] == 3) == (term.kind == "initial")
        assert normals is None or (normals.shape == points.shape and not normals[:, 2:].any())


def test_a_family_of_odes_starts_at_one_time():
    problem = parse("time t in [1, 2]\nparameter mu in [3, 4]\nunknown u\nequation u_t = mu*u\ninitial u = 1")
    points = Probes(problem).on(AtTime(1.0)).points
    assert np.all(points[:, 0] == 1) and np.ptp(points[:, 1]) > 0.9


def test_the_exact_solution_is_checked_for_every_parameter_value():
    model = (
        "time t in [1, 2]\nparameter mu in [3, 4]\nunknown u\nexact u = exp(mu*t)\nequation u_t = mu*u\ninitial u = "
    )
    assert parse(model + "exp(mu)").warnings == ()
    with pytest.raises(ModelError, match="does not satisfy this condition: at t = 1, mu = "):
        parse(model + "exp(min(mu, 3.9))")


def test_an_inferred_constant_is_a_field_with_no_derivatives():
    problem = parse(INVERSE + "equation diff(k*u_x + k, x) = 1")
    assert (problem.inferred, problem.fields) == ({"k": 1.5}, ("u", "k"))
    assert list(problem.terms[1].partials.values()) == [Partial(0, (0, 0)), Partial(1, ())]
    formula = read_expression(problem, "[k, diff(k*x, x, 2)]")
    assert (formula.components, formula.partials) == ((k, 0), {k: Partial(1, ())})


def test_a_manufactured_source_takes_the_true_constant():
    problem = parse(INVERSE + "exact u = k*x*(1 - x)\nexact k = 3\nequation k*u_xx = manufactured")
    assert problem.exact["k"] == 3
    assert problem.terms[1].right == (-18,)
    with pytest.raises(ModelError, match="needs the exact solution for `k`"):
        parse(INVERSE + "exact u = x*(1 - x)\nequation k*u_xx = manufactured")


def test_a_constant_to_infer_takes_one_more_condition_in_time():
    problem = parse("time t in [0, 1]\nunknown u\ninfer k = 1\nequation u_t = k*u\ninitial u = 1\nfinal u = 2")
    assert problem.warnings == ()


@pytest.mark.parametrize(
    ("relation", "integrand"),
    [
        ("integral(u) = 1", VOLUME * u - 1),
        ("mean(x*u) = k*t", x * u - k * t),
        ("t*integral(u) = k*(mean(u^2) + 1)", t * VOLUME * u - k * (u**2 + 1)),
        ("diff(x*mean(u), x) = 0", u),
    ],
)
def test_a_constraint_on_integrals_is_one_mean(relation, integrand):
    term = parse(f"{INVERSE}time t in [0, 1]\nequation u_xx = k\nconstraint {relation}").terms[-1]
    assert (term.kind, term.place) == ("constraint", OverSpace())
    assert sympy.expand(term.residual.components[0] - integrand) == 0


def test_a_peak_too_narrow_to_integrate_is_given_the_benefit_of_the_doubt():
    peak = "exact u = 1e8/pi*exp(-1e8*|x - 0.3|^2)\nequation laplace(u) = manufactured\nboundary u = exact\n"
    (warning,) = parse(f"domain x in [0, 1]^2\nunknown u\n{peak}constraint integral(u) = 1").warnings
    assert "could not be checked in full: the integrand has a peak" in warning


def test_an_integral_is_no_expression_to_evaluate():
    with pytest.raises(ModelError, match="only in a `constraint`"):
        read_expression(parse(FAMILY), "integral(u)")
