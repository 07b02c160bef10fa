"""A Galerkin method for the stream function, in B-splines that crowd towards the walls, solved by Newton's method.

With w = (ψ_y, -ψ_x), the integral of Δψ (νΔφ + ψ_y φ_x - ψ_x φ_y) vanishes for every clamped φ. The pressure is the
integral of νΔw - (w·∇)w along the straight line from the origin.
"""

import numpy as np
from scipy.interpolate import BSpline, NdBSpline, make_lsq_spline
from scipy.sparse import coo_array
from scipy.sparse.linalg import splu

INPUTS, FIELDS, POINTS = {"x": (0, 1), "y": (0, 1)}, ["w1", "w2", "p"], 420
RESOLUTIONS = [32, 48, 64, 80]  # intervals on each axis
VISCOSITY, DEGREE = 0.01, 8
D_X, D_Y, LAPLACIAN = [(1, 0)], [(0, 1)], [(2, 0), (0, 2)]  # sums of derivatives, each by its orders in x and y


def graded(intervals):
    """As the fourth power at both ends, for the pressure is unbounded at the corners of the lid."""
    return np.sin(np.pi / 2 * np.sin(np.linspace(0, np.pi / 2, intervals + 1)) ** 2) ** 2


def gauss_rule(breaks, order):
    nodes, weights = np.polynomial.legendre.leggauss(order)
    halves = np.diff(breaks)[:, None] / 2
    return (breaks[:-1, None] + halves * (nodes + 1)).ravel(), (halves * weights).ravel()


class Splines:
    """Products of B-splines on the square. Functions are given at the product of the Gauss nodes."""

    def __init__(self, intervals):
        self.knots, self.count = np.pad(graded(intervals), DEGREE, "edge"), intervals + DEGREE
        self.nodes, weights = gauss_rule(graded(intervals), 3 * DEGREE // 2)
        self.weights, self.basis = np.outer(weights, weights), BSpline(self.knots, np.eye(self.count), DEGREE)
        self.derivatives = [self.basis(self.nodes, order) for order in range(3)]

    def values(self, operator, coefficients):
        return sum(self.derivatives[a] @ coefficients @ self.derivatives[b].T for a, b in operator)

    def tested(self, operator, function):
        return sum(self.derivatives[a].T @ (self.weights * function) @ self.derivatives[b] for a, b in operator)

    def matrix(self, terms):
        """Of a sum of (test operator, factor, trial operator), among the splines that are clamped."""
        free = np.arange(self.count - 4)
        i, j = np.nonzero(abs(free[:, None] - free) <= DEGREE)
        pairs = [[test[:, i + 2] * trial[:, j + 2] for trial in self.derivatives] for test in self.derivatives]
        entries = sum(
            pairs[a][c].T @ (self.weights * factor) @ pairs[b][d]
            for test, factor, trial in terms
            for a, b in test
            for c, d in trial
        )
        rows, columns = ((len(free) * each[:, None] + each).ravel() for each in (i, j))
        return coo_array((entries.ravel(), (rows, columns))).tocsc()


def stream_function(intervals):
    splines = Splines(intervals)
    lid = make_lsq_spline(splines.nodes, 4 * splines.nodes * (1 - splines.nodes), splines.knots, DEGREE).c
    psi = np.zeros((splines.count, splines.count))
    psi[2:-2, -2] = lid[2:-2] / splines.basis(1.0, 1)[-2]  # the walls win in the last interval, where the two conflict
    for iteration in range(20):
        inertia = min(iteration, 1)  # Stokes flow is the first guess
        psi_x, psi_y, curl = (splines.values(operator, psi) for operator in (D_X, D_Y, LAPLACIAN))
        factors = [(LAPLACIAN, VISCOSITY), (D_X, inertia * psi_y), (D_Y, -inertia * psi_x)]
        residual = sum(splines.tested(test, factor * curl) for test, factor in factors)[2:-2, 2:-2]
        terms = [(test, factor, LAPLACIAN) for test, factor in factors]
        jacobian = splines.matrix([*terms, (D_X, inertia * curl, D_Y), (D_Y, -inertia * curl, D_X)])
        step = splu(jacobian, "NATURAL", diag_pivot_thresh=0).solve(residual.ravel())
        psi[2:-2, 2:-2] -= step.reshape(residual.shape)
        if abs(step).max() < 1e-11:
            return NdBSpline((splines.knots, splines.knots), psi, DEGREE)
    raise RuntimeError("Newton's method did not converge")


def solution(points, intervals):
    psi, (along, weights) = stream_function(intervals), gauss_rule(graded(intervals), 6)
    lines = points[:, None] * along[:, None]

    def d(*orders):
        return psi(lines, nu=orders)

    u, v, u_x = d(0, 1), -d(1, 0), d(1, 1)
    p_x = VISCOSITY * (d(2, 1) + d(0, 3)) - u * u_x - v * d(0, 2)
    p_y = -VISCOSITY * (d(3, 0) + d(1, 2)) + u * d(2, 0) + v * u_x
    pressure = points[:, 0] * (p_x @ weights) + points[:, 1] * (p_y @ weights)
    return np.column_stack([psi(points, nu=(0, 1)), -psi(points, nu=(1, 0)), pressure])
