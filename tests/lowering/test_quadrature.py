"""Rules against the known volume, and the known integral of exp(x1 + x2 + ...)."""

from math import cosh, e, exp, pi, sinh, sqrt

import numpy as np
import pytest
from scipy.special import i1

import pdedsl
from pdedsl.lowering.quadrature import quadrature


def over_disc(radius):
    return sqrt(2) * pi * radius * i1(sqrt(2) * radius)


OVER_SQUARE = (e - 1 / e) ** 2
OVER_BALL = 4 * pi * (sqrt(3) * cosh(sqrt(3)) - sinh(sqrt(3))) / sqrt(3) ** 3
# By domain: the volume, the integral and the tolerance.
KNOWN = {
    "x in [-1, 2]": (3, e**2 - 1 / e, 1e-13),
    "x in [0, 2], y in [-1, 0]": (2, (e**2 - 1) * (1 - 1 / e), 1e-13),
    "(x, y) in ball([0, 0], 1)": (pi, over_disc(1), 2e-4),
    "(x, y) in [-1, 1]^2 - ball([0.2, 0], 0.5)": (4 - pi / 4, OVER_SQUARE - exp(0.2) * over_disc(0.5), 1e-4),
    "(x, y) in [-1, 1]^2 - box([0, -1], [1, 0])": (3, OVER_SQUARE - (e - 1) * (1 - 1 / e), 1e-7),
    "(x, y) in polygon([0, 0], [0.3, 0], [0.3, 1], [-1, 1], [-1, -1], [0, -1])": (
        2.3,
        (1 - 1 / e) * (e - 1 / e) + (exp(0.3) - 1) * (e - 1),
        1e-5,
    ),
    "(x, y, z) in ball([0, 0, 0], 1)": (4 * pi / 3, OVER_BALL, 1e-3),
    "x in [0, 1]^6": (1, (e - 1) ** 6, 1e-3),
}


@pytest.mark.parametrize(("nodes", "seed"), [(1024, 0), (16384, 1)])
@pytest.mark.parametrize("domain", KNOWN)
def test_a_rule_gives_the_volume_and_a_known_integral(domain, nodes, seed):
    shape = pdedsl.parse(f"domain {domain}\nunknown u\nequation u = 1").shape
    rule, volume = quadrature(shape, nodes, seed)
    known_volume, known_integral, tolerance = KNOWN[domain]
    assert shape.contains(rule.nodes).all()
    assert rule.shares.sum() == pytest.approx(1, rel=1e-9)
    assert volume == pytest.approx(known_volume, rel=tolerance)
    assert volume * rule.shares @ np.exp(rule.nodes.sum(1)) == pytest.approx(known_integral, rel=tolerance)
