import json

import pytest
import sympy

import pdedsl
from pdedsl.lowering import printer
from pdedsl.lowering.features import Features, features_of
from pdedsl.storage.features import as_data, from_data

PROBLEM = pdedsl.parse("domain x in [0, 1], y in [0, 1]\nunknown u\nequation laplace(u) = 1\nboundary u = 0\n")
X, Y = PROBLEM.inputs


def stored_and_read(features, problem=PROBLEM):
    return from_data(json.loads(json.dumps(as_data(features, problem), allow_nan=False)), problem)


@pytest.mark.parametrize(
    "level", ["y - 0.5 - 0.1*sin(2*pi*x)", "|[x - 0.5, y - 0.5]| - 0.01", "log(x + 1) - y/sqrt(2)", "1/(x + 1) - y"]
)
@pytest.mark.parametrize("more", ["", " - box([0.1, 0.1], [0.2, 0.2])", "\nperiodic x"], ids=["box", "hole", "period"])
def test_a_models_features_come_back_as_the_same_expressions(level, more):
    problem = pdedsl.parse(
        f"domain (x, y) in box([0, 0], [1, 1]){more}\nunknown u\n"
        f"equation laplace(u) = if({level} < 0, 1, 2)\nboundary u = 0\n"
    )
    features = features_of(problem)
    assert features.extra
    assert stored_and_read(features, problem) == features


def test_all_that_can_be_computed_can_be_stored():
    functions = [*printer._FUNCTIONS, *printer._RECIPROCALS, sympy.Heaviside]
    extra = [function(X, Y) if function is sympy.atan2 else function(X) for function in functions]
    tests = [(X < Y) & (X >= 0.1), (X <= Y) | ~((X > 0.5) & (Y > 0.5)), sympy.Eq(X, Y), sympy.Ne(X, 1)]
    extra += [sympy.Piecewise((X, test), (sympy.E * Y, True)) for test in tests]
    extra += [sympy.Max(X, Y), sympy.Min(X, sympy.pi / 7), X ** (1 / 3), 10**30 * X]
    assert stored_and_read(Features((1,), tuple(extra))) == Features((1,), tuple(extra))


def test_a_constant_of_another_function_is_stored_as_its_value():
    (feature,) = stored_and_read(Features((), (X - sympy.gamma(sympy.Rational(1, 3)),))).extra
    assert float(feature.subs(X, 0)) == pytest.approx(-2.678938534707747, rel=1e-15)


@pytest.mark.parametrize(
    "tree",
    ["x + 1", ["sin", "x"], ["sympify", "1"], ["input", 2], ["input", -1], ["ratio", 1, 0], [], {}, None, True, "true"],
    ids=str,
)
def test_anything_else_is_refused(tree):
    with pytest.raises(ValueError, match=r"no part of a feature|not one of the inputs|not a number"):
        from_data({"inputs": ["x", "y"], "axes": [0, 1], "extra": [tree]}, PROBLEM)
