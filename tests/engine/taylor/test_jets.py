from itertools import combinations_with_replacement

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pdedsl.engine.taylor import activations
from pdedsl.engine.taylor.jets import Channels, partial_channel
from pdedsl.problem import Partial
from pdedsl.testing.reference import nested_partials

ACTIVATIONS = {activations.tanh: torch.tanh, activations.sine: torch.sin, activations.square: torch.square}
RATES = torch.tensor([[0.7, -0.4, 0.5], [0.3, 0.9, -0.6]], dtype=torch.float64)
POINTS = torch.tensor([[0.1, 0.5, -0.3], [-0.8, 0.2, 0.4]], dtype=torch.float64)
LAPLACIAN = ((1.0, (0, 0)), (1.0, (1, 1)), (1.0, (2, 2)))


def combinations(order):
    axes = st.sampled_from(list(combinations_with_replacement(range(3), order)))
    pairs = st.tuples(st.sampled_from([1.0, -2.0, 0.5]), axes)
    return st.lists(pairs, min_size=1, max_size=3, unique_by=lambda pair: pair[1]).map(tuple)


READ = st.lists(st.integers(2, 4).flatmap(combinations) | st.just(partial_channel((1,))), max_size=3)


def inner(points):
    """No derivative of it vanishes, so every term of the chain rule counts."""
    return (points @ RATES.T).exp().diff()


def jet_by_autograd(function, channels):
    partials = sorted({Partial(0, axes) for channel in channels.all for _, axes in channel})
    columns = dict(zip(partials, nested_partials(function, POINTS, partials).T, strict=True))
    return torch.stack([sum(weight * columns[0, axes] for weight, axes in each) for each in channels.all])[..., None]


def assert_composes(read, activation):
    channels = Channels(read)
    z = jet_by_autograd(inner, channels)
    found, _ = channels.compose(activation(z[0], channels.order), z)
    expected = jet_by_autograd(lambda points: ACTIVATIONS[activation](inner(points)), channels)
    torch.testing.assert_close(found, expected, rtol=1e-10, atol=1e-12)


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(READ, st.sampled_from(list(ACTIVATIONS)))
@example([LAPLACIAN], activations.tanh)
@example([((1.0, (0, 0)), (1.0, (2, 2))), partial_channel((1,))], activations.tanh)
def test_propagation_equals_nested_autograd(read, activation):
    assert_composes(read, activation)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_propagation_reaches_order_eight(activation):
    assert_composes([partial_channel((0,) * 8), partial_channel((0, 0, 0, 1, 1, 1, 2, 2))], activation)


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(READ, st.sampled_from(list(ACTIVATIONS)))
@example([LAPLACIAN], activations.tanh)
@example([partial_channel((0, 0, 0, 0, 0, 1, 1, 2))], activations.tanh)
def test_the_pull_back_is_the_adjoint(read, activation):
    channels, generator = Channels(read), torch.Generator().manual_seed(0)
    z, cotangent = torch.randn(2, len(channels), 3, 2, generator=generator, dtype=torch.float64)
    y, trace = channels.compose(activation(z.requires_grad_()[0], channels.order + 1), z)
    (expected,) = torch.autograd.grad(y, z, cotangent)
    with torch.no_grad():
        torch.testing.assert_close(channels.pull_back(trace, cotangent), expected, rtol=1e-9, atol=1e-11)


def test_only_the_derivatives_below_a_channel_are_carried_with_it():
    carried = [axes for ((_, axes),) in Channels([partial_channel((0, 0, 5))]).all]
    assert carried == [(), (0,), (5,), (0, 0), (0, 5), (0, 0, 5)]
