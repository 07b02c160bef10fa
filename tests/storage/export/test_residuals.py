import math

import pytest
import torch

import pdedsl

SYSTEM = """\
domain   (x, y) in ball([0, 0], 1)
time     t in [0, 1]
unknown  u, v
exact    u = exp(-t)*sin(x*y)
exact    v = x^2 + t*y
equation u_t - laplace(u) + u_xy*v_x = manufactured
equation -laplace(v) + u^3 = manufactured
boundary dn(u) + u = exact
boundary v = exact
initial  u = exact
"""
WALL = "domain x in [0, 1]\nunknown u\nequation diff(if(x < 0.5, 1, 3)*u_x, x) = 0\nboundary u = x\n"
RING = "domain x in [1, 3]\ntime t in [0, 1]\nunknown u\nequation u_t = u_xx\ninitial u = 1\nperiodic x\n"


def samples(text, **options):
    return pdedsl.Residuals(pdedsl.parse(text), dtype=torch.float64, **options).sample(20)


def exact(points):
    x, y, t = points.unbind(-1)
    return torch.stack([(-t).exp() * (x * y).sin(), x**2 + t * y], -1)


def test_the_exact_solution_leaves_no_residual_and_another_does():
    drawn = samples(SYSTEM)
    assert [sample.term.kind for sample in drawn] == ["equation", "equation", "boundary", "boundary", "initial"]
    for sample in drawn:
        assert sample.residual(exact).abs().max() < 1e-13
        assert sample.loss(lambda points: exact(points) + points[:, :1] ** 2) > 1e-3
    assert drawn[3].loss(lambda points: exact(points) + 3).item() == pytest.approx(9)
    torch.testing.assert_close(drawn[2].normals[:, :2], drawn[2].points[:, :2])


def test_the_residual_is_differentiable_in_the_weights():
    sample = samples(SYSTEM)[0]
    weights = torch.linspace(-1, 1, 6, dtype=torch.float64).reshape(3, 2).requires_grad_()
    assert torch.autograd.gradcheck(lambda w: sample.residual(lambda points: (points @ w).tanh()), [weights])


def test_an_interface_gives_the_jump_in_flux():
    (interface,) = (sample for sample in samples(WALL) if sample.term.kind == "interface")
    assert interface.loss(lambda x: x).item() == pytest.approx((3 - 1) ** 2)
    assert interface.loss(lambda x: x - (x - 0.5).abs() / 2).item() == pytest.approx(0)


def test_periodicity_is_a_term_that_the_features_meet_by_themselves():
    residuals = pdedsl.Residuals(pdedsl.parse(RING), dtype=torch.float64)
    seam = residuals.terms[-1].sample(5)
    assert seam.term.label == "periodic x"
    assert seam.residual(lambda points: points[:, 0] ** 2).unique(dim=0).tolist() == [[9 - 1, 6 - 2]]
    assert seam.loss(lambda points: residuals.features(points).exp().sum(-1)) < 1e-25


def test_an_integral_is_taken_at_each_time_and_parameter_value():
    text = "domain x in [0, 2]\ntime t in [0, 1]\nparameter a in [1, 2]\nunknown u\nequation u_t = a\ninitial u = 0\n"
    integral = samples(text + "constraint integral(x*u) = a")[-1]
    _, t, a = integral.points.T
    assert len(t.unique()) == 20
    torch.testing.assert_close(integral.residual(lambda points: points.prod(-1))[:, 0], 8 / 3 * t * a - a)


def test_a_table_gives_the_misfit_at_every_row():
    problem = pdedsl.load("infer_diffusivity")
    data, table = pdedsl.Residuals(problem, dtype=torch.float64).terms[-1].sample(5), problem.terms[-1].place
    assert (data.term.kind, data.normals) == ("data", None)
    assert data.residual(lambda points: points[:, 0])[:, 0].tolist() == (table.points[:, 0] - table.values).tolist()


def test_an_inferred_constant_can_be_optimised_or_set():
    residuals = pdedsl.Residuals(pdedsl.load("infer_diffusivity"), dtype=torch.float64)
    equation = residuals.terms[0].sample(20)

    def decay(points):
        return (-0.25 * points[:, 1]).exp() * points[:, 0].sin()

    optimizer = torch.optim.LBFGS(residuals.inferred.values())
    optimizer.step(lambda: (optimizer.zero_grad(), loss := equation.loss(decay), loss.backward())[1])
    assert residuals.inferred["k"].item() == pytest.approx(0.25)
    residuals.inferred["k"] = 1.25
    torch.testing.assert_close(equation.residual(decay)[:, 0], decay(equation.points))


def test_a_module_in_single_precision_is_judged_without_gradients_too():
    equation = pdedsl.Residuals(pdedsl.parse(RING)).terms[0].sample(5)
    line = torch.nn.Linear(2, 1)
    with torch.no_grad():
        residual = equation.residual(line)
    assert not residual.requires_grad
    torch.testing.assert_close(residual, line.weight[0, 1].expand_as(residual))


def test_a_solution_is_a_model_like_any_other(stored):
    solution = stored("projection")
    boundary = pdedsl.Residuals(solution.problem, dtype=torch.float64).terms[1].sample(9)
    expected = solution.evaluate("u - exp(-a*|x|^2)", boundary.points)
    torch.testing.assert_close(boundary.residual(solution)[:, 0], expected)


def test_points_follow_the_seed_and_are_new_each_time():
    before = torch.get_rng_state()
    first, second = (pdedsl.Residuals(pdedsl.parse(RING), seed=3).terms[0] for _ in range(2))
    sample = first.sample(8)
    assert torch.equal(sample.points, second.sample(8).points)
    assert not torch.equal(sample.points, second.sample(8).points)
    assert math.isclose(sample.weights.sum(), 1, rel_tol=1e-6)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize(
    ("model", "message"),
    [(lambda p: p, "must return shape"), (lambda p: p.tolist(), "a tensor"), (lambda p: p.detach()[:, 0], "autograd")],
)
def test_a_model_of_the_wrong_form_is_refused(model, message):
    with pytest.raises(pdedsl.InputError, match=message):
        samples(RING)[0].residual(model)
