import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Rational

from pdedsl.language import ModelError, expression_text, parse, read_expression
from pdedsl.problem import Partial

MODEL = parse("""
    domain x in [0, 1], y in [0, 1]
    time t in [0, 1]
    unknown u, w[2]
    const gamma = 3
    let k = 1 + x*u
    let cube(x) = x^3
    let A = [[1, 2], [3, 4]]
    equation [u, w1, w2] = 0
""")
SOLID = parse("domain x in [0, 1]^3\nunknown w[3]\nequation w = 0")
LINE = parse("domain x in [0, 1]^1\nunknown u\nequation u = 0")
x, y, t = MODEL.inputs


def meaning(text, model=MODEL):
    return [sympy.expand(component) for component in read_expression(model, text).components]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x^2", -(x**2)),
        ("2^3^2", 512),
        ("2**-1", Rational(1, 2)),
        ("1/2*x", x / 2),
        ("8/4/2 - 1 - 1", -1),
        ("0.1 + .2 + 1e-3 + 2.", Rational(2301, 1000)),
        ("1.5×10⁻³·x²", Rational(3, 2000) * x**2),
        ("gamma*π", 3 * sympy.pi),
        ("cube(y)", y**3),
        ("sum(i*x for i in 1..6/2)", 6 * x),
        ("sum(i for i in 1..0) + prod(i for i in 1..0)", 1),
        ("sum(1 for i in 1..4 for j in 1..i)", 10),
        ("max(i*(5 - i) for i in -1..5) + min(3, pi)", 9),
        ("sum(if(i < 2, A[1][i + 1], 0) for i in 1..2)", 2),
        ("|[3, 4]| + |-2| + norm([[1, 1], [1, 1]])", 9),
        ("|[x, y] - 1|^2", sympy.expand((x - 1) ** 2 + (y - 1) ** 2)),
        ("||x| - 1|", sympy.Abs(sympy.Abs(x) - 1)),
        ("det(A) + trace(A) + A[2, 1]", 6),
        ("ln(exp(2)) + arctan(1)", 2 + sympy.pi / 4),
        ("if(t < x <= y or not t > 0, 1, 2)", sympy.Piecewise((1, ((t < x) & (x <= y)) | (t <= 0)), (2, True))),
    ],
)
def test_value(text, expected):
    assert meaning(text) == [expected]


@pytest.mark.parametrize(
    ("text", "spelled_out"),
    [
        ("u_tx", "diff(u, x, t)"),
        ("diff(u, x, 2, y)", "u_xxy"),
        ("k_x", "u + x*u_x"),
        ("diff(u^3, t)", "3*u^2*u_t"),
        ("grad(u)", "[u_x, u_y]"),
        ("grad(w)", "[w1_x, w1_y, w2_x, w2_y]"),
        ("grad(w)[1][2]", "w1_y"),
        ("div(outer(w, [1, 0]))", "[w1_x, w2_x]"),
        ("laplace(w)", "[w1_xx + w1_yy, w2_xx + w2_yy]"),
        ("hessian(u)", "[u_xx, u_xy, u_xy, u_yy]"),
        ("curl(w)", "w2_x - w1_y"),
        ("curl(u)", "[u_y, -u_x]"),
        ("dot(grad(w), w)", "w1*w_x + w2*w_y"),
        ("dot([1, 0], A)", "[1, 2]"),
        ("dot(A, transpose(A))", "[5, 11, 11, 25]"),
        ("A - 2*identity(2)", "[-1, 2, 3, 2]"),
        ("w + 1 + zeros(2)", "[w[i] + 1 for i in 1..2]"),
        ("if(x < y, w, 0)", "[if(x < y, w1, 0), if(x < y, w2, 0)]"),
        ("Δu + ∇²u + lap(u) + laplacian(u)", "4*(u_xx + u_yy)"),
        ("∇·(k*∇u)", "diff(k*u_x, x) + diff(k*u_y, y)"),
        ("2·w·∇u", "2*w1*u_x + 2*w2*u_y"),
        ("w×[x, y]", "w1*y - w2*x"),
        ("Δ²u", "u_xxxx + 2*u_xxyy + u_yyyy"),
    ],
)
def test_operator(text, spelled_out):
    assert meaning(text) == meaning(spelled_out)


def test_operators_in_three_dimensions():
    assert meaning("curl(w)", SOLID) == meaning("[w3_x2 - w2_x3, w1_x3 - w3_x1, w2_x1 - w1_x2]", SOLID)
    assert meaning("cross([1, 0, 0], [0, 1, 0])", SOLID) == [0, 0, 1]


def test_vectors_and_scalars_are_interchangeable_in_one_dimension():
    assert meaning("div(x*grad(u)) + dot(x, grad(u))[1]", LINE) == meaning("x1*u_x1x1 + (1 + x[1])*u_x", LINE)


def test_partials_are_named_and_indexed():
    partials = read_expression(MODEL, "w2_tx + u").partials
    assert {symbol.name: partial for symbol, partial in partials.items()} == {
        "u": Partial(0, ()),
        "w2_xt": Partial(2, (0, 2)),
    }


@pytest.mark.parametrize("text", ["", "v", "u +", "dn(u)", "x < 1", "ball([0, 0], 1)", "u = 1"])
def test_a_bad_expression_is_located(text):
    with pytest.raises(ModelError, match=r"^--expr:1:\d+: error"):
        read_expression(MODEL, text)


def test_an_awkward_constant_power_keeps_full_precision():
    (value,) = meaning("1.38^0.123456789")
    assert float(value) == pytest.approx(1.38**0.123456789, rel=1e-15)


# Each keeps its argument in range, so that any composition is real.
_UNARY = [
    *(f"{name}(@)" for name in ("sin", "cos", "atan", "tanh", "sech", "erf", "erfc", "abs", "-")),
    *(f"{name}(sin(@)/2)" for name in ("exp", "tan", "asin", "acos", "sinh", "cosh")),
    *("log(1 + (@)^2)", "sqrt(2 + sin(@))", "1/(1 + (@)^2)", "(2 + cos(@))^x", "(2 + cos(@))^(-2/3)"),
]
_BINARY = ["({}) + ({})", "({}) - ({})", "({})*({})", "atan2({}, 2 + cos({}))", "max({}, {})", "min({}, {})"]
_BINARY += ["if({} < 0.43, {}, y)"]
FORMULAS = st.recursive(
    st.sampled_from(["x", "y", "x*y", "0.37", "pi"]),
    lambda inner: (
        st.builds(lambda form, a: form.replace("@", a), st.sampled_from(_UNARY), inner)
        | st.builds(str.format, st.sampled_from(_BINARY), inner, inner)
    ),
    max_leaves=5,
)


def value_at(expression, at_x):
    return sympy.lambdify((x, y), expression.replace(sympy.sech, lambda s: 1 / sympy.cosh(s)), "math")(at_x, 0.6180339)


@settings(derandomize=True, max_examples=120, deadline=None)
@given(FORMULAS)
def test_derivatives_agree_with_finite_differences(text):
    formula, derivative = read_expression(MODEL, f"[{text}, diff({text}, x)]").components
    difference = (value_at(formula, 0.2718 + 1e-6) - value_at(formula, 0.2718 - 1e-6)) / 2e-6
    assert float(value_at(derivative, 0.2718)) == pytest.approx(float(difference), rel=1e-6, abs=1e-7)
    assert not derivative.has(sympy.re, sympy.im, sympy.DiracDelta, sympy.Derivative, sympy.ITE, sympy.Float)


@settings(derandomize=True, max_examples=120, deadline=None)
@given(FORMULAS)
def test_a_printed_expression_reads_back(text):
    (formula,) = read_expression(MODEL, f"{text} + diff({text}, y)").components
    (again,) = read_expression(MODEL, expression_text(formula)).components
    assert float(value_at(again, 0.2718)) == pytest.approx(float(value_at(formula, 0.2718)), rel=1e-12, abs=1e-13)
