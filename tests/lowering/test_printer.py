"""Every function of the language, through the generated code, against Python's own arithmetic."""

import math

import pytest
import sympy
import torch

import pdedsl
from pdedsl.engine.loss.residuals import field_gradients
from pdedsl.language.symbolic.algebra import FUNCTIONS
from pdedsl.lowering import lower
from pdedsl.lowering.printer import TorchPrinter

DTYPES = [torch.float32, torch.float64]
POINTS = [0.125, 0.375, 0.625, 0.875]

ELEMENTARY = {
    "abs": abs,
    "sign": lambda s: math.copysign(1, s),
    "sech": lambda s: 1 / math.cosh(s),
}
FORMULAS = {
    **{
        f"{name}(S/2)": lambda s, name=name: (ELEMENTARY.get(name) or getattr(math, name))(s / 2)
        for name in (*FUNCTIONS, "sqrt")
        if name not in ("min", "max", "atan2")
    },
    "abs(S - 0.5) + 3*sign(S - 0.5)": lambda s: abs(s - 0.5) + math.copysign(3, s - 0.5),
    "atan2(S - 0.5, -1) + 2*atan2(1, S)": lambda s: math.atan2(s - 0.5, -1) + 2 * math.atan2(1, s),
    "sqrt(2)*S + pi + exp(1)": lambda s: math.sqrt(2) * s + math.pi + math.e,
    "max(S - 0.5, 0)": lambda s: max(s - 0.5, 0),
    "min(S, 0.5, 1 - S^2)": lambda s: min(s, 0.5, 1 - s**2),
    "if(S < 0.5, 1, 2)": lambda s: 1 if s < 0.5 else 2,
    "if(S < 0.5, 0.1, 0.3)": lambda s: 0.1 if s < 0.5 else 0.3,
    "if(1 < 2, S, 5)": lambda s: s,
    "if(S <= 0.375, 1, 0) + if(S >= 0.625, 2, 0) + if(S > 0.875, 4, 0)": lambda s: (s <= 0.375) + 2 * (s >= 0.625),
    "if(not (0.2 < S < 0.5 or S > 0.8), S, if(S > 0.5 and S < 1, 7, 9))": lambda s: {0.375: 9, 0.875: 7}.get(s, s),
    "if(if(S < 0.5, S, 1 - S) < 0.25, 3, S)": lambda s: 3 if min(s, 1 - s) < 0.25 else s,
    "(-2)^3*S - (1/2)^(-S) + (-S)^(-2)": lambda s: -8 * s - 2**s + s**-2,
    "1 - 2^S - S^2": lambda s: 1 - 2**s - s**2,
    "(-S)^3 + (1 - S)^(-S)": lambda s: -(s**3) + (1 - s) ** -s,
    "S^(S^2) + (S^S)^3 + (2/3)^S + S^(2/3)": lambda s: s ** (s**2) + s ** (3 * s) + (2 / 3) ** s + s ** (2 / 3),
    "1/(S*(1 + S)) - 3/sqrt(S)/(2 - S)": lambda s: 1 / (s * (1 + s)) - 3 / math.sqrt(s) / (2 - s),
    "-(S - 1)*(-S - 2)": lambda s: -(s - 1) * (-s - 2),
    "10^20*S + 3*10^19": lambda s: 1e20 * s + 3e19,
}


def equation_of(left, right="0"):
    problem = pdedsl.parse(f"domain x in [0, 1]\nunknown u, v\nequation {left} = {right}")
    return lower(problem).system.terms[0].expression


def linearised(expression, x, u):
    """The residual and its derivative by u, where v is zero."""
    jet = u.new_zeros(len(expression.channels), len(u), 2)
    jet[0, :, 0] = u
    values, (gradient,) = field_gradients(expression, jet, expression.data(x[:, None], None))
    return values[:, 0], gradient[0, :, 0]


@pytest.mark.parametrize("argument", ["x", "u"])
@pytest.mark.parametrize("formula", FORMULAS)
def test_a_formula_keeps_its_value_and_its_dtype(formula, argument):
    expression = equation_of(f"v + {formula.replace('S', argument)}")
    for dtype in DTYPES:
        points = torch.tensor(POINTS, dtype=dtype)
        expected = torch.tensor([FORMULAS[formula](point) for point in POINTS], dtype=dtype)
        tolerance = 16 * torch.finfo(dtype).eps
        torch.testing.assert_close(linearised(expression, points, points)[0], expected, rtol=tolerance, atol=0)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("branches", "value", "slope"),
    [
        ("if(u > 0, sqrt(u), 0)", [0, 2], [0, 0.25]),
        ("if(u < 0, u^2, u^1.5)", [1, 8], [-2, 3]),
        ("if(x > 0.5, sqrt(x - 0.5)*u, 0)", [0, 2], [0, 0.5]),
        ("if(u > 0, if(u > 5, log(u - 5), sqrt(u)), sqrt(-u))", [1, 2], [-0.5, 0.25]),
        ("sqrt(max(u, 0))", [0, 2], [0, 0.25]),
    ],
)
def test_a_branch_that_is_not_taken_spoils_neither_value_nor_slope(branches, value, slope, dtype):
    x, u = torch.tensor([[0.25, 0.75], [-1, 4]], dtype=dtype)
    found = linearised(equation_of(f"3*u + {branches}"), x, u)
    torch.testing.assert_close(found, (3 * u + u.new_tensor(value), 3 + u.new_tensor(slope)))


@pytest.mark.parametrize("dtype", DTYPES)
def test_squared_lengths_are_smooth_at_the_origin(dtype):
    text = "domain x in [-1, 1]^3\nunknown u\nexact u = exp(-|x|^2)\nequation laplace(u) + |grad(u)|^2 = manufactured"
    expression = lower(pdedsl.parse(text)).system.terms[0].expression
    jet, origin = torch.zeros(5, 1, 1, dtype=dtype, requires_grad=True), torch.zeros(1, 3, dtype=dtype)
    residual = expression.evaluate(jet, expression.data(origin, None))
    assert residual.item() == 6
    assert torch.autograd.grad(residual.sum(), jet)[0].flatten().tolist() == [0, 0, 0, 0, 1]


def test_what_torch_cannot_compute_is_refused_before_it_runs():
    x = sympy.Symbol("x")
    for expression in (sympy.gamma(x), sympy.Derivative(sympy.sign(x), x)):
        with pytest.raises(pdedsl.InputError, match="cannot be computed"):
            TorchPrinter({x: "x"}, "x").tensor(expression)


def test_sums_and_products_over_a_thousand_coordinates_compile():
    source = "sum(i*x[i] for i in 1..1000) + prod(1 + x[i]/1000 for i in 1..1000)"
    problem = pdedsl.parse(f"domain x in [0, 1]^1000\nunknown u\nequation u = {source}")
    expression = lower(problem).system.terms[0].expression
    for dtype in DTYPES:
        x = torch.linspace(0, 1, 1000, dtype=dtype)[None]
        expected = (torch.arange(1, 1001) * x).sum() + (1 + x / 1000).prod()
        found = expression.evaluate(x.new_zeros(1, 1, 1), expression.data(x, None))
        torch.testing.assert_close(found[0, 0], -expected, rtol=16 * torch.finfo(dtype).eps, atol=0)
