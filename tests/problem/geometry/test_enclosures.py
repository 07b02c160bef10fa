"""The boxes that a region puts round the images of boxes of its cube."""

import math

import numpy as np
import pytest

from pdedsl.problem.geometry import Ball, Boundary, Box, Difference, Interior, Polygon, Product, Union

SQUARE = Box([0, 0], [2, 1])
SHAPES = {
    "box": Box([0, 0, 0], [1, 2, 3]),
    "holes": Difference(Difference(SQUARE, Ball([0.5, 0.5], 1e-6)), Ball([2.1, 0.9], 0.4)),
    "sliver": Polygon([(0, 0), (5, 5), (9, 4), (5, 5.2)]),
    "apart": Union(SQUARE, Ball([40, 30], 1)),
    "cylinder": Product(Ball([0, 0], 1), Box([0], [3])),
    "ball": Ball([1, 2, 3], 2),
    "ball in six": Ball([1] * 6, 2),
}


@pytest.mark.parametrize("kind", [Interior, lambda shape: Boundary(shape, fairness=0.3)], ids=["inside", "boundary"])
@pytest.mark.parametrize("name", SHAPES)
def test_an_enclosure_holds_the_images_and_shrinks_with_the_box(name, kind):
    region, rng = kind(SHAPES[name]), np.random.default_rng(0)
    cube = rng.uniform(0.001, 0.999, (3000, region.cube_dimension))
    points = region.place(cube).points

    def enclosure(side):
        low, high = cube - side * rng.random(cube.shape), cube + side * rng.random(cube.shape)
        for axis in range(region.cube_dimension):
            ends = np.concatenate([[0], region.seams(axis), [1]])
            after = np.searchsorted(ends, cube[:, axis])
            low[:, axis], high[:, axis] = low[:, axis].clip(min=ends[after - 1]), high[:, axis].clip(max=ends[after])
        return region.enclose(low, high)

    for side in (0.5, 0.01, 1e-7):
        least, most = enclosure(side)
        assert ((least <= points + 1e-9) & (points - 1e-9 <= most)).all()
    assert (most - least).max() < 1e-3


def test_a_pinhole_gets_its_share_of_the_points_and_keeps_its_measure():
    shape = Difference(SQUARE, Ball([0.5, 0.5], 1e-9))
    placed = Boundary(shape, fairness=0.3).place((np.arange(100_000)[:, None] + 0.5) / 100_000)
    on_hole = np.hypot(*(placed.points - 0.5).T) < 1e-6
    assert on_hole.mean() > 0.1
    assert (np.exp(placed.log_measure) * on_hole).mean() == pytest.approx(math.tau * 1e-9, rel=1e-3)
    assert np.exp(placed.log_measure).mean() == pytest.approx(6, rel=1e-3)
