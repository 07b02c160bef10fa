"""The free waves of an operator: real wavenumbers at which the determinant of its symbol all but vanishes.

A mesh that cannot hold them cannot see a resonance either, however well it holds a smooth solution.
"""

from dataclasses import dataclass

import numpy as np
import torch

from pdedsl.engine.ansatz.legendre import partials_of
from pdedsl.engine.loss.residuals import field_gradients
from pdedsl.engine.patches.cells.tree import Tree
from pdedsl.engine.patches.setting import Setting
from pdedsl.engine.sampling.validation import points_at


@dataclass(frozen=True)
class _Tuning:
    points: int = 16
    ratio: float = 1.01  # of one wavenumber that is tried to the last
    tried: int = 800
    apart: int = 25  # of those, on either side of a dip
    dip: float = 2.0  # in the logarithm
    degrees_a_radian: float = 2.0  # over half a box
    most_boxes: int = 256


_TUNING = _Tuning()


def holding_waves(tree: Tree, setting: Setting, degrees: tuple[int, ...]) -> Tree:
    """As far as few boxes can."""
    radians = _TUNING.degrees_a_radian * _wavenumbers(setting) / (2 * np.array(degrees))
    while (is_wide := (excess := (tree.high - tree.low)[tree.leaves] * radians).max(1) > 1).any():
        if len(tree.leaves) + is_wide.sum() > _TUNING.most_boxes:
            break
        wide, axes = tree.leaves[is_wide], excess[is_wide].argmax(1)
        tree = tree.split(wide, axes, (tree.low + tree.high)[wide, axes] / 2)
    return tree


def _wavenumbers(setting: Setting) -> np.ndarray:
    """The highest along each axis at the median point, or zero, about constant fields."""
    system, offset, inputs = setting.system, setting.scales.offset, len(setting.system.low)
    inside = [each for each in setting.validations if each.term.interior]
    points, tried = inside[0].draw.points[: _TUNING.points], _TUNING.ratio ** np.arange(_TUNING.tried)
    tried, rows = tried / np.subtract(system.high, system.low)[:, None], []
    for term in (each.term for each in inside):
        partials, mixing = map(np.array, partials_of(term.expression.channels, inputs))
        jet = offset.new_zeros(len(mixing), len(points), len(offset))
        jet[0] = offset
        gradients = field_gradients(term.expression, jet, points_at(system, term, points, None).data[:, 0])[1]
        is_along = partials.sum(1) == partials.T
        powers = (1j * tried[:, None]) ** partials.sum(1)[:, None] * is_along[..., None]
        slopes = torch.stack(gradients).cpu().numpy()[..., : system.unknowns]
        rows.append(np.einsum("ecnf,cp,apk->ankef", slopes, mixing, powers, optimize=True))
    if (symbols := np.concatenate(rows, 3)).shape[3] != system.unknowns:
        return np.zeros(inputs)
    heights, apart = np.linalg.slogdet(symbols).logabsdet, _TUNING.apart
    is_dip = heights[..., apart:-apart] + _TUNING.dip < np.minimum(
        heights[..., : -2 * apart], heights[..., 2 * apart :]
    )
    return np.median((tried[:, None, apart:-apart] * is_dip).max(2), 1)
