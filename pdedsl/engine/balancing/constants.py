"""The size at which an inferred constant matters, from the terms that read it, whatever its guess or its value."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from pdedsl.engine.loss.scales import Scales
from pdedsl.engine.sampling.validation import Validation

_POINTS = 64
_FELT, _UNFELT = 0.1, 1e-3  # of all that the unknowns or the sources do to a residual
_MOST_DECADES = 30


def natural_sizes(validations: Sequence[Validation], scales: Scales, unknowns: int) -> Tensor:
    """For each constant, the change that would do as much to some residual as its source or its unknowns."""
    return scales.size[unknowns:] / _influence(validations, scales, unknowns)


def with_felt_constants(validations: Sequence[Validation], scales: Scales, unknowns: int) -> Scales:
    """Steps of the size of a guess that no residual feels would never get anywhere."""
    first = scales.size
    rising = _influence(validations, scales, unknowns) < _UNFELT
    for _ in range(_MOST_DECADES):
        if not rising.any():
            break
        scales = replace(scales, size=torch.cat([first[:unknowns], scales.size[unknowns:] * 10 ** rising.int()]))
        rising &= _influence(validations, scales, unknowns) < _FELT
    return replace(scales, size=torch.cat([first[:unknowns], first[unknowns:].where(rising, scales.size[unknowns:])]))


def _influence(validations: Sequence[Validation], scales: Scales, unknowns: int) -> Tensor:
    shares = [torch.zeros_like(scales.size[None, unknowns:])]
    for validation in validations if len(scales.size) > unknowns else ():
        # Where the data is, which a constant may multiply.
        some = validation.shares.argsort(descending=True, stable=True)[: _POINTS // validation.term.site_count + 1]
        points = validation.points[some]
        parts = scales.sensitivities(validation.term, points).sum((1, 2))
        source = scales.at_guess(validation.term.expression, points.data.flatten(0, 1)).abs().sum(0)
        others = parts[:, :unknowns].sum(1).maximum(source)
        shares.append((parts[:, unknowns:] / others[:, None]).nan_to_num(0, 0, 0))
    return torch.cat(shares).amax(0)
