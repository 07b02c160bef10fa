"""The parts that the one loop runs with."""

from collections.abc import Mapping
from dataclasses import dataclass

from pdedsl.engine.balancing.weighting import Weighting
from pdedsl.engine.loss.sizes import Sizes
from pdedsl.engine.sampling import ablations, baselines
from pdedsl.engine.sampling.samplers import GrowingSampler, ReplacingSampler, Sampler
from pdedsl.engine.strategy import published
from pdedsl.engine.strategy.minibatches import Adam


@dataclass(frozen=True)
class Preset:
    sizes: type[Sizes]
    samplers: Mapping[str, type[Sampler]]
    weighting: type[Weighting]
    adam: type[Adam]
    scales_fields: bool
    # Whether validation points choose the network and end the solve. If not, the last network is the answer, and the
    # solve ends early only once the loss and its variance on the training points are under the tolerance.
    early_stopping: bool


_SAMPLERS: dict[str, type[Sampler]] = {
    "das-r": ReplacingSampler,
    "das-g": GrowingSampler,
    "uniform": baselines.UniformSampler,
    "sobol": baselines.SobolSampler,
    "rar": baselines.RefiningSampler,
    "rad": baselines.RedistributingSampler,
    "das-cold": ablations.ColdSampler,
    "das-unmixed": ablations.UnmixedSampler,
}
_PUBLISHED_SAMPLERS = _SAMPLERS | {
    "das-r": published.PublishedReplacingSampler,
    "das-g": published.PublishedGrowingSampler,
    "uniform": published.FixedUniformSampler,
    "sobol": published.FixedSobolSampler,
}

PRESETS = {
    "default": Preset(Sizes, _SAMPLERS, Weighting, Adam, scales_fields=True, early_stopping=True),
    "paper": Preset(
        published.PublishedSizes,
        _PUBLISHED_SAMPLERS,
        published.PublishedWeighting,
        published.PublishedAdam,
        scales_fields=False,
        early_stopping=False,
    ),
}
