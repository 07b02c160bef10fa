"""Deep adaptive sampling (DAS): where one term's collocation points go, stage after stage.

A KRnet flow is fitted to the density p ∝ r² by cross-entropy, and the next points are chosen among its samples.
Each is weighted by the measure that it stands for, so the loss remains an estimate of the mean of r².

Tang, Wan and Yang, DAS-PINNs, J. Comput. Phys., 2023 (arXiv 2112.14038).
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.loss.residuals import Points
from pdedsl.engine.loss.sizes import Sizes
from pdedsl.engine.optimisers.adam import AdamMoments
from pdedsl.engine.runtime.budget import Budget
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.sampling.annealing import effective_size, fitted_flow, log_target, tempering
from pdedsl.engine.sampling.krnet import QUICK_BATCH, Flow
from pdedsl.engine.sampling.krnet.flow import flow_cost
from pdedsl.engine.sampling.proposal import Proposal
from pdedsl.engine.sampling.validation import Validation
from pdedsl.engine.terms import Term


@dataclass(frozen=True)
class _Adaptation:
    """How closely the flows and the chosen points follow the residual."""

    refit_steps: int = 25  # of Adam, in a stage
    least_effective_size: int = 200  # of the sample that a flow is fitted to; the target is tempered to keep it
    least_concentration: float = 30  # candidates for each effective one, from which a condition gets a flow too
    residual_share: float = 0.25  # of the candidates that are chosen by their residual, and not evenly


_ADAPTATION = _Adaptation()


@dataclass(frozen=True)
class Selection:
    """Collocation points, with the share of the region that each stands for."""

    points: Points
    measure: Tensor


@dataclass
class SamplerMemory:
    flows: tuple[Flow, ...] = ()  # fitted to the residual
    kept: Selection | None = None
    # For the published samplers: the flow's optimiser, and the first stage's points in the unit cube.
    moments: AdamMoments | None = None
    first_cube: Tensor | None = None


@dataclass(frozen=True)
class Sampler:
    term: Term
    found: Proposal  # follows the data
    memory: SamplerMemory
    sizes: Sizes
    work: Budget
    random: Random

    grows = False  # whether each stage adds to the points, and does not replace them

    @property
    def proposal(self) -> Proposal:
        """For the validation points."""
        return self.found

    @property
    def own_proposal(self) -> Proposal | None:
        """For the candidates of a sampler that may not learn from those points."""
        return None

    def adapt(self, candidates: Validation, network: Network, affordable: bool) -> float | None:
        """Learns where the residual is now. Gives the cross-entropy, if a flow was fitted."""
        return None

    def pick(self, candidates: Validation, count: int) -> Selection:
        raise NotImplementedError

    def select(self, candidates: Validation, network: Network, new_stage: bool) -> Selection:
        if not (self.grows and self.term.region.cube_dimension) or self.term.rules:
            return self.pick(candidates, self.sizes.points(self.term, network))
        old = self.memory.kept
        if old and not new_stage:
            return old
        new = self.pick(candidates, self.sizes.added_points(self.term, network, len(old.points) if old else 0))
        self.memory.kept = _joined(old, new) if old else new
        return self.memory.kept


def _joined(old: Selection, new: Selection) -> Selection:
    share = len(new.points) / (len(old.points) + len(new.points))
    points = Points(torch.cat([old.points.sites, new.points.sites]), torch.cat([old.points.data, new.points.data]))
    return Selection(points, torch.cat([old.measure * (1 - share), new.measure * share]))


def evenly_weighted(points: Points) -> Selection:
    return Selection(points, points.sites.new_full((len(points),), 1 / len(points)))


class ReplacingSampler(Sampler):
    """DAS-R: KRnet follows the residual, and its candidates replace the collocation points."""

    @property
    def proposal(self) -> Proposal:
        # The flows that found the data stay: the network's detail is there even once the residual is not.
        return replace(self.found, flows=self.found.flows + self.memory.flows)

    def adapt(self, candidates: Validation, network: Network, affordable: bool) -> float | None:
        draw, flows = candidates.draw, (self.own_proposal or self.proposal).flows
        if not affordable or not draw.cube.shape[1] or self.term.rules:
            return None
        enough = len(draw.points) / _ADAPTATION.least_concentration
        if not self.term.interior and effective_size(log_target(draw, candidates.log_height)) >= enough:
            return None
        power = tempering(draw, candidates.log_height, _ADAPTATION.least_effective_size)
        target = log_target(draw, candidates.log_height, power)
        flow = fitted_flow(flows[-1] if flows else None, draw, target, _ADAPTATION.refit_steps, self.random)
        flow = flow.holding(self.work.ranks.leading(flow.blocks.vector))
        self.memory.flows = (*self.memory.flows[-1:], flow)
        self.work.spent += 4 * _ADAPTATION.refit_steps * flow_cost(flow, QUICK_BATCH, replayed=True)
        return -float(flow.log_density(draw.cube[self.random.choice(candidates.shares, 2 * QUICK_BATCH)]).mean())

    def pick(self, candidates: Validation, count: int) -> Selection:
        chosen, measure = thinned(candidates, count, self.random)
        return Selection(candidates.points[chosen], measure)


class GrowingSampler(ReplacingSampler):
    """DAS-G: each stage adds points from the flow, and keeps all earlier ones."""

    grows = True


def thinned(validation: Validation, count: int, random: Random) -> tuple[Tensor, Tensor]:
    """Indices and measures. Favouring large residuals makes up for what a briefly fitted flow misses."""
    appeal = (1 - _ADAPTATION.residual_share) / len(validation.points) + _ADAPTATION.residual_share * validation.shares
    chosen, chance = systematic_sample(appeal * validation.residual.isfinite().all(-1), count, random)
    return chosen, validation.weights[chosen] / chance


def systematic_sample(appeal: Tensor, count: int, random: Random) -> tuple[Tensor, Tensor]:
    """`count` indices, distinct and in proportion to `appeal` as far as that can be, and each one's chance.

    Madow, On the theory of systematic sampling II, 1949.
    """
    if count >= len(appeal):
        return torch.arange(len(appeal), device=appeal.device), torch.ones_like(appeal)
    chance = appeal * (count / appeal.sum())
    for _ in range(3):
        sure = chance >= 1
        unsure = (chance * ~sure).sum().clamp(min=1e-30)
        chance = torch.where(sure, 1, chance * (count - sure.sum()).clamp(min=1) / unsure)
    passed = chance.double().cumsum(0)
    marks = (torch.arange(count, device=appeal.device) + random.uniform(1).double()) * (passed[-1] / count)
    chosen = torch.searchsorted(passed, marks).clamp(max=len(appeal) - 1)
    return chosen, chance[chosen]
