"""Regions have the right measure, cover it evenly and waste few points."""

from functools import reduce
from math import factorial, log, pi, sqrt

import numpy as np
import pytest

from pdedsl.problem.geometry import (
    Ball,
    Boundary,
    Box,
    Difference,
    Interior,
    Intersection,
    Plane,
    Polygon,
    Product,
    Union,
    lies_on,
    sample,
)

SQUARE = Box([0, 0], [1, 1])
DISC = Ball([0, 0], 1)
INNER, OUTER = Ball([0] * 20, 1), Ball([0] * 20, 2)
BALL_20 = pi**10 / factorial(10)
HOLE = Ball([3, 2], 1e-4)
PLATE = Difference(Box([0, 0], [1e4, 1e4]), HOLE)
SLIVER = Polygon([(0, 0), (1, 1), (1, 1.01)])


def place(region, count=40_000):
    return region.place(np.random.default_rng(0).random((count, region.cube_dimension)))


def measure(region):
    return np.exp(place(region).log_measure).mean()


@pytest.mark.parametrize(
    ("shape", "volume", "area"),
    [
        (Ball([3], 2), 4, 2),
        (Union(Box([0], [1]), Box([1], [3])), 3, 2),
        (Box([0, 0, 0], [1, 2, 3]), 6, 22),
        (DISC, pi, 2 * pi),
        (Ball([1, 2, 3], 2), 32 * pi / 3, 16 * pi),
        (Difference(OUTER, INNER), BALL_20 * (2**20 - 1), 20 * BALL_20 * (2**19 + 1)),
        (Union(INNER, Ball([3] * 20, 1)), 2 * BALL_20, 40 * BALL_20),
        (Intersection(Box([0] + [-9] * 19, [9] * 20), Ball([0] * 20, 1)), BALL_20 / 2, None),
        (Polygon([(0, 0), (0, 3), (4, 0)]), 6, 12),
        (SLIVER, 0.005, sqrt(2) + 0.01 + sqrt(1 + 1.01**2)),
        (Union(SQUARE, SQUARE), 1, 4),
        (Union(SQUARE, Box([1, 0], [2, 1])), 2, 6),
        (Union(SQUARE, Box([0.5, 0], [2, 1])), 2, 6),
        (Difference(SQUARE, Box([0.5, 0.5], [1, 1])), 0.75, 4),
        (Intersection(SQUARE, DISC), pi / 4, 2 + pi / 2),
        (Intersection(DISC, Box([0, -1e6], [1e6, 1e6])), pi / 2, 2 + pi),
        (Difference(SQUARE, Ball([0.5, 1000.5], 1000)), 0.5, 3),
        (reduce(Difference, [DISC, Box([0.5, -1], [1, 1]), Box([0, -1], [0.5, 1])]), pi / 2, 2 + pi),
        (Product(DISC, Box([0], [5])), 5 * pi, 12 * pi),
        (Difference(Product(DISC, Box([0], [1])), Product(Ball([0, 0], 0.5), Box([-99], [1]))), 0.75 * pi, 4.5 * pi),
        (reduce(Union, [Box([i, i], [i + 1, i + 1]) for i in range(300)]), 300, 1200),
    ],
    ids=lambda value: type(value).__name__,
)
def test_known_measures(shape, volume, area):
    assert measure(Interior(shape)) == pytest.approx(volume, rel=0.02)
    if area is not None:
        assert measure(Boundary(shape)) == pytest.approx(area, rel=0.02)


def test_measures_beyond_floating_point_are_kept_as_logarithms():
    box = Box([0] * 1000, [10] * 1000)
    assert place(Interior(box), 3).log_measure == pytest.approx(1000 * log(10))
    assert place(Boundary(box), 3).log_measure == pytest.approx(999 * log(10) + log(2000))


@pytest.mark.parametrize("dimension", [2, 3, 4, 20, 1000])
def test_a_ball_is_filled_evenly(dimension):
    points = sample(Interior(Ball([0] * dimension, 1)), 1000, np.random.default_rng(0)).points
    enclosed = np.sort(np.linalg.norm(points, axis=1) ** dimension)
    assert enclosed == pytest.approx(np.linspace(0, 1, 1000), abs=0.06)
    assert (points[:, 0] * points[:, -1] > 0).mean() == pytest.approx(0.5, abs=0.05)


def test_the_middle_of_the_cube_is_the_middle_of_the_ball():
    cube = np.array([[0.5] * 1000, [0.501] * 1000, [0.502] * 1000])
    centre, near, twice_as_far = np.linalg.norm(Interior(Ball([0] * 1000, 1)).place(cube).points, axis=1)
    assert centre < 1e-9 < near
    assert twice_as_far == pytest.approx(2 * near, rel=1e-3)


def test_a_slender_polygon_is_filled_evenly_without_waste():
    placement = place(Interior(SLIVER))
    assert placement.accepted.all() and SLIVER.contains(placement.points).all()
    assert placement.points.mean(axis=0) == pytest.approx([2 / 3, 0.67], abs=0.005)


def test_faces_are_exact_and_evenly_covered():
    box = Box([0.1, 0.2, 0.3], [0.7, 1.4, 2.1])
    points, _, normals, _ = place(Boundary(box))
    extent = np.subtract(box.high, box.low)
    for axis in range(3):
        for corner, sign in [(box.low, -1), (box.high, 1)]:
            on_face = lies_on(Plane(axis, corner[axis]), points, normals)
            assert (on_face == (points[:, axis] == corner[axis])).all()
            assert (normals[on_face] == sign * np.eye(3)[axis]).all()
            assert on_face.mean() == pytest.approx(1 / extent[axis] / (2 / extent).sum(), abs=0.01)
            free = np.delete((points[on_face] - box.low) / extent, axis, axis=1)
            assert np.cov(free.T) == pytest.approx(np.eye(2) / 12, abs=0.005)


@pytest.mark.parametrize(
    ("region", "area", "least_kept"),
    [
        (Boundary(PLATE, [HOLE]), 2e-4 * pi, 1),
        (Boundary(PLATE, all_but=[Plane(a, v) for a in (0, 1) for v in (0, 1e4)]), 2e-4 * pi, 1),
        (Boundary(PLATE, [Box([-1, 5], [0, 5.001])]), 0.001, 1),
        (Boundary(PLATE, [Plane(0, 0), Plane(0, 0)]), 1e4, 1),
        (Boundary(Difference(OUTER, INNER), [INNER]), 20 * BALL_20, 1),
        (Boundary(Difference(OUTER, INNER), all_but=[OUTER]), 20 * BALL_20, 1),
        (Boundary(Product(PLATE, Box([0], [2])), [Product(HOLE, Box([0], [2]))]), 4e-4 * pi, 0.99),
        (Boundary(Product(DISC, Box([0], [5])), [Plane(2, 5)]), pi, 0.7),
        (Boundary(Union(SQUARE, Box([1, 0], [2, 0.25])), [Plane(0, 1)]), 0.75, 0.5),
        (Boundary(Union(SQUARE, Box([1, 0], [2, 0.25])), [SQUARE, Plane(1, 0)]), 4.75, 0.8),
    ],
)
def test_parts_get_points_of_their_own(region, area, least_kept):
    assert measure(region) == pytest.approx(area, rel=0.02)
    assert place(region).accepted.mean() >= least_kept


def test_normals_of_a_hole_point_into_it():
    points, _, normals, _ = place(Boundary(PLATE, [HOLE]), 100)
    assert normals == pytest.approx((HOLE.centre - points) / HOLE.radius, abs=1e-9)


def test_the_normal_decides_which_face_an_edge_point_is_on():
    points, normals = np.array([(1.0, 0.0), (1.0, 0.0)]), np.array([(1.0, 0.0), (0.0, -1.0)])
    assert lies_on(Plane(0, 1), points, normals).tolist() == [True, False]
    assert lies_on(Box([1, -1], [2, 2]), points, normals).tolist() == [True, False]


def test_one_end_of_an_interval_needs_no_cube():
    end = Boundary(Box([2], [5]), [Plane(0, 2)])
    assert (end.cube_dimension, Boundary(Box([2], [5])).cube_dimension) == (0, 1)
    assert [array.tolist() for array in place(end, 1)[:3]] == [[[2]], [0], [[-1]]]


@pytest.mark.parametrize(
    "region",
    [
        Interior(Difference(DISC, DISC)),
        Boundary(Difference(DISC, DISC)),
        Interior(Intersection(SQUARE, Box([1, 0], [2, 1]))),
        Boundary(Intersection(SQUARE, Box([1, 0], [2, 1]))),
        Boundary(SQUARE, [Plane(0, 0.5)]),
        Boundary(DISC, [Plane(0, 1)]),
        Boundary(SQUARE, [Ball([0.5, 0.5], 0.1)]),
    ],
)
def test_an_empty_region_rejects_everything(region):
    assert sample(region, 10, np.random.default_rng(0)).points.shape == (0, 2)
    assert np.isfinite(place(region, 10).points).all()


def test_sampling_draws_until_it_has_enough():
    ring = Difference(DISC, Ball([0, 0], 0.999))
    points = sample(Interior(ring), 50, np.random.default_rng(0)).points
    assert ring.contains(points).tolist() == [True] * 50
