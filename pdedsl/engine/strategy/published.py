"""The parts of the published algorithm that differ from the default ones.

The flow p minimises the cross-entropy -Σ r²·h·log(p)/q over points from the last flow q, where the cutoff h falls to
zero just outside the domain. DAS-R trains on the mean of r²/p, and DAS-G on the mean of r² over all points so far.

Tang, Wan and Yang, "DAS-PINNs: A deep adaptive sampling method for solving high-dimensional partial differential
equations", J. Comput. Phys. 476 (2023).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import torch
from torch import Tensor

from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.balancing.weighting import Weighting
from pdedsl.engine.loss.residuals import TrainingSet, residual_at
from pdedsl.engine.loss.scales import Scales
from pdedsl.engine.loss.sizes import Sizes
from pdedsl.engine.optimisers.adam import AdamMoments
from pdedsl.engine.sampling.annealing import log_square
from pdedsl.engine.sampling.baselines import SobolSampler, UniformSampler
from pdedsl.engine.sampling.krnet import MARGIN, Flow
from pdedsl.engine.sampling.proposal import FlowProposal, Proposal
from pdedsl.engine.sampling.samplers import Selection, evenly_weighted
from pdedsl.engine.sampling.validation import Validation, points_at, points_of
from pdedsl.engine.strategy.minibatches import Adam
from pdedsl.engine.terms import Term


@dataclass(frozen=True)
class _Tuning:
    rate: float = 1e-4  # Adam's, for both the network and the flow
    epochs: int = 3000
    depth: int = 6
    couplings: int = 6
    # Fitted for thousands of epochs to no more points than the solver has, a flow collapses onto the few heavy ones.
    least_flow_samples: int = 100_000


_TUNING = _Tuning()


@dataclass(frozen=True)
class _Experiment:
    width: int
    flow_width: int
    batch: int
    points: int
    stages: int


_PEAK, _TEN_DIMENSIONS = _Experiment(32, 24, 500, 2000, 10), _Experiment(64, 64, 5000, 50_000, 5)


class PublishedSizes(Sizes):
    """Those of the smallest published run on the peak, or beyond three inputs of that in ten dimensions."""

    allowance = math.inf
    selections = 1
    grows = False

    @property
    def experiment(self) -> _Experiment:
        return _PEAK if len(self.system.low) <= 3 else _TEN_DIMENSIONS

    @property
    def stages(self) -> int:
        return self.settings.stages or self.experiment.stages

    @property
    def epochs(self) -> int:
        return self.settings.epochs or _TUNING.epochs

    @property
    def batch(self) -> int:
        return self.settings.batch or self.experiment.batch

    def depth(self, kind: str) -> int:
        return self.settings.depth or _TUNING.depth

    def first_width(self, kind: str) -> int:
        return self.settings.width or self.experiment.width

    def points(self, term: Term, network: Network) -> int:
        return term.at_most(self.settings.points or self.experiment.points)

    def added_points(self, term: Term, network: Network, held: int) -> int:
        """A set that grows reaches its size at the last stage."""
        return math.ceil(self.points(term, network) / self.stages)


class PublishedAdam(Adam):
    def rate(self, steps_an_epoch: int) -> float:
        return _TUNING.rate


class PublishedWeighting(Weighting):
    """The sum of each term's mean square, in the model's own units."""

    def training_set(
        self, validation: Validation, selection: Selection, scales: Scales, network: Network
    ) -> TrainingSet:
        weights = selection.measure.sqrt()[:, None].expand(-1, validation.term.expression.components)
        return TrainingSet(validation.term, selection.points, weights)

    def fresh_loss(self) -> float:
        return 1.0


class _Fixed(UniformSampler):
    def select(self, candidates: Validation, network: Network, new_stage: bool) -> Selection:
        if self.memory.kept is None or self.term.rules:  # whose nodes may have moved
            self.memory.kept = super().select(candidates, network, new_stage)
        return self.memory.kept


class FixedUniformSampler(_Fixed):
    """The published baseline trains on one set of points throughout."""


class FixedSobolSampler(_Fixed, SobolSampler):
    pass


def cutoff(cube: Tensor) -> Tensor:
    """One on the unit cube, and falling linearly to zero where a flow's reach ends."""
    return (1 - (cube - cube.clamp(0, 1)).abs() / MARGIN).clamp(min=0).prod(-1)


class PublishedReplacingSampler(UniformSampler):
    """DAS-R: the points come from one KRnet alone, and each counts as one over its density. Conditions stay uniform."""

    def pick(self, candidates: Validation, count: int) -> Selection:
        region, flows = self.term.region, self.memory.flows
        draw = (FlowProposal(region, flows) if flows else Proposal(region)).draw(2 * count, self.random)
        if not len(draw.points):
            return super().pick(candidates, count)
        points, cube = points_of(self.sizes.system, candidates.term, draw)[:count], draw.cube[:count]
        if not flows and self.term.interior:
            self.memory.first_cube = cube
        if not flows or self.grows:
            return evenly_weighted(points)
        return Selection(points, draw.acceptance / len(cube) / flows[0].log_density(cube).exp())

    def adapt(self, candidates: Validation, network: Network, affordable: bool) -> float | None:
        """Minimises the cross-entropy from r²·cutoff to the flow, by importance sampling from the last flow."""
        memory = self.memory
        if memory.flows:
            (flow,) = memory.flows
            count = len(memory.kept.points) if memory.kept else self.sizes.points(self.term, network)
            cube = flow.inverse(self.random.normal(max(count, _TUNING.least_flow_samples), flow.dimension))
            log_sampled = flow.log_density(cube)
        elif (first := memory.first_cube) is not None:
            assert isinstance(self.sizes, PublishedSizes)
            flow = Flow.initial(first.shape[1], _TUNING.couplings, self.sizes.experiment.flow_width, self.random)
            count = len(first)
            flow, cube, log_sampled = flow.standardised(first), first, torch.zeros_like(first[:, 0])
        else:
            return None
        shares = (self._log_target(cube, network) - log_sampled).softmax(0).nan_to_num(0)
        flow = self._trained(flow, cube, shares * len(cube), count)
        memory.flows, memory.first_cube = (flow,), None
        return -float(shares @ flow.log_density(cube))

    def _log_target(self, cube: Tensor, network: Network) -> Tensor:
        """The data may mean nothing outside the domain, so there the nearest residual inside stands in."""
        least = torch.finfo(cube.dtype).eps
        placed = self.term.region.place(cube.clamp(least, 1 - least))
        points = points_at(self.sizes.system, self.term, placed.points, placed.normals)
        ones = cube.new_ones(len(cube), self.term.expression.components)
        residual = residual_at(self.term, points, ones, network, self.work.ranks)
        return log_square(residual.norm(dim=-1, keepdim=True)) + cutoff(cube).log() + placed.log_measure

    def _trained(self, flow: Flow, cube: Tensor, weights: Tensor, count: int) -> Flow:
        """An epoch is `count` of the weighted points."""
        moments = self.memory.moments = self.memory.moments or AdamMoments.like(flow.blocks.vector)
        pieces = math.ceil(count / self.sizes.batch)
        for batch, weight in islice(self._minibatches(cube, weights, count // pieces), self.sizes.epochs * pieces):
            if self.work.reason_to_stop():
                break
            direction = moments.direction(flow.gradient(batch, weight))
            flow = flow.holding(flow.blocks.vector.add(direction, alpha=_TUNING.rate))
        return flow.holding(self.work.ranks.leading(flow.blocks.vector))

    def _minibatches(self, cube: Tensor, weights: Tensor, length: int) -> Iterator[tuple[Tensor, Tensor]]:
        while True:
            order = self.random.permutation(len(cube))[: len(cube) // length * length]
            yield from zip(cube[order].split(length), weights[order].split(length), strict=True)


class PublishedGrowingSampler(PublishedReplacingSampler):
    """DAS-G: the flow's points join the earlier ones, and all count alike."""

    grows = True
