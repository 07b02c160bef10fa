"""The Cole-Hopf integral, by the trapezoidal rule (Basdevant et al., Computers & Fluids 14, 1986).

u is the mean of -sin(πy) under the weight exp(-cos(πy)/(2πν) - (x - y)²/(4νt)).
"""

import numpy as np

INPUTS, FIELDS, POINTS = {"x": (-1, 1), "t": (0, 1)}, ["u"], 900
RESOLUTIONS = [100, 200, 400, 800]  # nodes of the rule
VISCOSITY = 0.01 / np.pi


def solution(points, nodes):
    x, t = points.T[..., None]
    scaled = np.linspace(-15, 15, nodes)  # beyond it the Gaussian outweighs the cosine by e^125
    feet = x - np.sqrt(4 * VISCOSITY * t) * scaled
    exponents = -np.cos(np.pi * feet) / (2 * np.pi * VISCOSITY) - scaled**2
    weights = np.exp(exponents - exponents.max(1, keepdims=True))
    return -(np.sin(np.pi * feet) * weights).sum(1) / weights.sum(1)
