"""Radau IIA collocation in time (Hairer and Wanner, Solving Ordinary Differential Equations II, 1996).

A polynomial of degree q passes through the start and through q stages, the last of which is the end. The error is of
order q + 1 within a window and 2q - 1 at its end, and what is too stiff to follow is damped at once.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial import legendre


@dataclass(frozen=True)
class Radau:
    """On a window of length one."""

    nodes: np.ndarray
    rates: np.ndarray  # D: from the stages' changes since the start to their derivatives
    series: np.ndarray  # from the start and the stages to Legendre coefficients
    backwards: np.ndarray  # from the stages to the start of the polynomial through them alone
    shift: float  # a real number that is as near as can be to all the eigenvalues of D


@cache
def radau(stages: int) -> Radau:
    nodes = np.array([-1, *np.sort(legendre.legroots([0] * (stages - 1) + [-1, 1]))[:-1], 1])
    scaled = np.diag(np.sqrt(2.0 * np.arange(stages + 1) + 1))
    values, slopes = (legendre.legval(nodes, legendre.legder(scaled, order)).T for order in (0, 1))
    series = np.linalg.inv(values)
    rates = 2 * (slopes @ series)[1:, 1:]
    backwards = values[0, :-1] @ np.linalg.inv(values[1:, :-1])
    return Radau((nodes[1:] + 1) / 2, rates, series, backwards, float(abs(np.linalg.eigvals(rates)).max()))
