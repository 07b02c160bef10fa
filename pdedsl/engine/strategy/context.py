"""What all the networks of a solve share, and how it is set up."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from pdedsl.engine.loss.sizes import Sizes
from pdedsl.engine.runtime.budget import Budget
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.runtime.serialisation import as_the_leader_has
from pdedsl.engine.sampling.narrow.features import narrow_features
from pdedsl.engine.sampling.samplers import Sampler, SamplerMemory
from pdedsl.engine.strategy.presets import PRESETS, Preset
from pdedsl.engine.strategy.start import Findings, Start, findings_of, refuse_unresolved, start_of
from pdedsl.engine.terms import System
from pdedsl.settings import Settings


@dataclass(frozen=True)
class Context:
    start: Start
    preset: Preset
    sizes: Sizes
    budget: Budget
    random: Random

    @property
    def usual_allowance(self) -> float:
        """With the default tolerance and no time limit."""
        return self.sizes.allowance * self.start.stiffness.effort

    def samplers(self, states: Sequence[SamplerMemory]) -> list[Sampler]:
        kind = self.preset.samplers[self.sizes.settings.sampler]
        given = zip(self.start.system.terms, self.start.proposals, states, strict=True)
        return [kind(*each, self.sizes, self.budget, self.random) for each in given]


def context_of(
    system: System, settings: Settings, device: torch.device, budget: Budget, findings: Findings | None
) -> Context:
    """`findings` are those of the solve that is being resumed."""
    preset, random = PRESETS[settings.preset], Random(settings.seed, device, getattr(torch, settings.dtype))
    refuse_unresolved(system, random.dtype)
    random.restart("features")  # too large to store, so found again on resuming
    narrow = as_the_leader_has(narrow_features(system, random), budget.ranks, device)
    findings = findings or as_the_leader_has(findings_of(system, narrow, random), budget.ranks, device)
    random.restart("start")
    start, sizes = start_of(system, narrow, findings, random), preset.sizes(system, settings, random.zeros(0))
    return Context(start, preset, start.shrunk_for(sizes.first_kind, sizes), budget, random)
