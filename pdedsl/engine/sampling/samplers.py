"""Where one term's training points go, stage after stage: what all samplers share, and DAS as it runs by default."""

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

_REFIT_STEPS = 25
_RESIDUAL_SHARE = 0.25


@dataclass(frozen=True)
class Selection:
    """Training points, with the share of the region that each stands for."""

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
        """For the fresh points that judge the network."""
        return self.found

    @property
    def own_proposal(self) -> Proposal | None:
        """For the candidates of a sampler that may not learn from those points."""
        return None

    def adapt(self, pool: Validation, network: Network, affordable: bool) -> float | None:
        """Learns where the residual is now. Gives the cross-entropy, if a flow was fitted."""
        return None

    def pick(self, pool: Validation, count: int) -> Selection:
        raise NotImplementedError

    def select(self, pool: Validation, network: Network, new_stage: bool) -> Selection:
        if not (self.grows and self.term.region.cube_dimension) or self.term.rules:
            return self.pick(pool, self.sizes.points(self.term, network))
        old = self.memory.kept
        if old and not new_stage:
            return old
        new = self.pick(pool, self.sizes.added_points(self.term, network, len(old.points) if old else 0))
        self.memory.kept = _joined(old, new) if old else new
        return self.memory.kept


def _joined(old: Selection, new: Selection) -> Selection:
    share = len(new.points) / (len(old.points) + len(new.points))
    points = Points(torch.cat([old.points.sites, new.points.sites]), torch.cat([old.points.data, new.points.data]))
    return Selection(points, torch.cat([old.measure * (1 - share), new.measure * share]))


def evenly_weighted(points: Points) -> Selection:
    return Selection(points, points.sites.new_full((len(points),), 1 / len(points)))


class ReplacingSampler(Sampler):
    """DAS-R: KRnet follows the residual, and its candidates replace the training points."""

    @property
    def proposal(self) -> Proposal:
        # The flows that found the data stay: the network's detail is there even once the residual is not.
        return replace(self.found, flows=self.found.flows + self.memory.flows)

    def adapt(self, pool: Validation, network: Network, affordable: bool) -> float | None:
        draw, flows = pool.draw, (self.own_proposal or self.proposal).flows
        if not affordable or not draw.cube.shape[1] or self.term.rules:
            return None
        if not self.term.interior and effective_size(log_target(draw, pool.log_height)) >= len(draw.points) / 30:
            return None
        target = log_target(draw, pool.log_height, tempering(draw, pool.log_height, 200))
        flow = fitted_flow(flows[-1] if flows else None, draw, target, _REFIT_STEPS, self.random)
        flow = flow.holding(self.work.ranks.leading(flow.blocks.vector))
        self.memory.flows = (*self.memory.flows[-1:], flow)
        self.work.spent += 4 * _REFIT_STEPS * flow_cost(flow, QUICK_BATCH, replayed=True)
        return -float(flow.log_density(draw.cube[self.random.choice(pool.shares, 2 * QUICK_BATCH)]).mean())

    def pick(self, pool: Validation, count: int) -> Selection:
        chosen, measure = thinned(pool, count, self.random)
        return Selection(pool.points[chosen], measure)


class GrowingSampler(ReplacingSampler):
    """DAS-G: each stage adds points from the flow, and keeps all earlier ones."""

    grows = True


def thinned(validation: Validation, count: int, random: Random) -> tuple[Tensor, Tensor]:
    """Indices and measures. Favouring large residuals makes up for what a briefly fitted flow misses."""
    appeal = (1 - _RESIDUAL_SHARE) / len(validation.points) + _RESIDUAL_SHARE * validation.shares
    chosen, chance = systematic_sample(appeal * validation.residual.isfinite().all(-1), count, random)
    return chosen, validation.weights[chosen] / chance


def systematic_sample(appeal: Tensor, count: int, random: Random) -> tuple[Tensor, Tensor]:
    """`count` indices, distinct and in proportion to `appeal` as far as that can be, and each one's chance."""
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
