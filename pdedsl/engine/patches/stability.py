"""The stability constant sup |v|/|Jv| of the rows on a mesh, by inverse iteration with their factor."""

import torch
from torch import Tensor

from pdedsl.engine.estimate.records import Amplification
from pdedsl.engine.patches.rows.linearisation import Linearisation

_ITERATIONS = 2
_LARGE, _SINGULAR = 1e5, 1e10  # constants
_MOST_GROWTH = 30  # with two more degrees; a mode that is still converging to a null vector grows more


def stability_of(at: Linearisation, residual: Tensor) -> Amplification:
    """Its error is in the fields' sizes: how far the residual, with random signs, moves the worst mode."""
    (constant, sizes, rows), (lower, *_) = (_worst_mode(at, is_lower) for is_lower in (False, True))
    is_settled = constant < _LARGE or constant < _MOST_GROWTH * lower
    # What still grows with the degree is taken to go on so.
    error = constant * max(1, constant / lower / 2) ** 2 * float((rows * residual).norm() / rows.norm())
    return Amplification(constant, error, is_settled, constant > _SINGULAR or not is_settled, False, sizes, 0.0)


def _worst_mode(at: Linearisation, is_lower: bool) -> tuple[float, list[float], Tensor]:
    """Its constant, each field's part in it, and its rows."""
    collocation, factor = at.collocation, at.lower_factor if is_lower else at.factor
    local, like = at.weights.local_sizes[..., None], collocation.blank.coefficients
    # Smooth, and with no symmetry.
    mode = torch.zeros_like(like)
    mode[..., :3] = 1 + (torch.arange(len(like) * len(at.sizes), device=like.device).view(len(like), -1, 1) * 0.618) % 1
    mode *= at.sizes[:, None]
    for _ in range(_ITERATIONS):
        mode = at.dual(mode, is_lower)[0]
        mode /= (collocation.norms(mode) / at.sizes).norm()
    if (constant := 1 / max(float(at.change(mode).norm()), 1e-300)) > _LARGE:
        # The factor's ridge leaves a trace of stiffer modes, which a null vector can do without.
        purer = mode - factor.inverse(at.matrix.pulled_back(at.change(mode))).view_as(like) * local
        constant = max(constant, float((collocation.norms(purer) / at.sizes).norm() / at.change(purer).norm()))
    return constant, (collocation.norms(mode) / at.sizes).tolist(), at.change(mode)
