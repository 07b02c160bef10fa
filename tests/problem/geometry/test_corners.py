"""Re-entrant corners are found however the shape was written."""

from math import pi, sqrt

import pytest

from pdedsl.problem.geometry import Ball, Box, Difference, Intersection, Polygon, Product, Union, reentrant_corners

SQUARE = Box([-1, -1], [1, 1])
L_VERTICES = [(0, 0), (-1, 0), (-1, -1), (1, -1), (1, 1), (0, 1)]


@pytest.mark.parametrize(
    "shape",
    [
        Polygon(L_VERTICES),
        Polygon(L_VERTICES[::-1]),
        Difference(SQUARE, Box([-1, 0], [0, 1])),
        Difference(Ball([0, 0], 1), Box([-5, 0], [0, 5])),
        Union(Box([-1, -1], [1, 0]), Box([0, -1], [1, 1])),
        Union(Box([-1, -1], [1, 0]), Product(Box([0], [1]), Box([0], [1]))),
        Intersection(Polygon(L_VERTICES), Ball([0, 0], 0.5)),
    ],
)
def test_the_corner_of_an_l(shape):
    ((point, bisector, angle),) = reentrant_corners(shape)
    assert (*point, *bisector, angle) == pytest.approx((0, 0, sqrt(0.5), -sqrt(0.5), 1.5 * pi))


def test_corners_where_circles_cross():
    lower, upper = reentrant_corners(Union(Ball([-0.5, 0], 1), Ball([0.5, 0], 1)))
    assert (*upper.point, *upper.bisector, upper.angle) == pytest.approx((0, sqrt(0.75), 0, -1, 4 * pi / 3))
    assert lower.point == pytest.approx((0, -sqrt(0.75)))


def test_corners_where_a_circle_crosses_an_edge():
    corners = reentrant_corners(Union(SQUARE, Ball([0, 1], 0.5)))
    assert [(*corner.point, corner.angle) for corner in corners] == [
        pytest.approx((x, 1, 1.5 * pi)) for x in (-0.5, 0.5)
    ]


def test_a_square_hole_has_four():
    assert len(reentrant_corners(Difference(SQUARE, Box([0, 0], [0.001, 0.001])))) == 4


@pytest.mark.parametrize(
    "shape",
    [
        SQUARE,
        Difference(SQUARE, Ball([0, 0], 0.5)),
        Difference(SQUARE, Ball([1, 1], 0.5)),
        Union(SQUARE, Box([1, -1], [2, 1])),
        Union(SQUARE, Box([1, 1], [2, 2])),
        Union(SQUARE, Ball([1, 0], 1)),
        Union(SQUARE, Polygon(L_VERTICES)),
        Product(Polygon(L_VERTICES), Box([0], [1])),
    ],
)
def test_shapes_with_none(shape):
    assert reentrant_corners(shape) == []
