"""Faults are planted in the generated code and in the engine, and must be caught by the properties meant for them."""

from dataclasses import replace

import pytest

import pdedsl
from pdedsl import testing
from pdedsl.engine.taylor.jets import Channels
from pdedsl.engine.terms import Jump, Site
from pdedsl.lowering import system
from pdedsl.problem.geometry import Listed

FIELDS, NETWORK, JACOBIAN, EXACT, PERTURBED = "smooth fields", "a network", "Jacobian", "exact solution", "perturbed"
MODEL = """
    const L = 1
    domain x in [0, L], y in [0, L]
    unknown u
    exact u = sin(x/L)*exp(2*y/L)
    equation L^2*laplace(u) + L*u*u_x + 1e-9*L*u_y + sin(u) = manufactured
    boundary dn(u) = exact
"""
LAYERED = "domain x in [0, 1]\nunknown u\nequation div(if(x < 0.5, 1, 3)*grad(u)) = 1\nboundary u = 0"
PERIODIC = "domain x in [0, 1]\nunknown u\nequation u_xx - u = sin(2*pi*x)\nperiodic x"
DENSITY = """
    domain x in [0, 2]
    time t in [0, 1]
    unknown p
    exact p = 1/2 + t*(x - 1)
    equation p_t = x - 1
    initial p = 1/2
    constraint integral(p) = 1
    constraint integral(x*p) = 1 + 2*t/3
"""


def caught_by(problem):
    failed = [outcome.property for outcome in testing.verify(problem, examples=4) if outcome.status == "failed"]
    return {name for name in (FIELDS, NETWORK, JACOBIAN, EXACT, PERTURBED) if any(name in each for each in failed)}


@pytest.mark.parametrize("length", [1, 1e-6])
@pytest.mark.parametrize(
    ("function", "pattern", "replacement"),
    [
        pytest.param("equation_1", r"torch\.sin\(u\)", "(-torch.sin(u))", id="a sign"),
        pytest.param("equation_1", r"\*u_y", "*0", id="a dropped small term"),
        pytest.param("equation_1", r"u_x = jet\[1", "u_x = jet[2", id="a swapped derivative"),
        pytest.param("equation_1_data", r"torch\.cos", "torch.sin", id="a wrong source"),
    ],
)
def test_a_wrong_residual_is_caught_in_any_units(plant, function, pattern, replacement, length):
    plant(function, pattern, replacement)
    assert caught_by(pdedsl.parse(MODEL, L=length)) >= {FIELDS, NETWORK, EXACT}


def test_a_swapped_normal_is_caught_though_the_derived_data_shares_the_fault(plant):
    plant("boundary_1_data", r"normals\[:, :2\]", "normals.flip(-1)")
    assert caught_by(pdedsl.parse(MODEL)) >= {FIELDS, NETWORK}


def test_a_residual_that_always_vanishes_is_caught(plant):
    plant("equation_1", "return ", "return 0*")
    assert caught_by(pdedsl.parse(MODEL)) == {FIELDS, NETWORK, PERTURBED}


def test_a_term_that_shows_only_on_top_of_a_narrow_peak_is_caught(plant):
    text = "domain x in [-1, 1]^20\nunknown u\nexact u = exp(-100*|x - 0.4|^2)\nequation u + u^3 = manufactured"
    plant("equation_1_data", r"return .*", "return torch.exp(-100*(points - 0.4).square().sum(-1, keepdim=True))")
    plant("equation_1", r"return .*", "return (u + u**3 - datum)[:, None]")
    assert EXACT in caught_by(pdedsl.parse(text))


def test_a_wrong_feature_is_caught(plant):
    plant("features_1", r"(jet\[2, :, 0\] = )", r"\1-")
    assert caught_by(pdedsl.parse(PERIODIC)) == {NETWORK}


def test_an_interface_read_from_one_side_is_caught(monkeypatch):
    monkeypatch.setattr(Jump, "sites", (Site(1.0, 1), Site(-1.0, 1)))
    assert caught_by(pdedsl.parse(LAYERED)) == {FIELDS, NETWORK}


def test_a_wrong_volume_is_caught(monkeypatch):
    quadrature = system.quadrature
    monkeypatch.setattr(system, "quadrature", lambda *arguments: quadrature(*arguments)._replace(volume=2 + 1e-8))
    assert caught_by(pdedsl.parse(DENSITY)) == {FIELDS, NETWORK}


def test_shares_that_are_ignored_are_caught(plant):
    plant("constraint_2_data", r"\):", "):\n    shares = torch.full_like(shares, 1/256)")
    assert caught_by(pdedsl.parse(DENSITY)) >= {FIELDS, NETWORK, EXACT}


def test_measurements_that_slip_a_row_are_caught(monkeypatch):
    monkeypatch.setattr("pdedsl.problem.regions.Listed", lambda points, values: Listed(points[:-1], values[1:]))
    assert caught_by(pdedsl.load("infer_diffusivity")) == {FIELDS, NETWORK}


def test_an_inferred_constant_that_stays_at_its_guess_is_caught(plant):
    plant("equation_1", r"k = jet\[0, :, 1\]", "k = 1")
    assert caught_by(pdedsl.load("infer_diffusivity")) == {FIELDS, NETWORK, EXACT}


def test_a_wrong_adjoint_is_caught(monkeypatch):
    pull_back = Channels.pull_back
    monkeypatch.setattr(Channels, "pull_back", lambda *arguments: pull_back(*arguments) * (1 + 1e-6))
    assert caught_by(pdedsl.parse(PERIODIC)) == {JACOBIAN}


@pytest.mark.parametrize("right", ["manufactured", "2"])
def test_a_wrong_exact_solution_is_caught(right):
    problem = pdedsl.parse(f"domain x in [0, 1]\nunknown u\nexact u = x^2\nequation u_xx = {right}")
    with pytest.raises(testing.Counterexample, match="vanishes on the exact solution"):
        testing.assert_verified(replace(problem, exact={"u": 1.1 * problem.exact["u"]}))
