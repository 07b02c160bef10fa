"""The places of a problem become the right sets of points."""

from math import pi

import numpy as np
import pytest
import sympy
import torch

from pdedsl.problem import AcrossInterface, AtPoint, AtTime, Inside, OnBoundary, Problem, Selection
from pdedsl.problem.geometry import Ball, Box, Difference, Plane, Union, sample
from pdedsl.problem.regions import in_domain, input_bounds, region_of

x, y, t, nx, ny = sympy.symbols("x y t nx ny", real=True)
HALF = sympy.Rational(1, 2)
SQUARE = Box([-1, -1], [1, 1])
HOLE = Ball([0.5, 0.5], 1e-6)
LEFT, RIGHT, BOTTOM, TOP = Plane(0, -1), Plane(0, 1), Plane(1, -1), Plane(1, 1)


def problem_on(shape, span=None, periodic=()):
    dimension = shape.dimension if shape else 0
    time = t if span else None
    return Problem("", "", {}, {}, (x, y)[:dimension], shape, time, span, (nx, ny)[:dimension], ("u",), (), periodic)


def region_for(problem, place):
    def compile(expressions):
        function = sympy.lambdify([*problem.inputs, *problem.normal], list(expressions), "numpy")

        def evaluate(points, normals):
            normals = np.zeros_like(points) if normals is None else normals
            values = function(*points.T, *normals.T[: len(problem.normal)])
            return [np.broadcast_to(value, len(points)) for value in values]

        return evaluate

    return region_of(problem, place, compile)


def place_points(region, count=20_000):
    return region.place(np.random.default_rng(0).random((count, region.cube_dimension)))


@pytest.mark.parametrize(
    ("place", "periodic", "length"),
    [
        (OnBoundary(), (), 8),
        (OnBoundary(), (0,), 4),
        (OnBoundary(), (0, 1), 0),
        (OnBoundary(Selection((LEFT,))), (0,), 2),
        (OnBoundary(Selection((LEFT, TOP), y > 0)), (), 3),
        (OnBoundary(Selection(test=nx > HALF)), (), 2),
        (OnBoundary(Selection(test=t < 1)), (), 8 / 3),
        (OnBoundary(rest_of=()), (), 8),
        (OnBoundary(rest_of=(Selection((TOP,)),)), (0,), 2),
        (OnBoundary(rest_of=(Selection((TOP,), x > 0), Selection(test=nx < -HALF))), (), 5),
        (OnBoundary(Selection((TOP,)), rest_of=(Selection(test=y > 0),)), (), 6),
        (OnBoundary(Selection((LEFT,)), rest_of=(Selection((LEFT, TOP)),)), (0,), 4),
        (OnBoundary(Selection(test=x > 0), rest_of=(Selection((TOP,)),)), (), 3),
        (OnBoundary(rest_of=(Selection(),)), (), 0),
    ],
)
def test_the_measure_of_a_boundary_condition(place, periodic, length):
    placement = place_points(region_for(problem_on(SQUARE, (0, 3), periodic), place))
    assert np.exp(placement.log_measure).mean() == pytest.approx(3 * length, rel=0.04)
    assert placement.normals.shape == placement.points.shape == (20_000, 3)
    assert not placement.normals[:, 2].any()


def test_a_tiny_rest_gets_every_point():
    place = OnBoundary(rest_of=(Selection((LEFT, RIGHT)), Selection((BOTTOM, TOP))))
    placement = place_points(region_for(problem_on(Difference(SQUARE, HOLE)), place), 100)
    assert np.exp(placement.log_measure) == pytest.approx(2e-6 * pi)


@pytest.mark.parametrize(
    ("shape", "span", "place", "cube", "point"),
    [
        (SQUARE, (2, 6), Inside(), [0.75, 0.5, 0.25], [0.5, 0, 3]),
        (SQUARE, (2, 6), AtTime(6), [0.75, 0.5], [0.5, 0, 6]),
        (SQUARE, (2, 6), AtPoint((1, 0)), [0.25], [1, 0, 3]),
        (SQUARE, None, AtPoint((1, 0)), [], [1, 0]),
        (None, (2, 6), Inside(), [0.25], [3]),
        (None, (2, 6), AtTime(2), [], [2]),
        (Box([0], [1]), (2, 6), OnBoundary(Selection((RIGHT,))), [0.25], [1, 3]),
    ],
)
def test_space_comes_before_time(shape, span, place, cube, point):
    region = region_for(problem_on(shape, span), place)
    assert region.cube_dimension == len(cube)
    assert region.place(np.array([cube])).points.tolist() == [point]
    assert region.place(torch.tensor([cube])).points.tolist() == [point]


def test_the_domain_is_closed_in_space_and_time():
    problem = problem_on(SQUARE, (0, 0.3))
    assert input_bounds(problem) == ((-1, -1, 0), (1, 1, 0.3))
    points = np.array([(1, 1, 0.1 + 0.2), (0, 0, 0.31), (1.01, 0, 0)])
    assert in_domain(problem, points).tolist() == [True, False, False]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "level",
    [
        y - HALF,
        x**2 + y**2 - HALF**2,
        sympy.sqrt(x**2 + y**2) - HALF,
        (x - HALF) ** 2 + y**2 - sympy.Rational(1, 10**4),
        y - sympy.sin(x),
        abs(x) - HALF,
        sympy.Max(abs(x), abs(y)) - HALF,
        sympy.sqrt(x + 1) - HALF,
        x - t * HALF + y**2,
    ],
    ids=str,
)
def test_interface_points_have_the_two_sides_along_their_normals(level, dtype):
    region = region_for(problem_on(SQUARE, (0, 1)), AcrossInterface(level))
    placement = region.place(np.random.default_rng(0).random((500, 3)).astype(dtype))
    assert placement.accepted.mean() > 0.3
    assert np.isfinite(placement.points).all() and np.isfinite(placement.normals).all()
    points, _, normals, _ = placement.rows(placement.accepted)
    value = sympy.lambdify([x, y, t], level)
    assert (value(*(points + 1e-5 * normals).T) > 0).all() and (value(*(points - 1e-5 * normals).T) < 0).all()
    assert np.linalg.norm(normals[:, :2], axis=1) == pytest.approx(1, abs=1e-6)
    assert (abs(points[:, :2]) < 1).all()


def test_an_interface_on_torch_tensors():
    def compile(_):
        return lambda points, _: [(points**2).sum(dim=1) - 0.25, *(2 * points).T]

    region, cube = region_of(problem_on(SQUARE), AcrossInterface(x**2 + y**2), compile), torch.tensor([[0.8, 0.9]])
    with torch.device("meta"):
        points, log_measure, normals, _ = region.place(cube)
    assert [*points[0].tolist(), log_measure.item(), *normals[0].tolist()] == pytest.approx([0.3, 0.4, 0, 0.6, 0.8])


@pytest.mark.parametrize(("level", "found"), [(x - 1, 20), (x - 2, 0), (x - 3, 0), (x**2 + 1, 0), (t - HALF, 0)])
def test_an_interface_may_be_a_seam_but_not_boundary(level, found):
    rod = problem_on(Union(Box([0], [1]), Box([1], [2])), (0, 1))
    points = sample(region_for(rod, AcrossInterface(level)), 20, np.random.default_rng(0)).points
    assert points[:, 0] == pytest.approx([1] * found)
