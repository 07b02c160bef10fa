import numpy as np
import pytest
import torch

import pdedsl

X, Y = np.meshgrid([0, 0.3, 2], [0, 0.2, 0.9, 1])
GRID = np.stack([X, Y], -1)


def test_values_keep_the_shape_of_the_points(plate):
    assert plate(GRID) == pytest.approx(np.stack([2 * np.exp(X / 2) * np.cos(Y), X * Y], -1), abs=5e-3)
    assert plate([0.5, 0.5]).shape == (2,)
    assert plate(np.empty((0, 2))).shape == (0, 2)


def test_expressions_may_hold_derivatives_constants_and_vectors(plate):
    assert plate.evaluate("u_y/a + x", GRID) == pytest.approx(X - np.exp(X / 2) * np.sin(Y), abs=2e-2)
    assert plate.evaluate("grad(v)", GRID) == pytest.approx(GRID[..., ::-1], abs=2e-2)


def test_tensors_come_back_as_tensors_that_autograd_can_follow(plate):
    point = torch.tensor([[0.5, 0.25]], requires_grad=True)
    values = plate(point)
    assert values.dtype == torch.float32
    (gradient,) = torch.autograd.grad(values[0, 0], point)
    assert gradient[0].numpy() == pytest.approx(plate.evaluate("grad(u)", [0.5, 0.25]), rel=1e-5)


def test_points_outside_the_domain_give_nan(plate):
    values = plate([[1, 0.5], [2.001, 0.5], [np.nan, 0], [2 + 1e-15, 1], [1.1, 0.5]])
    assert np.isnan(values[:, 0]).tolist() == [True, True, True, False, False]


@pytest.mark.parametrize("points", [[1, 2, 3], [["a", "b"]], 1.0])
def test_points_of_the_wrong_form_are_refused(plate, points):
    with pytest.raises(pdedsl.InputError):
        plate(points)
