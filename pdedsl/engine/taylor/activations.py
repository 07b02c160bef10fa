"""Activation functions for Taylor mode, each given as the list f(z), f'(z), ... up to an order."""

from collections.abc import Callable
from functools import cache

import torch
from numpy.polynomial import Polynomial
from torch import Tensor

Activation = Callable[[Tensor, int], list[Tensor]]


@cache
def _tanh_cofactor(order: int) -> Polynomial:
    """The polynomial p with tanh^(order) = (1 - t²) p(t), where t = tanh."""
    return Polynomial([1.0]) if order == 1 else (Polynomial([1.0, 0.0, -1.0]) * _tanh_cofactor(order - 1)).deriv()


def tanh(z: Tensor, order: int) -> list[Tensor]:
    t = torch.tanh(z)
    if not order:
        return [t]
    t_squared = t * t
    derivatives = [t, 1 - t_squared]
    for k in range(2, order + 1):
        # Each cofactor is even or odd, so Horner's rule runs in t².
        leading, *others = _tanh_cofactor(k).coef[::-2].tolist()
        cofactor = leading
        for coefficient in others:
            cofactor = cofactor * t_squared + coefficient
        derivatives.append(derivatives[1] * (cofactor if k % 2 else cofactor * t))
    return derivatives


def sine(z: Tensor, order: int) -> list[Tensor]:
    derivatives = [torch.sin(z), torch.cos(z)] if order else [torch.sin(z)]
    while len(derivatives) <= order:
        derivatives.append(-derivatives[-2])
    return derivatives


def square(z: Tensor, order: int) -> list[Tensor]:
    return [z * z, 2 * z, z.new_full((), 2.0)][: order + 1]
