"""What holds for every shape, tried on random ones. Most lie on a coarse grid, so that faces are often flush."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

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
    reentrant_corners,
)

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)
OPERATIONS = [Union, Union, Difference, Intersection]


def random_shape(rng, dimension, depth, on_grid):
    def numbers(low, high, count):
        return rng.integers(low, high + 1, count) / 2 if on_grid else rng.uniform(low, high, count) / 2

    if depth and rng.random() < 0.8:
        a, b = (random_shape(rng, dimension, depth - 1, on_grid) for _ in range(2))
        return OPERATIONS[rng.integers(4)](a, b)
    kind = rng.choice(["box", "ball", "polygon", "product"])
    if kind == "ball":
        return Ball(numbers(-1, 1, dimension), numbers(1, 2, 1)[0])
    if kind == "polygon" and dimension == 2:
        spokes = np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)])
        return Polygon((spokes * numbers(1, 2, 8)[:, None])[:: rng.choice([-1, 1])])
    if kind == "product" and dimension > 1:
        split = int(rng.integers(1, dimension))
        return Product(*(random_shape(rng, size, min(depth, 1), on_grid) for size in (split, dimension - split)))
    low = numbers(-2, 0, dimension)
    return Box(low, low + numbers(1, 3, dimension))


def shapes(dimensions=(1, 2, 3, 4)):
    generators = st.integers(0, 2**32).map(np.random.default_rng)
    return st.builds(random_shape, generators, st.sampled_from(dimensions), st.integers(1, 3), st.booleans())


def moved(shape, scale, offset):
    match shape:
        case Box():
            return Box(*(scale * np.array(shape.bounds) + offset))
        case Ball():
            return Ball(scale * np.array(shape.centre) + offset, scale * shape.radius)
        case Polygon():
            return Polygon(scale * np.array(shape.vertices) + offset)
    return type(shape)(moved(shape.a, scale, offset), moved(shape.b, scale, offset))


def cube_for(region, count, seed=0):
    return np.random.default_rng(seed).random((count, region.cube_dimension))


def integral(region, integrand, seed=0):
    """A Monte Carlo estimate and its variance."""
    placement = region.place(cube_for(region, 20_000, seed))
    values = np.exp(placement.log_measure) * integrand(placement.points, placement.normals)
    return values.mean(), (values.var() + np.exp(2 * region.log_cover) / len(values)) / len(values)


def assert_agree(first, second):
    assert abs(first[0] - second[0]) <= 5 * np.sqrt(first[1] + second[1])


@seeded
@given(shapes())
def test_the_divergence_theorem(shape):
    rates = np.linspace(0.3, 0.6, shape.dimension)
    flux = integral(Boundary(shape), lambda x, n: (np.sin(x * rates + 0.2) * n).sum(axis=1))
    assert_agree(flux, integral(Interior(shape), lambda x, _: np.cos(x * rates + 0.2) @ rates, seed=1))


@seeded
@given(shapes())
def test_boundary_points_part_the_inside_from_the_outside(shape):
    region = Boundary(shape)
    placement = region.place(cube_for(region, 300))
    points, _, normals, _ = placement.rows(placement.accepted)
    assert np.linalg.norm(normals, axis=1) == pytest.approx(1)
    assert shape.contains(points).all() and not shape.encloses(points).any()
    parted = shape.encloses(points - 1e-7 * normals) & ~shape.contains(points + 1e-7 * normals)
    assert (~parted).sum() <= 1  # near a cusp, the step may cross the whole wall
    assert lies_on(shape, points, normals).all()


@seeded
@given(shapes(), st.data())
def test_parts_and_the_rest_are_what_lies_on_says(shape, data):
    planes = st.builds(Plane, st.integers(0, shape.dimension - 1), st.sampled_from([-1, -0.5, 0, 0.5]))
    operands = [shape.a, shape.b] if type(shape) in OPERATIONS else [shape]
    parts = data.draw(st.lists(planes | st.sampled_from(operands), max_size=4))

    def on_parts(points, normals):
        return sum(lies_on(part, points, normals) for part in parts) > np.zeros(len(points))

    if parts:
        assert_agree(integral(Boundary(shape, parts), lambda *_: 1), integral(Boundary(shape), on_parts, seed=1))
    rest = integral(Boundary(shape, all_but=parts), lambda *_: 1)
    assert_agree(rest, integral(Boundary(shape), lambda x, n: ~on_parts(x, n), seed=1))


@seeded
@given(shapes((1, 2, 3, 5)), st.sampled_from([np.float32, np.float64]), st.sampled_from([Interior, Boundary]))
def test_numpy_and_torch_agree(shape, dtype, kind):
    region = kind(shape)
    cube = cube_for(region, 200).astype(dtype)
    expected, tensor = region.place(cube), torch.from_numpy(cube)
    with torch.device("meta"):  # any array made on the default device now spoils the result
        actual = region.place(tensor)
        contained = shape.contains(actual.points)
        if kind is Boundary:
            assert lies_on(shape, actual.points, actual.normals)[actual.accepted].all()
    assert contained[actual.accepted].all()
    for ours, theirs in zip(expected, actual, strict=True):
        if ours is not None:
            assert ours.dtype == theirs.numpy().dtype == dtype
            np.testing.assert_allclose(theirs.numpy(), ours, atol=1e-6)


@seeded
@given(shapes(), st.sampled_from([(1e-9, 0), (1e9, 0), (0.1, 0.3), (1, 1e5)]))
def test_units_and_origin_do_not_matter(shape, change):
    scale, offset = change
    twin = moved(shape, scale, offset)
    for kind, power in [(Interior, shape.dimension), (Boundary, shape.dimension - 1)]:
        size, variance = integral(kind(twin), lambda *_: 1)
        rescaled = size / scale**power, variance / scale ** (2 * power)
        assert_agree(rescaled, integral(kind(shape), lambda *_: 1))
    angles = [sorted(corner.angle for corner in reentrant_corners(each)) for each in (shape, twin)]
    assert angles[1] == pytest.approx(angles[0], abs=1e-6)


@seeded
@given(shapes((2,)))
def test_a_corner_is_the_wedge_it_claims_to_be(shape):
    for point, bisector, angle in reentrant_corners(shape):
        turns = np.arctan2(bisector[1], bisector[0]) + angle / 2 * np.array([-0.999, 0.001, 0.999, -1.001, 1.001])
        probes = point + 1e-6 * np.stack([np.cos(turns), np.sin(turns)], axis=1)
        assert (shape.level(probes) < 0).tolist() == [True, True, True, False, False]
