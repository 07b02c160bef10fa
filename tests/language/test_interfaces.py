import pytest
import sympy

from pdedsl.language import ModelError, parse, read_expression
from pdedsl.problem import AcrossInterface

PLANE = "domain x in [-1, 1], y in [-1, 1]\n"
LINE = "domain x in [-1, 1]\n"
TIME = "time t in [0, 1]\ninitial u = 0\n"
LAYERS = "let k = if(x < 0.5, 1, 10)\n"
DISC = "let k = if(x^2 + y^2 < 0.25, 1, 10)\n"


def kinks(problem):
    return {str(level): order for level, order in problem.kinks}


def fluxes(problem):
    return [flux for term in problem.terms if term.kind == "interface" for flux in term.left]


def normal_part(problem, vector):
    components = read_expression(problem, vector).components
    return sum(component * normal for component, normal in zip(components, problem.normal, strict=True))


@pytest.mark.parametrize(
    ("model", "flux", "level"),
    [
        (PLANE + LAYERS + "equation div(k*grad(u)) = 0", "[k*u_x, 0]", "x - 1/2"),
        (PLANE + DISC + "equation div(k*grad(u)) = 0", "k*grad(u)", "x**2 + y**2 - 1/4"),
        (PLANE + DISC + "equation diff(k*u_x, x) + 2*u_yy = k*u_x", "[k*u_x, 2*u_y]", "x**2 + y**2 - 1/4"),
        (PLANE + "let k = 2 + sign(2*y - 2*x)\nequation 1 = div(k*grad(u))", "-k*grad(u)", "x - y"),
        (LINE + LAYERS + "equation u_xx + diff(k*u, x) = 0", "u_x + k*u", "x - 1/2"),
        (LINE + LAYERS + "equation diff(k*u_x, x) = diff(k, x)", "k*u_x - k", "x - 1/2"),
        (LINE + LAYERS + "equation diff(k*(1 + u^2)*u_x, x) = 0", "k*(1 + u^2)*u_x", "x - 1/2"),
        (LINE + LAYERS + TIME + "equation div(k*grad(u))/(k + 1) = u_t", "k*u_x", "x - 1/2"),
        (LINE + TIME + "let k = if(x < t/2, 1, 2)\nequation div(k*grad(u)) = u_t", "k*u_x", "t - 2*x"),
    ],
)
def test_the_whole_normal_flux_is_continuous(model, flux, level):
    problem = parse("unknown u\n" + model)
    interface = problem.terms[-1]
    assert (interface.place, interface.right) == (AcrossInterface(problem.kinks[0].level), (0,))
    assert kinks(problem) == {level: 1}
    assert [sympy.expand(each - normal_part(problem, flux)) for each in fluxes(problem)] == [0]


def test_the_equation_holds_piece_by_piece():
    problem = parse("unknown u\n" + LINE + "let k = if(x < 0, 1, 2 + x)\nequation div(k*grad(u)) = 0")
    assert problem.terms[0].left == read_expression(problem, "k*u_xx + if(x < 0, 0, 1)*u_x").components


def test_each_surface_of_a_compound_test_gets_one_term():
    problem = parse(f"unknown u\n{PLANE}equation div(if(0 < x < 0.5 and y > 0, 1, if(2*x > 1, 2, 3))*grad(u)) = 0")
    assert kinks(problem) == {"x": 1, "x - 1/2": 1, "y": 1}
    assert len(fluxes(problem)) == 3


def test_a_tiny_inclusion_is_found():
    problem = parse(f"unknown u\n{PLANE}equation div(if(|[x, y] - 0.3| < 1e-5, 1, 2)*grad(u)) = 0")
    assert len(fluxes(problem)) == 1


def test_a_beam_keeps_its_shear_and_moment():
    problem = parse(f"unknown u\n{LINE}{LAYERS}equation diff(k*u_xx, x, 2) + 3*u_xx = 1")
    assert kinks(problem) == {"x - 1/2": 2}
    assert fluxes(problem) == [normal_part(problem, "k*u_xxx"), normal_part(problem, "k*u_xx")]


def test_every_equation_of_a_system_keeps_its_flux():
    problem = parse(f"unknown u, v\n{LINE}{LAYERS}equation div(k*grad(u)) = v\nequation v_xx = u")
    assert fluxes(problem) == [normal_part(problem, "k*u_x"), normal_part(problem, "v_x")]


def test_a_vector_equation_keeps_its_traction():
    problem = parse(
        f"unknown w[2]\n{PLANE}{DISC}let stress = k*(grad(w) + transpose(grad(w)))\nequation div(stress) = 0"
    )
    assert fluxes(problem) == [normal_part(problem, f"stress[{row}]") for row in (1, 2)]


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("equation u_xx = sign(x)", {"x": 2}),
        ("equation u_xx = abs(x) + max(x, 0.5)", {"x": 3, "x - 1/2": 3}),
        ("equation u_xxxx = abs(x) + if(x > 0, 1, 0)", {"x": 4}),
        ("equation if(abs(x) < 0.5, 1, 2)*u_xx = 1", {"Abs(x) - 1/2": 2}),
        ("equation div((1 + abs(x))*grad(u)) = 1", {"x": 2}),
        ("equation u_xx = diff(abs(x)^3, x, 2)", {"x": 2}),
        (TIME + "equation u_t = div(if(t < 0.5, 1, 2)*grad(u))", {"t - 1/2": 1}),
        ("equation div(if(x < 5, 1, 2)*grad(u)) = abs(x + 1)", {}),
        ("equation u_xx = abs(u)", {}),
    ],
)
def test_a_switch_outside_any_flux_is_only_a_kink(model, expected):
    problem = parse(f"unknown u\n{LINE}{model}")
    assert (kinks(problem), fluxes(problem)) == (expected, [])


@pytest.mark.parametrize(
    "model",
    [
        "equation u_xx = laplace(max(x, y))",
        "equation u_xx = diff(if(0.3 < x < 0.3001 and 0.6 < y < 0.6001, 1, 0), x)",
        "equation laplace(abs(u)) = 1",
        "equation diff(if(x < 0, 1, 2)*u, x) = 1",
        TIME + "equation diff(if(t < 0.5, 1, 2)*u, t) = u_xx",
        "time t in [0, 1]\nequation u_t = u_xx\ninitial u = diff(sign(x), x)",
        "equation laplace(u) = 0\nboundary u = diff(sign(x), x)",
    ],
)
def test_a_delta_is_never_dropped(model):
    with pytest.raises(ModelError, match="delta function"):
        parse(f"unknown u\n{PLANE}{model}")
