"""For initialisation and widening: where new first-layer units should go, and how sharp they should be.

Places are drawn in proportion to r². Among n of them in d dimensions, the length over which r varies is the distance
to the k-th nearest neighbour times (n/k)^(1/d).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from pdedsl.engine.ansatz.initialisation import Anchors
from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.sampling.validation import Validation
from pdedsl.engine.terms import System


@dataclass(frozen=True)
class _Tuning:
    samples: int = 512  # n
    neighbourhoods: int = 16  # n/k
    small: float = 0.25  # of the domain's half diagonal; a sample in a smaller cluster is moved to its middle
    least_length: float = 1e-6  # under which the samples are copies of one point


_TUNING = _Tuning()


def residual_samples(validation: Validation, random: Random) -> Tensor:
    return validation.draw.points[random.choice(validation.shares, _TUNING.samples)]


def clusters(samples: Tensor, dimension: int) -> tuple[Tensor, Tensor]:
    """For samples of a set of that dimension, scaled to [-1, 1], the middle and size of the cluster round each."""
    # Near neighbours see each of several peaks by itself, where the overall spread would see only their distance.
    distances = torch.cdist(samples, samples, compute_mode="donot_use_mm_for_euclid_dist")
    parts = _TUNING.neighbourhoods
    lengths = distances.kthvalue(len(samples) // parts + 1).values * parts ** (1 / max(dimension, 1))
    cluster = normalize((distances <= lengths[:, None]).to(samples.dtype), p=1)
    small = lengths < math.sqrt(samples.shape[1]) * _TUNING.small
    lengths = torch.where(small, cluster @ lengths, lengths)
    return torch.where(small[:, None], cluster @ samples, samples), torch.where(
        lengths > _TUNING.least_length, lengths, 1
    )


def anchors_of(
    system: System, validations: Sequence[Validation], rates: Sequence[float], network: Network, random: Random
) -> Anchors:
    """Half from inside the domain, and half from the terms with the largest residuals."""
    sizes = [math.sqrt(validation.loss) if math.isfinite(validation.loss) else 0 for validation in validations]
    equations = sum(validation.term.interior for validation in validations)
    centres, lengths = [], []
    for validation, size in zip(validations, sizes, strict=True):
        count = math.ceil(_TUNING.samples / 2 * (size / (sum(sizes) or 1) + validation.term.interior / equations))
        features = system.values.features(residual_samples(validation, random))[0]
        at, length = clusters((features - network.centre) / network.radius, validation.term.region.cube_dimension)
        centres.append(at[:count])
        lengths.append(length[:count])
    by_feature = [rates[axis] for axis in system.plain_axes if rates]
    by_feature += [1.0] * (len(network.centre) - len(by_feature))
    return Anchors(torch.cat(centres), torch.cat(lengths), network.centre.new_tensor(by_feature))
