import math
from functools import partial

import pytest
import torch
from scipy.stats import qmc

from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.sampling.krnet import MARGIN, Flow, normal_log_density
from pdedsl.engine.sampling.krnet.layers import AffineCoupling, BoundedMap, Nonlinear, Rotation, ScaleAndBias
from pdedsl.engine.sampling.proposal import Proposal
from pdedsl.problem.geometry import Ball, Box, Interior

LAYERS = {
    "bounded map": lambda size: BoundedMap(),
    "scale and bias": ScaleAndBias,
    "rotation": Rotation,
    "coupling": lambda size: AffineCoupling(size, size // 2, width=8),
    "nonlinear": Nonlinear,
}
MAPS = [(name, size) for name in (*LAYERS, "flow") for size in range(1, 6) if (name, size) != ("coupling", 1)]
ON_THE_CUBE = ("bounded map", "flow")


@pytest.fixture
def random():
    return Random(0, torch.device("cpu"), torch.float64)


def new_flow(dimension, random):
    return Flow.initial(dimension, couplings=2, width=8, random=random)


def perturbed_flow(dimension, random):
    flow = new_flow(dimension, random)
    return flow.holding(flow.blocks.vector + 0.08 * random.normal(len(flow.blocks.vector)))


def perturbed_map(name, size, random):
    """Its forward and inverse functions. Most layers start as the identity, which would prove nothing."""
    if name == "flow":
        flow = perturbed_flow(size, random)
        return flow.forward, flow.inverse
    layer = LAYERS[name](size)
    weights = {key: value + 0.2 * random.normal(*value.shape) for key, value in layer.initial(random).items()}
    return partial(layer.forward, weights), partial(layer.inverse, weights)


def inputs(name, size, random):
    if name in ON_THE_CUBE:
        return random.uniform(40, size)
    return random.normal(40, size) * torch.logspace(-1, 2, 40)[:, None]  # out to beyond the nonlinear layer's reach


def even_points(size, log_count):
    return torch.from_numpy(qmc.Sobol(size, seed=0).random_base2(log_count))


@pytest.mark.parametrize(("name", "size"), MAPS)
def test_the_inverse_undoes_the_map(name, size, random):
    (forward, inverse), x = perturbed_map(name, size, random), inputs(name, size, random)
    y, _ = forward(x)
    assert not torch.allclose(y, x)
    torch.testing.assert_close(inverse(y), x, rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize(("name", "size"), MAPS)
def test_the_log_determinant_equals_autograds(name, size, random):
    (forward, _), x = perturbed_map(name, size, random), inputs(name, size, random)
    jacobians = torch.autograd.functional.jacobian(lambda x: forward(x)[0].sum(0), x).transpose(0, 1)
    torch.testing.assert_close(forward(x)[1].expand(len(x)), jacobians.slogdet().logabsdet, rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize(("name", "size"), MAPS)
def test_the_density_integrates_to_one(name, size, random):
    (forward, _), cube = perturbed_map(name, size, random), even_points(size, 16)
    if name in ON_THE_CUBE:
        margin = MARGIN
        x, log_volume = cube * (1 + 2 * margin) - margin, size * math.log(1 + 2 * margin)
    else:
        x, log_volume = cube.logit(), -(cube * (1 - cube)).log().sum(-1)
    z, log_determinant = forward(x)
    density = normal_log_density(z.square().sum(-1), size) + log_determinant
    assert (density + log_volume).exp().mean() == pytest.approx(1, abs=0.02)


def test_a_fit_finds_a_narrow_tilted_gaussian_off_the_centre(random):
    centre = torch.tensor([0.8, 0.25], dtype=torch.float64)
    target = torch.distributions.MultivariateNormal(centre, 1e-4 * centre.new_tensor([[1, 0.9], [0.9, 1]]))
    points = even_points(2, 19)
    flow = new_flow(2, random).fitted(points, target.log_prob(points).softmax(0), steps=100, random=random)
    samples = flow.inverse(random.normal(4000, 2))
    torch.testing.assert_close(samples.mean(0), centre, rtol=0, atol=2e-3)
    # The best Gaussian along the axes is 0.8 away, so the tilt has to be learned.
    held_out = centre + random.normal(4000, 2) @ target.scale_tril.T
    assert abs((target.log_prob(held_out) - flow.log_density(held_out)).mean()) < 0.1


@pytest.mark.parametrize(
    ("shape", "mean", "mean_square"),
    [(Box([0, 0, 0], [2, 1, 1]), 1, 4 / 3), (Ball([1, 0, 0], 1), 1, 1 + 1 / 5)],
    ids=["box", "ball"],
)
def test_importance_weights_undo_the_flows_bias(shape, mean, mean_square, random):
    region = Interior(shape)
    cube = random.uniform(4000, region.cube_dimension)
    x = region.place(cube).points[:, 0]
    lopsided = new_flow(region.cube_dimension, random).fitted(cube, (6 * x).softmax(0), steps=5, random=random)
    draw = Proposal(region, (lopsided, perturbed_flow(region.cube_dimension, random))).draw(100_000, random)
    x, weights = draw.points[:, 0], draw.log_weights.exp()
    assert abs(x.mean() - mean) > 0.05
    assert weights @ x == pytest.approx(mean, abs=0.008)
    assert weights @ x.square() == pytest.approx(mean_square, abs=0.016)


def test_points_crowd_towards_open_faces_and_their_weights_undo_that(random):
    draw = Proposal(Interior(Box([0, 0], [1, 2])), open_faces=((-1, 1), (0, 0))).draw(100_000, random)
    weights, (x, t) = draw.log_weights.exp(), draw.points.T
    assert min((t > 2 - 1e-4).double().mean(), (x < 1e-4).double().mean()) > 0.01
    assert (weights @ draw.points.square()).tolist() == pytest.approx([1 / 3, 4 / 3], rel=0.01)
