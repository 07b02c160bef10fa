"""Steady problems that one small network cannot hold, and what users do with the answer."""

import numpy as np
import pytest
import torch

import pdedsl
from pdedsl.storage.export.program import write_program

KINDS = {
    "a round inclusion of high contrast": "domain (x, y) in [-1, 1]^2; unknown u; let s = (x - 0.1)^2 + y^2; "
    "exact u = (x - 0.1)*if(s < 0.16, 2/1001, 1 - 999/1001*0.16/s); "
    "equation div(if(s < 0.16, 1000, 1)*grad(u)) = 0; boundary u = exact",
    "a change of condition along an edge": "domain x in [-1, 1], y in [0, 1]; unknown u; "
    "exact u = (x^2 + y^2)^0.25*cos(atan2(y, x)/2); equation laplace(u) = 0; "
    "boundary dn(u) = 0 on y = 0 where x > 0; boundary u = exact on rest",
    "a layer of a millionth": "domain x in [0, 1]; unknown u; exact u = x - exp((x - 1)/1e-6); "
    "equation u_x - 1e-6*u_xx = 1; boundary u = 0",
    "an insulated foil": "domain x in [0, 1], y in [0, 0.001]; unknown u; exact u = sin(3*x); "
    "equation -laplace(u) = manufactured; boundary u = exact on x = 0, x = 1; boundary dn(u) = 0 on rest",
    "combustion in a disc": "domain (x, y) in ball([0, 0], 1); unknown u; let b = 3 - 2*sqrt(2); "
    "exact u = log(8*b/(1 + b*(x^2 + y^2))^2); equation -laplace(u) = exp(u); boundary u = 0",
    "a parameter": "domain x in [0, 1]; parameter k in [0.1, 10]; unknown u; exact u = sinh(k*x)/sinh(k); "
    "equation u_xx = k^2*u; boundary u = x",
    "three dimensions": "domain (x, y, z) in [0, 1]^3; unknown u; exact u = exp(x)*sin(y + z); "
    "equation -laplace(u) = manufactured; boundary u = exact",
}
ELL = (
    "domain (x, y) in [-1, 1]^2 - [0, 1]^2; unknown u; exact u = exp(x)*sin(y); "
    "equation laplace(u) = 0; boundary u = exact"
)
DRUM = (
    "domain (x, y) in ball([0, 0], 1); time t in [0, 1]; unknown u; exact u = cos(x - y/2)*cos(t); "
    "equation u_tt = 0.8*laplace(u); initial u = exact; initial u_t = 0; boundary u = exact"
)


def parse(text):
    return pdedsl.parse(text.replace("; ", "\n"))


@pytest.mark.parametrize("text", KINDS.values(), ids=KINDS)
def test_it_is_solved_to_its_tolerance(text):
    solution = pdedsl.solve(parse(text), tol=1e-5, network="patches")
    assert (solution.summary()["ansatz"], solution.status) == ("patches", "converged")
    assert solution.errors["u"].relative_l2 < max(3 * solution.estimated_error, 1e-11)


def test_a_slender_cantilever_bends_as_beam_theory_says():
    solution = pdedsl.solve(
        parse(
            "domain x in [0, 10], y in [0, 1]; unknown u[2]; let stress = (grad(u) + transpose(grad(u)))/2; "
            "equation div(stress) = [0, 1]; boundary u = 0 on x = 0; boundary dot(stress, normal) = 0 on rest"
        ),
        tol=1e-3,
    )
    bending, shear = 12 * 10**4 / 8, 10**2 / 2 / (5 / 12)
    assert solution([10, 0.5])[1] == pytest.approx(-bending - shear, rel=2e-3)


def test_a_clamped_plate_sags_under_a_point_load_as_the_handbooks_say():
    text = "domain (x, y) in [-0.5, 0.5]^2; unknown w; boundary w = 0; boundary dn(w) = 0; "
    text += "equation laplace(laplace(w)) = exp(-(x^2 + y^2)/1e-5)/(pi*1e-5)"
    assert pdedsl.solve(parse(text), tol=3e-3)([0, 0]) == pytest.approx(0.00561, rel=5e-3)


def test_continuation_finds_a_front_that_newton_alone_does_not():
    text = "domain x in [0, 1]; unknown u; equation u_xx/200 + u*u_x = u; boundary u = -1 on x = 0; "
    solution = pdedsl.solve(parse(text + "boundary u = 1.5 on x = 1"), network="patches", tol=1e-5)
    # Cole's shock stands at x = 1/4, between the lines x - 1 and x + 1/2.
    assert solution([0.1, 0.6]) == pytest.approx([-0.9, 1.1], abs=1e-4)


@pytest.fixture(scope="module")
def ell():
    return pdedsl.solve(parse(ELL), tol=1e-9)


def test_values_and_slopes_hold_on_faces_whose_other_side_is_outside(ell):
    points = torch.tensor([[0, 0.5], [0.5, 0], [0, 0], [-1, 1], [0, 1], [1, -1]], dtype=torch.float64).requires_grad_()
    values, (x, y) = ell(points), points.detach().T
    assert torch.allclose(values, x.exp() * y.sin(), atol=1e-8)
    slopes = torch.autograd.grad(values.sum(), points)[0]
    assert torch.allclose(slopes[:, 1], x.exp() * y.cos(), atol=1e-6)
    assert torch.allclose(slopes, ell.evaluate("grad(u)", points.detach()))


def test_it_is_stored_and_exported_with_the_same_values(ell, tmp_path):
    points = np.concatenate([np.random.default_rng(0).uniform(-1, 1, (200, 2)), [[0, 0.5], [0.5, 0]]])
    assert np.array_equal(pdedsl.open_run(ell.save(tmp_path / "run"))(points), ell(points), equal_nan=True)
    write_program(ell, tmp_path / "u.pt2")
    exported = torch.export.load(tmp_path / "u.pt2").module()(torch.from_numpy(points))
    assert np.allclose(exported, ell(points), atol=1e-14, equal_nan=True)


def test_a_tighter_tolerance_goes_on_from_the_stored_solution(tmp_path):
    problem = pdedsl.load("helmholtz")
    loose = pdedsl.solve(problem, out=tmp_path, tol=1e-2)
    (tmp_path / "checkpoint.safetensors").unlink()
    tight = pdedsl.solve(problem, out=tmp_path, resume=True, tol=1e-9)
    assert tight.errors["u"].relative_l2 < 1e-9 < loose.errors["u"].relative_l2
    assert tight.history[len(loose.history)].weights == loose.ansatz.size


@pytest.mark.parametrize(
    ("given", "kind"), [({}, "patches"), ({"sampler": "das-r"}, "network"), ({"width": 4}, "network")]
)
def test_a_setting_of_the_networks_keeps_the_network(given, kind):
    assert pdedsl.solve(pdedsl.load("beam_mm"), stages=1, allow_failed=True, **given).ansatz.kind == kind


@pytest.mark.parametrize(
    ("model", "given", "cause"),
    [("poisson5d", {}, "more than 4 inputs"), ("beam_mm", {"width": 8}, "width")],
)
def test_what_patches_cannot_do_is_refused_by_name(model, given, cause):
    with pytest.raises(pdedsl.InputError, match=cause):
        pdedsl.solve(pdedsl.load(model), network="patches", **given)


@pytest.mark.parametrize("model", ["cylinder_flow", "fokker_planck", "wave_velocity", "infer_diffusivity", DRUM])
def test_every_tensor_is_made_on_the_device_that_was_asked_for(model):
    problem = parse(model) if model is DRUM else pdedsl.load(model)
    with torch.device("meta"):
        solution = pdedsl.solve(problem, device="cpu", network="patches", tol=1e-2, allow_failed=True)
    assert solution.ansatz.coefficients.is_cpu


@pytest.mark.gpu
@pytest.mark.parametrize("model", ["cylinder_flow", "two_materials", "kovasznay", "fokker_planck", "burgers", DRUM])
def test_a_gpu_gives_six_digits_too(model):
    solution = pdedsl.solve(parse(model) if model is DRUM else pdedsl.load(model), device="cuda", network="patches")
    assert solution.ansatz.coefficients.is_cuda and max(e.relative_l2 for e in solution.errors.values()) < 1e-6


def test_a_resonance_is_found_though_the_solution_is_too_smooth_to_show_it():
    text = "domain x in [0, 10]; unknown u; equation u_xx + pi^2*u = pi^2*x; boundary u = x"
    assert pdedsl.solve(parse(text), network="patches", allow_failed=True).status == "failed"
    assert pdedsl.solve(parse(text.replace("pi^2", "9")), network="patches").status == "converged"
