"""Bounds hold every value of a formula, and close in on it."""

import numpy as np
import pytest
import sympy
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from pdedsl.lowering.intervals import bounding
from pdedsl.lowering.linearity import is_linear
from pdedsl.lowering.printer import _FUNCTIONS, _RECIPROCALS
from pdedsl.lowering.source import Function, Module
from pdedsl.lowering.subformulas import subformulas
from pdedsl.problem import Formula, Partial

x, y = INPUTS = sympy.symbols("x y", real=True)
FORMULAS = [
    *(function(x * y - x / 2) for function in (*_FUNCTIONS, *_RECIPROCALS, sympy.Heaviside) if function != sympy.atan2),
    *((x - y) ** power for power in (2, 3, -1, -2, -3, sympy.S.Half, -1.5)),
    sympy.atan2(y, x),
    2**x * x**y,
    sympy.Max(x, y**2) - sympy.Min(x, y, 1),
    sympy.Piecewise((x, (x < y) & (y > 0)), (1 / x, (x > 1) | ~(y >= -1)), (3, True)),
    sympy.Piecewise((1, sympy.ITE(x < 0, y < 0, y > 1)), (0, True)),
]


def generated(formula):
    function = Function("formula", "points", "points[:, 0]")
    function.unpack(INPUTS, "points")
    function.return_columns([formula])
    code = Module().define(function)
    return lambda points: code(torch.from_numpy(points))[:, 0].numpy()


@pytest.mark.parametrize("formula", FORMULAS, ids=str)
@settings(max_examples=3, derandomize=True, deadline=None)
@given(seed=st.integers(0, 2**16))
def test_bounds_hold_the_generated_codes_values_and_shrink_to_them(formula, seed):
    rng, bounds, values_at = np.random.default_rng(seed), bounding(formula, INPUTS), generated(formula)
    low = rng.uniform(-3, 3, (2000, 2))
    high = low + 10 ** rng.uniform(-3, 0.7, low.shape)
    points = rng.uniform(low, high)
    values, (least, most) = values_at(points), bounds(low, high)
    defined, slack = np.isfinite(values), 1e-9 * (1 + abs(values))
    assert defined.sum() > 100
    assert ((least <= values + slack) & (values - slack <= most))[defined].all()
    for end in bounds(points, points + 1e-13):
        assert end[defined] == pytest.approx(values[defined], rel=1e-6, abs=1e-6)


def test_polynomials_of_low_degree_have_no_subformulas_and_all_else_has():
    assert not subformulas([(x - y) ** 3 * x + 2], INPUTS)
    assert [part.axes for part in subformulas([x**500 + 1 / (1 + y**2) + sympy.erf(x * y)], INPUTS)].count((0, 1)) == 1
    assert len(subformulas([sum(sympy.exp(-((x - i) ** 2)) for i in range(40))], INPUTS)) == 40


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (sympy.exp(x) * y + 1, True),
        (sympy.Piecewise((y, x < 0), (2 * y, True)), True),
        (y**2, False),
        (sympy.Piecewise((y, y < 0), (2 * y, True)), False),
        (x + sympy.Abs(y), False),
    ],
)
def test_linearity_in_a_field(formula, expected):
    assert is_linear(Formula((formula,), {y: Partial(0, ())})) == expected
