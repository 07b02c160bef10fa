import pytest
import torch


def slopes(values, points):
    return torch.autograd.grad(values.sum(), points, create_graph=True)[0]


@pytest.mark.parametrize("name", ["corners_and_creases", "periodic_sine", "projection"])
def test_autograd_agrees_with_the_languages_derivatives_to_third_order(stored, name):
    solution = stored(name)
    first, second = solution.problem.inputs[:2]
    points = solution.samples[:40].clone().requires_grad_()
    values, suffix = solution(points), ""
    for axis, symbol in (0, first), (0, first), (1, second):
        values, suffix = slopes(values, points)[:, axis], suffix + symbol.name
        torch.testing.assert_close(values, solution.evaluate(f"u_{suffix}", points))
    curvature = solution.evaluate(f"u_{first}{first}", points)
    torch.testing.assert_close(slopes(curvature, points)[:, 1], values)


def test_a_point_outside_spoils_no_other_points_gradient(stored):
    points = torch.tensor([[0.25, 0.25], [torch.nan, 0], [-0.5, 0.75]], requires_grad=True)
    gradient = slopes(stored("corners_and_creases")(points), points)
    assert not gradient[:2].any()
    torch.testing.assert_close(gradient[2], stored("corners_and_creases").evaluate("grad(u)", points[2]))
