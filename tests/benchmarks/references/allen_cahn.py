"""A Fourier spectral method, stepped by ETDRK4 (Kassam and Trefethen, SIAM J. Sci. Comput. 26, 2005).

The initial values have a kink where the period closes, so their coefficients are exact rather than sampled.
"""

import numpy as np
from scipy.fft import irfft, rfft

INPUTS, FIELDS, POINTS = {"x": (-1, 1), "t": (0, 1)}, ["u"], 900
RESOLUTIONS = [(1024, 10_000), (2048, 10_000), (4096, 20_000)]  # modes and steps; each point's time is on a step


def initial_coefficients(n):
    def of_square(m):
        return np.where(m == 0, 1 / 3, 2 * (-1.0) ** m / (np.pi * np.maximum(abs(m), 1)) ** 2)

    return (of_square(n - 1) + of_square(n + 1)) / 2


def reaction(coefficients):
    u = irfft(coefficients, norm="forward")
    return rfft(-5 * u * u * u, norm="forward").real


def stepper(rates, step):
    """The weights are means over a circle, because their formulas cancel near zero."""
    z = step * rates[:, None] + np.exp(1j * np.pi * (np.arange(32) + 0.5) / 32)
    halfway, first, middle, last = (
        step * each.mean(1).real
        for each in (
            (np.exp(z / 2) - 1) / z,
            (-4 - z + np.exp(z) * (4 - 3 * z + z**2)) / z**3,
            (2 + z + np.exp(z) * (z - 2)) / z**3,
            (-4 - 3 * z - z**2 + np.exp(z) * (4 - z)) / z**3,
        )
    )
    half, whole = np.exp(step * rates / 2), np.exp(step * rates)

    def advanced(v):
        at_v = reaction(v)
        at_a = reaction(a := half * v + halfway * at_v)
        at_b = reaction(half * v + halfway * at_a)
        at_c = reaction(half * a + halfway * (2 * at_b - at_v))
        return whole * v + first * at_v + 2 * middle * (at_a + at_b) + last * at_c

    return advanced


def solution(points, resolution):
    (x, t), (modes, steps) = points.T, resolution
    n, due, values = np.arange(modes + 1), np.rint(t * steps), np.empty(len(points))
    coefficients, advanced = initial_coefficients(n), stepper(5 - 1e-4 * (np.pi * n) ** 2, 1 / steps)
    for step in range(steps + 1):
        values[due == step] = 2 * np.cos(np.pi * x[due == step, None] * n) @ coefficients - coefficients[0]
        coefficients = advanced(coefficients)
    return values
