"""A series of multipoles, fitted to the boundary values by least squares (Trefethen, ANZIAM J. 60, 2018).

They sit in the holes and in the holes' mirror images beyond the walls, beside a harmonic polynomial. Each term is
summed over the square's symmetries, so one hole and one wall are enough to fit.
"""

import numpy as np

INPUTS, FIELDS, POINTS = {"x": (-0.5, 0.5), "y": (-0.5, 0.5)}, ["u"], 1000
RESOLUTIONS = [8, 16, 24, 32]  # the highest order
CENTRE, RADIUS = 0.3 + 0.3j, 0.1
IMAGES = [0.7 + 0.3j, 0.7 + 0.7j]


def inside(points):
    return abs(abs(points) @ [1, 1j] - CENTRE) > RADIUS


def terms(z, order):
    copies = np.array([1j**turn * each for turn in range(4) for each in (z, z.conj())])[..., None]
    powers = np.arange(1, order + 1)
    columns = [np.ones((len(z), 1)), ((z[:, None] / abs(0.5 + 0.5j)) ** (4 * powers)).real]
    for centre in [CENTRE, *IMAGES]:
        poles = ((RADIUS / (copies - centre)) ** powers).sum(0)
        columns += [np.log(abs(copies - centre)).sum(0), poles.real, poles.imag]
    return np.hstack(columns)


def solution(points, order):
    along = np.linspace(0, 1, 20 * order)
    hole, wall = CENTRE + RADIUS * np.exp(2j * np.pi * along), 0.5 + 0.5j * np.sin(np.pi * along / 2)
    weights = np.linalg.lstsq(terms(np.concatenate([hole, wall]), order), np.repeat([0.0, 1.0], len(along)))[0]
    return terms(points @ [1, 1j], order) @ weights
