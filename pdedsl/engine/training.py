"""One network in training, with its samplers and its optimiser, a stage at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from pdedsl.engine.anchors import Anchors, anchors_of
from pdedsl.engine.batches import Batch, evaluate
from pdedsl.engine.construction import widened
from pdedsl.engine.estimation import estimated_error
from pdedsl.engine.first_order import Adam
from pdedsl.engine.gauss_newton import GaussNewton
from pdedsl.engine.network import Network
from pdedsl.engine.progress import Progress
from pdedsl.engine.randomness import Random
from pdedsl.engine.recipes import Recipe
from pdedsl.engine.samplers import REFIT_STEPS, SAMPLERS
from pdedsl.engine.sizes import Sizes
from pdedsl.engine.start import Start
from pdedsl.engine.stiffness import softened
from pdedsl.engine.survey import Survey, points_of
from pdedsl.engine.terms import System
from pdedsl.engine.verdict import Judgement, judge
from pdedsl.engine.weighting import Weighting
from pdedsl.engine.work import Work, flow_cost, pass_cost

_GROWTH = 1.3
_LEAST_STEPS_AFTER_GROWTH = 50
_FLOW_SHARE = 0.08


@dataclass(frozen=True)
class State:
    network: Network
    samples: Tensor
    judgement: Judgement


class _Estimate(NamedTuple):
    network: Network
    error: float


class Training:
    """Its first stages are its recipe's warm-up, which is over by the time that it has been made."""

    def __init__(self, start: Start, recipe: Recipe, sizes: Sizes, work: Work, random: Random) -> None:
        self._start, self._sizes, self._work, self._random = start, sizes, work, random
        self._recipe, self._scales = recipe, start.scales
        self._network = start.network(recipe.network, recipe.rates, sizes, random)
        self._samplers = [SAMPLERS[sizes.settings.sampler](proposal, random) for proposal in start.proposals]
        self._optimizer = (GaussNewton if sizes.settings.optimizer == "gauss-newton" else Adam)(work)
        self._progress = Progress()
        self._flow_work, self._work_before = 0.0, work.spent
        self._samples = random.zeros(0, len(start.system.low))
        self._residual = 1.0
        self._estimated: _Estimate | None = None
        self._error_per_indicator = 0.005  # low, so that the first estimate comes early and corrects it

        for gain in recipe.warm_up:
            self._look(softened(start.system, gain))
            self._adapt()
            self._improve()
        self.best = self.latest = self._look(start.system)
        self._progress.note(self.best.judgement.residual, work.spent)

    @property
    def steps(self) -> int:
        return self._optimizer.steps

    @property
    def stalled(self) -> bool:
        return self._progress.stalled and self.best.judgement.residual < 1e-4

    def run_stage(self) -> None:
        self._adapt()
        if self._sizes.grows and self._progress.slow:
            self._grow()
        self._improve()
        self.latest = self._look(self._start.system)
        if self._residual > self.best.judgement.residual / 2:
            # Fresh points give a noisy figure, so a close call is made on the same points.
            rival = self.best.network
            judgement = judge(self._start.system, self._resting, self._under(self._resting, rival), rival)
            self.best = replace(self.best, judgement=judgement)
        if self._residual <= self.best.judgement.residual:
            self.best = self.latest
        self._progress.note(self.best.judgement.residual, self._work.spent)

    def may_meet(self, tol: float) -> bool:
        """Whether the error is likely enough to be under `tol` to be worth the cost of an estimate."""
        if self._estimated and self._estimated.network is self.best.network:
            return self._estimated.error <= tol
        return self.best.judgement.indicator * self._error_per_indicator <= tol

    def estimated_error(self) -> float:
        """Of the best network."""
        network = self.best.network
        if not self._estimated or self._estimated.network is not network:
            surveys = self._under(self._draw(self._start.system, network), network)
            anchors = self._anchors(surveys, network)
            error = estimated_error(network, surveys, anchors, self._sizes, self._work, self._random)
            self._estimated = _Estimate(network, error)
            if 0 < error < math.inf and 0 < self.best.judgement.indicator < math.inf:
                self._error_per_indicator = error / self.best.judgement.indicator
        return self._estimated.error

    def _anchors(self, surveys: Sequence[Survey], network: Network) -> Anchors:
        return anchors_of(self._start.system, surveys, self._recipe.rates, network, self._random)

    def _draw(self, system: System, network: Network) -> list[Survey]:
        resting = []
        for term, sampler in zip(system.terms, self._samplers, strict=True):
            draw = sampler.proposal.draw(self._sizes.candidates(term, network), self._random)
            resting.append(Survey.at_rest(term, draw, points_of(system, term, draw), self._scales))
            for flow in sampler.proposal.flows:
                self._work.spent += 1.5 * flow_cost(len(flow.layers), flow.dimension, len(draw.points))
        # Points that miss the data altogether would call any constant a solution.
        blind = not any(survey.loss for survey in resting) and any(survey.loss for survey in self._start.surveys)
        return (
            [Survey.at_rest(s.term, s.draw, s.points, self._scales) for s in self._start.surveys] if blind else resting
        )

    def _look(self, system: System) -> State:
        self._resting = self._draw(system, self._network)
        self._surveys = self._under(self._resting, self._network)
        judgement = judge(system, self._resting, self._surveys, self._network)
        self._residual = judgement.residual
        return State(self._network, self._samples, judgement)

    def _adapt(self) -> None:
        """Refits the flows, as often as their share of the work allows, and corrects the scales."""
        if not self.steps:
            return
        if self._flow_work <= _FLOW_SHARE * (self._work.spent - self._work_before):
            for sampler, survey in zip(self._samplers, self._surveys, strict=True):
                if sampler.adapt(survey):
                    flow = sampler.proposal.flows[-1]
                    cost = 4 * REFIT_STEPS * flow_cost(len(flow.layers), flow.dimension, 512)
                    self._flow_work += cost
                    self._work.spent += cost
        self._rescale()

    def _rescale(self) -> None:
        """The fields' sizes were guessed from the data; now they can be measured."""
        points = torch.cat([survey.draw.points[:: 1 + len(survey.points) // 1000] for survey in self._surveys])
        measured = (evaluate(self._start.system.values, self._network, points) - self._scales.offset).abs().amax(0)
        # A field that is still forming, or is truly constant, must not drag its scale to zero.
        least = self._start.scales.size / (30 if self._residual < 1e-2 else 1)
        size = torch.maximum(measured.nan_to_num(0, 0, 0), least)
        if (size / self._scales.size).log().abs().max() > math.log(2):
            self._network, self._scales = self._network.rescaled(size), replace(self._scales, size=size)
            resting = [Survey.at_rest(s.term, s.draw, s.points, self._scales) for s in self._surveys]
            self._surveys = self._under(resting, self._network)

    def _grow(self) -> None:
        anchors = self._anchors(self._surveys, self._network)
        wider = widened(self._network, round(self._network.width * _GROWTH), anchors, self._random)
        if self._work.left > _LEAST_STEPS_AFTER_GROWTH * self._sizes.step_cost(wider) and self._sizes.fits(wider):
            self._network = wider
            self._progress.note_growth()

    def _improve(self) -> None:
        steps = math.ceil(self._optimizer.steps_a_stage / self._sizes.selections)
        for index in range(self._sizes.selections):
            if self._work.reason_to_stop():
                break
            if index:
                self._surveys = self._under(self._surveys, self._network)
            arrow = self._start.system.arrow if self._recipe.causal else 0
            weighting = Weighting(self._surveys, self._residual, self._start.peaked, arrow)
            batches: list[Batch] = []
            for sampler, survey in zip(self._samplers, self._surveys, strict=True):
                selection = sampler.select(survey, self._sizes.points(survey.term, self._network), new_stage=not index)
                batches += weighting.batches(survey, selection, self._scales, self._network)
                if survey.term.interior:
                    self._samples = selection.points.sites[:, 0]
            self._network = self._optimizer.improve(self._network, batches, weighting.fresh_loss(), steps)

    def _under(self, surveys: Sequence[Survey], network: Network) -> list[Survey]:
        self._work.spent += 1.3 * sum(pass_cost(survey.term, len(survey.points), network) for survey in surveys)
        return [survey.under(network) for survey in surveys]
