"""Weighted batches, as the optimisers use them."""

import itertools

import pytest
import torch

import pdedsl
from pdedsl.engine.loss.residuals import batches_of
from pdedsl.testing import random_network, subjects_of

MODELS = {
    "a system with an interface": """
        domain x in [0, 1], y in [0, 2]
        unknown w[2]
        equation div(if(x < 0.4, 1, 5)*grad(w)) = dot(grad(w), w) + [x, 1]
        boundary dn(w) + w*|w|^2 = normal
    """,
    "learned squares": "domain x in [0, 1]^6\nunknown u\nequation laplace(u) = u^3 + x1\nboundary u = x2",
    "many inputs": """
        domain x in [0, 3]^25
        unknown u
        infer k = 1
        equation laplace(u) + u*u_x2x5 = k*u^3 + x1
        boundary dn(u) + u = x2
    """,
    "third order": "domain x in [0, 1]\nunknown u\nequation u + u*u_x + u_xxx = 1\nperiodic x",
    "inferred constants": """
        domain x in [0, 1]
        unknown u
        infer a = 1
        infer b = 2
        equation div(if(x < 0.5, a, b^2)*grad(u)) = a*u
        boundary dn(u) + b*u = 1
    """,
    "an integral for each parameter value": """
        domain x in [0, 2]
        parameter mu in [1, 2]
        unknown u
        infer k = 1
        equation u_xx = k*u
        constraint integral(x*u^2 + u_x) = k*mu
    """,
}


@pytest.mark.parametrize(
    ("name", "kind"),
    [*itertools.product(MODELS, ["quadratic", "sine", "plain", "mlp"]), ("many inputs", "products")],
)
def test_rows_equal_autograds_and_the_gradient_is_twice_their_sum_by_the_residual(name, kind):
    generator = torch.Generator().manual_seed(0)
    for subject in subjects_of(pdedsl.parse(MODELS[name])):
        network, term = random_network(subject.system, kind=kind), subject.generated
        points = subject.sites(subject.sample(0))[:5]
        weights = 0.5 + torch.rand(len(points), term.expression.components, generator=generator, dtype=torch.float64)
        (batch,) = batches_of(term, points, weights, network)
        jacobian = weights.new_full((batch.rows, network.size), torch.nan)
        residual = batch.linearise(network, jacobian).flatten()

        def rows(vector, batch=batch, network=network):
            return batch.residual(network.holding(vector)).flatten()

        close = {"rtol": 1e-10, "atol": 1e-11}
        torch.testing.assert_close(residual, rows(network.blocks.vector), **close)
        torch.testing.assert_close(jacobian, torch.autograd.functional.jacobian(rows, network.blocks.vector), **close)
        torch.testing.assert_close(batch.gradient(network), 2 * jacobian.T @ residual, **close)
