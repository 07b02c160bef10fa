"""The solution of the bundled Burgers problem, from the Cole-Hopf integral by the trapezoidal rule."""

import numpy as np

VISCOSITY = 0.01 / np.pi


def burgers_truth():
    """The points of a grid of 256 by 100, and the values there."""
    x, t = np.meshgrid(np.linspace(-1, 1, 256), np.linspace(0.01, 1, 100))
    values = np.empty_like(x)
    for row, now in enumerate(t[:, 0]):
        shifts = np.sqrt(4 * VISCOSITY * now) * np.linspace(-15, 15, 1501)
        feet = x[row, :, None] - shifts
        exponents = -np.cos(np.pi * feet) / (2 * np.pi * VISCOSITY) - shifts**2 / (4 * VISCOSITY * now)
        weights = np.exp(exponents - exponents.max(1, keepdims=True))
        values[row] = -(np.sin(np.pi * feet) * weights).sum(1) / weights.sum(1)
    return np.column_stack([x.ravel(), t.ravel()]), values.ravel()
