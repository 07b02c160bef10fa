"""The size at which an inferred constant matters, from the terms that read it, whatever its guess or its value.

This is a local sensitivity analysis: a constant's influence is |∂r/∂c|·size, against the like for the unknowns.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from pdedsl.engine.loss.scales import Scales
from pdedsl.engine.sampling.validation import Validation


@dataclass(frozen=True)
class _Influence:
    """Against all that the unknowns or the sources do to a residual."""

    unfelt: float = 1e-3  # under which a constant's size is raised
    felt: float = 0.1  # and up to which
    most_decades: int = 30
    points: int = 64  # of each term, at which it is measured


_INFLUENCE = _Influence()


def natural_sizes(validations: Sequence[Validation], scales: Scales, unknowns: int) -> Tensor:
    """For each constant, the change that would do as much to some residual as its source or its unknowns."""
    return scales.size[unknowns:] / _influence(validations, scales, unknowns)


def with_felt_constants(validations: Sequence[Validation], scales: Scales, unknowns: int) -> Scales:
    """Steps of the size of a guess that no residual feels would never get anywhere."""
    first = scales.size
    rising = _influence(validations, scales, unknowns) < _INFLUENCE.unfelt
    for _ in range(_INFLUENCE.most_decades):
        if not rising.any():
            break
        scales = replace(scales, size=torch.cat([first[:unknowns], scales.size[unknowns:] * 10 ** rising.int()]))
        rising &= _influence(validations, scales, unknowns) < _INFLUENCE.felt
    return replace(scales, size=torch.cat([first[:unknowns], first[unknowns:].where(rising, scales.size[unknowns:])]))


def _influence(validations: Sequence[Validation], scales: Scales, unknowns: int) -> Tensor:
    shares = [torch.zeros_like(scales.size[None, unknowns:])]
    for validation in validations if len(scales.size) > unknowns else ():
        # Where the data is, which a constant may multiply.
        some = validation.shares.argsort(descending=True, stable=True)[
            : _INFLUENCE.points // validation.term.site_count + 1
        ]
        points = validation.points[some]
        parts = scales.sensitivities(validation.term, points).sum((1, 2))
        source = scales.at_guess(validation.term.expression, points.data.flatten(0, 1)).abs().sum(0)
        others = parts[:, :unknowns].sum(1).maximum(source)
        shares.append((parts[:, unknowns:] / others[:, None]).nan_to_num(0, 0, 0))
    return torch.cat(shares).amax(0)
