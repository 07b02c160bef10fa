"""Building shapes, and asking what they contain."""

import pickle
import subprocess
import sys
from functools import reduce

import numpy as np
import pytest

from pdedsl.problem.geometry import Ball, Box, Difference, Intersection, Polygon, Product, ShapeError, Union

SQUARE = Box([0, 0], [1, 1])


def contained(shape, *points, dtype=np.float64):
    return shape.contains(np.array(points, dtype)).tolist()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Box([0, 1], [1, 0]), "reversed: coordinate 2 runs from 1 to 0"),
        (lambda: Box([0], [0]), "flat"),
        (lambda: Box([0], [1, 1]), "different dimensions"),
        (lambda: Box([0], [np.inf]), "finite"),
        (lambda: Box([0] * 1001, [1] * 1001), "1,000"),
        (lambda: Ball([0], 0), "positive"),
        (lambda: Polygon([(0, 0), (1, 1)]), "three"),
        (lambda: Polygon([(0, 0, 0), (1, 0, 0), (0, 1, 0)]), "two coordinates"),
        (lambda: Polygon([(0, 0), (0.1, 0.1), (0.3, 0.3)]), "one line"),
        (lambda: Polygon([(0, 0), (1, 0), (1, 0), (0, 1)]), "repeated"),
        (lambda: Polygon([(0, 0), (2, 0), (1, 0), (0, 1)]), "doubles back"),
        (lambda: Polygon([(0, 0), (1, 1), (1, 0), (0, 1)]), "intersects itself"),
        (lambda: Polygon([(0, 0), (2, 0), (2, 2), (1, 0), (0, 2)]), "intersects itself"),
        (lambda: Union(SQUARE, Ball([0], 1)), "different dimensions, 2 and 1"),
        (lambda: reduce(lambda shape, _: Union(shape, shape), range(50), SQUARE), "pieces"),
    ],
)
def test_bad_shapes_are_refused(build, message):
    with pytest.raises(ShapeError, match=message):
        build()


def test_a_long_chain_is_a_value():
    def chain(last):
        return reduce(Union, [Ball([i, 0], 0.4) for i in range(1500)] + [last])

    first, again = chain(SQUARE), chain(Box((0.0, 0.0), (1.0, 1.0)))
    assert {first: "found"}[again] == "found"
    assert first != chain(Ball([0, 0], 1))
    assert pickle.loads(pickle.dumps(first)) == first
    assert repr(first).count("Ball") == 1500
    assert contained(first, (1499, 0.4), (1498.5, 0)) == [True, False]


def test_operations_differ_by_kind_and_order():
    disc = Ball([0, 0], 1)
    assert len({Union(SQUARE, disc), Difference(SQUARE, disc), Difference(disc, SQUARE)}) == 3


def test_bounds_shrink_with_the_shape():
    assert Difference(SQUARE, Box([0.25, -1], [2, 1])).bounds == ((0, 0), (0.25, 1))
    assert Intersection(SQUARE, Ball([0, 0], 0.5)).bounds == ((0, 0), (0.5, 0.5))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_seams_are_inside_and_removed_faces_are_not(dtype):
    joined = Union(Box([0, 0], [0.3, 1]), Box([0.1 + 0.2, 0], [1, 1]))
    assert joined.encloses(np.array([(0.3, 0.5), (0.3, 1)], dtype)).tolist() == [True, False]
    notched = Difference(SQUARE, Box([0.5, 0.5], [1, 1]))
    assert contained(notched, (1, 0.5), (0.5, 0.5), (0.5, 0.7), (1, 0), dtype=dtype) == [True] * 4
    assert contained(notched, (1, 0.7), (1, 1), dtype=dtype) == [False] * 2
    assert contained(Product(notched, Box([0], [1])), (1, 0.7, 0), (1, 0.5, 0), dtype=dtype) == [False, True]
    assert contained(Difference(Box([-1, -1], [2, 2]), joined), (0.3, 0.5), (0.3, 1), dtype=dtype) == [False, True]


def test_a_cusp_is_contained():
    assert contained(Difference(Box([-1, -1], [1, 1]), Ball([0, 0], 1)), (1, 0), (0.99, 0)) == [True, False]


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-9, 0), (1e9, 0), (1, 1000)])
def test_boundary_points_written_to_ten_digits_are_contained(scale, offset):
    angles = np.linspace(0, 6, 50)
    circle = scale * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    shape = Difference(Ball([offset] * 2, 2 * scale), Ball([offset] * 2, scale))
    written = np.vectorize(lambda value: float(f"{value:.9e}"))
    for radius, expected in [(1, True), (2, True), (0.9999, False), (2.0001, False)]:
        assert (shape.contains(written(offset + radius * circle)) == expected).all()


def test_each_axis_of_a_box_has_its_own_unit():
    film = Box([0, 0], [1e6, 1e-6])
    assert contained(film, (1e6 + 1e-4, 1e-6), (1, 1.001e-6)) == [True, False]


def test_a_polygon_level_is_the_signed_distance():
    vertices = [(0, 0), (-1, 0), (-1, -1), (1, -1), (1, 1), (0, 1)]
    points = np.array([(0.3, -0.4), (-0.5, 0.25), (4, 5), (0.5, 0)])
    for ring in (vertices, vertices[::-1], vertices + vertices[:1]):
        assert Polygon(ring).level(points) == pytest.approx([-0.5, 0.25, 5, -0.5])


def test_importing_needs_no_heavy_library():
    code = "import sys, pdedsl.problem.geometry; sys.exit(bool({'torch', 'sympy', 'lark', 'scipy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
