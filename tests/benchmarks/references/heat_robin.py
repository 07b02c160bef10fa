"""The eigenfunction series (Carslaw and Jaeger, Conduction of Heat in Solids, chapter 3).

u = Σ 4 sin(k)/(2k + sin(2k)) cos(kx) exp(-k²t), over the roots of k tan(k) = 2. It is too slow near t = 0 for `exact`.
"""

import numpy as np
from scipy.optimize import brentq

INPUTS, FIELDS, POINTS = {"x": (0, 1), "t": (0, 1)}, ["u"], 900
RESOLUTIONS = [20, 40, 60, 160]  # terms


def solution(points, terms):
    def mismatch(k):
        return k * np.sin(k) - 2 * np.cos(k)

    x, t = points.T[..., None]
    k = np.array([brentq(mismatch, n * np.pi, (n + 0.5) * np.pi, xtol=1e-15) for n in range(terms)])
    return (4 * np.sin(k) / (2 * k + np.sin(2 * k)) * np.cos(k * x) * np.exp(-(k**2) * t)).sum(1)
