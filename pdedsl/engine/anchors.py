"""Where new first-layer units should go, and how sharp they should be."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from pdedsl.engine.network import Network
from pdedsl.engine.randomness import Random
from pdedsl.engine.survey import Survey
from pdedsl.engine.terms import System

_SAMPLES = 512


@dataclass(frozen=True)
class Anchors:
    """Normalised features at places of large residual, each with the length over which the residual varies there."""

    centres: Tensor
    lengths: Tensor
    rates: Tensor | float = 1.0  # for each feature, the wavenumber that the operator itself suggests


def residual_samples(survey: Survey, random: Random) -> Tensor:
    return survey.draw.points[random.choice(survey.shares, _SAMPLES)]


def clusters(samples: Tensor, dimension: int) -> tuple[Tensor, Tensor]:
    """For samples of a set of that dimension, scaled to [-1, 1], the middle and size of the cluster round each."""
    # Near neighbours see each of several peaks by itself, where the overall spread would see only their distance.
    distances = torch.cdist(samples, samples, compute_mode="donot_use_mm_for_euclid_dist")
    lengths = distances.kthvalue(len(samples) // 16 + 1).values * 16 ** (1 / max(dimension, 1))
    cluster = normalize((distances <= lengths[:, None]).to(samples.dtype), p=1)
    small = lengths < math.sqrt(samples.shape[1]) / 4
    lengths = torch.where(small, cluster @ lengths, lengths)
    return torch.where(small[:, None], cluster @ samples, samples), torch.where(lengths > 1e-6, lengths, 1)


def anchors_of(
    system: System, surveys: Sequence[Survey], rates: Sequence[float], network: Network, random: Random
) -> Anchors:
    """Half from inside the domain, and half from the terms with the largest residuals."""
    sizes = [math.sqrt(survey.loss) if math.isfinite(survey.loss) else 0 for survey in surveys]
    equations = sum(survey.term.interior for survey in surveys)
    centres, lengths = [], []
    for survey, size in zip(surveys, sizes, strict=True):
        count = math.ceil(_SAMPLES / 2 * (size / (sum(sizes) or 1) + survey.term.interior / equations))
        features = system.values.features(residual_samples(survey, random))[0]
        at, length = clusters((features - network.centre) / network.radius, survey.term.region.cube_dimension)
        centres.append(at[:count])
        lengths.append(length[:count])
    by_feature = [rates[axis] for axis in system.plain_axes if rates]
    by_feature += [1.0] * (len(network.centre) - len(by_feature))
    return Anchors(torch.cat(centres), torch.cat(lengths), network.centre.new_tensor(by_feature))
