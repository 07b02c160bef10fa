"""One small problem for each mechanism, solved by default and, where it has its own way, by the network."""

import numpy as np
import pytest

import pdedsl

KINDS = {
    "initial velocity": """
        time t in [0, 3]
        unknown u
        exact u = cos(2*t) + sin(2*t)
        equation u_tt + 4*u = 0
        initial u = 1
        initial u_t = 2""",
    "unstable growth from a small start": """
        time t in [0, 20]
        unknown u
        exact u = 1/(1 + 999*exp(-t))
        equation u_t = u*(1 - u)
        initial u = 0.001""",
    "final data": """
        domain x in [0, pi]
        time t in [0, 1]
        unknown u
        exact u = exp(t - 1)*sin(x)
        equation u_t + u_xx = 0
        final u = sin(x)
        boundary u = 0""",
    "third order and periodic": """
        domain x in [0, 2*pi]
        time t in [0, 1]
        unknown u
        exact u = sin(x + t)
        equation u_t + u_xxx = 0
        initial u = sin(x)
        periodic x""",
    "eighth order": """
        domain x in [0, 1]
        unknown u
        exact u = exp(x)
        equation diff(u, x, 8) = u
        boundary [u, u_x, u_xx, u_xxx] = exact""",
    "boundary layer": """
        domain x in [0, 1]
        unknown u
        exact u = x - (exp(300*(x - 1)) - exp(-300))/(1 - exp(-300))
        equation -u_xx/300 + u_x = 1
        boundary u = 0""",
    "short waves": """
        domain x in [0, 1], y in [0, 1]
        unknown u
        exact u = sin(12*x + 16*y)
        equation laplace(u) + 400*u = 0
        boundary u = exact""",
    "pole, and data with only a limit there": """
        domain r in [0, 1]
        unknown u
        exact u = sin(2*r)/r
        equation u_rr + 2/r*u_r + 4*u = 0
        boundary u = exact""",
    "nonlinear condition in kelvin": """
        domain x in [0, 0.1]
        unknown T
        exact T = 500 - 1000*x
        equation T_xx = 0
        boundary T = 500 on x = 0
        boundary -dn(T) = 1000*(T/400)^4 on rest""",
    "operator undefined for constant fields": """
        domain x in [0, 1]
        unknown u
        exact u = exp(x)
        equation log(u) = x""",
    "operator that vanishes for constant fields": """
        domain x in [0, 1]
        unknown u
        exact u = (1 + x)^(1/3)
        equation u^3 = 1 + x""",
    "p-Laplacian": """
        domain x in ball([0, 0], 1)
        unknown u
        exact u = sqrt(2)/3*(1 - |x|^(3/2))
        equation -div(|grad(u)|*grad(u)) = 1
        boundary u = 0""",
    "source capped at a pole": """
        domain x in [0, 1]
        unknown u
        exact u = if(x < 0.5, -x^2, -0.25 - x*log(2*x))
        equation -u_xx = min(1/x, 2)
        boundary u = exact""",
    "start at an equilibrium": """
        time t in [0, 1]
        unknown u
        exact u = sqrt(2)
        equation u_t = 2 - u^2
        initial u = sqrt(2)""",
    "astronomical numbers": """
        domain x in [0, 1e20]
        unknown u
        exact u = 1e45*sin(x/1e20)
        equation u_xx = manufactured
        boundary u = exact""",
    "vector unknown with a point constraint": """
        domain x in ball([0, 0], 1)
        unknown w[2], p
        exact w = [x2^2, x1^2]
        exact p = 2*x1 + 2*x2 + 5
        equation laplace(w) = grad(p)
        equation div(w) = 0
        boundary w = exact
        constraint p = 5 at (0, 0)""",
    "curved interface": """
        domain x in [-1, 1]^2
        unknown u
        exact u = if(|x| < 0.5, 2*x1/11, x1*(1 - 9/11*0.25/|x|^2))
        equation div(if(|x| < 0.5, 10, 1)*grad(u)) = 0
        boundary u = exact""",
    "interfaces across a periodic direction": """
        domain x in [0, 1]
        unknown u
        let k = if(0.25 < x < 0.75, 4, 1)
        exact u = 2 + cos(2*pi*x)/k
        equation -diff(k*u_x, x) + u = 2 + cos(2*pi*x)*(4*pi^2 + 1/k)
        periodic x""",
    "corner of a square hole": """
        domain (x, y) in box([-1, -1], [1, 1]) - box([-0.3, -0.3], [0.3, 0.3])
        unknown u
        exact u = log(x^2 + y^2)
        equation laplace(u) = 0
        boundary u = exact""",
    "peak on the boundary": """
        domain x in [0, 1]^4
        unknown u
        exact u = exp(-200*|x - [1, 0.5, 0.3, 0.6]|^2)
        equation -laplace(u) = manufactured
        boundary u = exact""",
    "peak whose source underflows nearly everywhere": """
        domain x in ball(zeros(5), 1)
        unknown u
        exact u = exp(-20000*|x - 0.2|^2)
        equation -laplace(u) = manufactured
        boundary u = 0""",
}


# Patches cannot start on these, or are not tried first.
LEFT_TO_THE_NETWORK = [
    "operator undefined for constant fields",
    "operator that vanishes for constant fields",
    "p-Laplacian",
    "peak on the boundary",
    "peak whose source underflows nearly everywhere",
]
ALSO_FOR_THE_NETWORK = [
    "unstable growth from a small start",
    "third order and periodic",
    "pole, and data with only a limit there",
    "start at an equilibrium",
    "astronomical numbers",
    "curved interface",
    "corner of a square hole",
]
NETWORK = {"sampler": "das-r"}


def solved(text, **chosen):
    return pdedsl.solve(pdedsl.parse(text), device="cpu", **chosen)


def worst_error(solution):
    return max(error.relative_l2 for error in solution.errors.values())


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in LEFT_TO_THE_NETWORK])
def test_patches_solve_it(kind):
    solution = solved(KINDS[kind], tol=1e-5)
    assert (solution.status, solution.ansatz.kind) == ("converged", "patches")
    assert worst_error(solution) < 3e-5


@pytest.mark.parametrize(
    "kind",
    LEFT_TO_THE_NETWORK
    + [pytest.param(k, marks=pytest.mark.slow) for k in ALSO_FOR_THE_NETWORK[:2]]
    + ALSO_FOR_THE_NETWORK[2:],
)
def test_it_is_solved_to_a_modest_tolerance(kind):
    solution = solved(KINDS[kind], tol=1e-3, **NETWORK if kind in ALSO_FOR_THE_NETWORK else {})
    assert solution.status == "converged"
    assert worst_error(solution) < 3e-3


@pytest.mark.parametrize(
    ("chosen", "status", "bound"), [({}, "converged", 1e-7), (NETWORK, "budget", 5e-3)], ids=["default", "network"]
)
def test_a_source_that_jumps_cannot_hide_behind_another_unknowns_crease(chosen, status, bound):
    model = """
        domain x in [-1, 1]
        unknown u, v
        exact u = if(x > 0, x^3/6, 0)
        exact v = max(x, 0)
        equation u_xx = v
        equation v_x = if(x > 0, 1, 0)
        boundary u = exact
        boundary v = 0 on x = -1"""
    solution = solved(model, stages=4, **chosen)
    assert solution.status == status
    assert worst_error(solution) < bound


def test_a_tiny_heater_is_found():
    model = "domain x in [0, 1]\nunknown u\nequation -u_xx = if(abs(x - 0.3) < 1e-4, 5e3, 0)\nboundary u = 0\n"
    solution = solved(model)
    assert solution(np.array([0.15, 0.65])) == pytest.approx([0.105, 0.105], rel=1e-6)


@pytest.mark.parametrize(("chosen", "bound"), [({}, 1e-6), (NETWORK | {"tol": 1e-4}, 1e-3)], ids=["default", "network"])
def test_a_tiny_part_of_the_boundary_gets_its_points(chosen, bound):
    model = """
        domain x in [0, 1], y in [0, 1]
        unknown u
        equation laplace(u) = 0
        boundary u = x + 2 on y = 0 where abs(x - 0.5) < 1e-4
        boundary dn(u) = normal[1] on rest"""
    solution = solved(model, **chosen)
    assert solution([1.0, 1.0]) == pytest.approx(3, rel=bound)


def test_each_of_twenty_layers_bends_the_solution():
    k = " + ".join(f"if(x > {face}, {9 if face % 2 else -9}, 0)" for face in range(1, 20))
    model = f"domain x in [0, 20]\nunknown u\nequation div((1 + {k})*grad(u)) = 0\nboundary u = x/20\n"
    solution = solved(model)
    assert solution(np.arange(1, 21)) == pytest.approx(np.cumsum([1, 0.1] * 10) / 11, abs=1e-6)
