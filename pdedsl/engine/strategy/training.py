"""One network in training, with its samplers and its optimiser, a stage at a time."""

import math
from collections.abc import Sequence

from torch import Tensor

from pdedsl.engine.ansatz.initialisation import Anchors, widened
from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.balancing.noise import balanced
from pdedsl.engine.balancing.quadrature import flow_for_a_better_rule, with_following_rules
from pdedsl.engine.balancing.stiffness import softened
from pdedsl.engine.estimate.checks import checked, worst_misses
from pdedsl.engine.estimate.correction import estimate_of
from pdedsl.engine.estimate.records import Estimate, Miss
from pdedsl.engine.estimate.residual_norms import norms_of
from pdedsl.engine.loss.residuals import TrainingSet, residual_at
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.sampling.krnet import QUICK_BATCH
from pdedsl.engine.sampling.krnet.flow import flow_cost
from pdedsl.engine.sampling.narrow.features import for_the_estimate
from pdedsl.engine.sampling.proposal import Proposal
from pdedsl.engine.sampling.samplers import SamplerMemory
from pdedsl.engine.sampling.validation import Validation
from pdedsl.engine.strategy.anchors import anchors_of
from pdedsl.engine.strategy.context import Context
from pdedsl.engine.strategy.gauss_newton import GaussNewton
from pdedsl.engine.strategy.rescaling import remeasured
from pdedsl.engine.strategy.state import Candidate, Judged, TrainingMemory
from pdedsl.engine.strategy.validator import Validator
from pdedsl.engine.terms import System
from pdedsl.settings import Settings

_GROWTH = 1.3
_LEAST_STEPS_AFTER_GROWTH = 50
_FLOW_SHARE = 0.08
_HASTE = 0.3
_FIRST_CHECK_SHARE = 0.1
_STRANDED = 0.5  # relative residual
_MOST_RESCALINGS = 12


class Training:
    def __init__(self, context: Context, memory: TrainingMemory) -> None:
        self.memory, self._context = memory, context
        self._sizes, self._work = context.sizes, context.work
        self._system = with_following_rules(context.start.system, memory.rule_flows)
        self._validator = Validator(context.start, context.sizes, context.work)
        self._samplers = context.samplers(memory.samplers)
        self._optimizer = (
            GaussNewton(memory.optimizer, context.sizes, context.work)
            if context.sizes.settings.optimizer == "gauss-newton"
            else context.preset.adam(memory.optimizer, context.sizes, context.work, context.random)
        )
        # Of the last stage, for the history.
        self.samples = context.random.zeros(0, len(self._system.low))
        self.variance = self.cross_entropy = math.nan
        if memory.best:
            self._look(self._system)

    @staticmethod
    def entered(context: Context, candidate: Candidate) -> "Training":
        """A new network, after its candidate's continuation."""
        start, memories = context.start, [SamplerMemory() for _ in context.start.system.terms]
        own = [sampler.own_proposal for sampler in context.samplers(memories)]
        network = start.network(candidate.network, candidate.rates, own, context.sizes, context.random)
        network = start.in_units(network, context.preset.scales_fields)
        training = Training(context, TrainingMemory(candidate, network, start.scales, memories, context.work.spent))
        for gain in candidate.continuation:
            training._look_afresh(softened(training._system, gain))
            training._adapt()
            training.select_and_optimise()
        training.validate()
        return training

    @staticmethod
    def continued(context: Context, candidate: Candidate, network: Network) -> "Training":
        """A network that was trained elsewhere, with fresh samplers and a fresh optimiser."""
        start, memories = context.start, [SamplerMemory() for _ in context.start.system.terms]
        training = Training(context, TrainingMemory(candidate, network, start.scales, memories, context.work.spent))
        training._look_afresh(training._system)
        # The scales and the tables' weights move a step at a time, and must first catch up with the network.
        for _ in range(_MOST_RESCALINGS * context.preset.scales_fields):
            scales = training.memory.scales
            training._rescale()
            if training.memory.scales is scales:
                break
            training._look_afresh(training._system)
        training._keep_the_better()
        return training

    @property
    def best(self) -> Judged:
        assert self.memory.best
        return self.memory.best

    @property
    def stalled(self) -> bool:
        """A large residual may be on a plateau, and so has the whole of the usual allowance to leave it."""
        progress, settings, network = self.memory.progress, self._sizes.settings, self.memory.network
        is_small = self.best.residual_norms.residual < 1e-4
        if settings.tol >= Settings.tol and settings.max_time is None:
            return progress.stalled and is_small
        can_grow = self._sizes.grows and self._affords(network.outline(round(network.width * _GROWTH)))
        is_past_usual = self._work.spent > self._context.usual_allowance
        return progress.exhausted(can_grow) and (is_small or is_past_usual)

    def adapt(self) -> None:
        """Moves the quadrature rules and the sampling densities to the residual, and corrects the scales."""
        self._mend_rules()
        self._adapt()

    def unstick(self) -> None:
        """Where progress is poor, frees the fields' levels or widens the network."""
        optimizer = self.memory.optimizer
        # Short steps never reach a far level that the residual barely feels, as in a well insulated body.
        is_stranded = optimizer.steps and self.best.residual_norms.residual > _STRANDED
        optimizer.caution = max(1e-16, optimizer.caution * 1e-4) if is_stranded else optimizer.caution
        if self._sizes.grows and self.memory.progress.slow:
            self._grow()

    def select_and_optimise(self) -> None:
        """A few times over: picks collocation points by their residual, and trains on them."""
        memory, context, sets = self.memory, self._context, []
        for index in range(self._sizes.selections):
            if self._work.reason_to_stop():
                break
            if index:
                self._pools = self._validator.under(self._pools, memory.network)
            arrow = self._system.arrow if memory.candidate.causal else 0
            weighting = context.preset.weighting(
                self._pools, self.residual_norms.residual, context.start.peaked, arrow, self._system.space
            )
            selections = [
                sampler.select(pool, memory.network, new_stage=not index)
                for sampler, pool in zip(self._samplers, self._pools, strict=True)
            ]
            sets = [
                weighting.training_set(pool, selection, memory.scales, memory.network)
                for pool, selection in zip(self._pools, selections, strict=True)
            ]
            memory.network = self._optimizer.improve(memory.network, sets, weighting.fresh_loss())
        if sets:
            self._note_fit(sets)

    def validate(self) -> None:
        """On fresh points, and keeps the network if it is the best so far."""
        self._look_afresh(self._system)
        self._keep_the_better()

    def may_meet(self, tol: float) -> bool:
        """Whether the error is likely enough to be under `tol` to be worth the cost of an estimate."""
        if self.best.estimate is not None:
            return self.best.estimate.error <= tol
        # The indicator can be far too gloomy, so a loose tolerance is also checked whenever the work has doubled.
        checked_at = max(self.memory.work_at_estimate, _FIRST_CHECK_SHARE / 2 * self._sizes.allowance)
        is_overdue = tol > Settings.tol and self._work.spent > 2 * checked_at
        return is_overdue or self.best.residual_norms.indicator * self.memory.error_per_indicator <= tol

    def estimate(self) -> Estimate:
        """Of the best network."""
        best, random = self.best, self._context.random
        if best.estimate is None:
            network, scales, system = best.network, self.memory.scales, self._system.for_checking()
            proposals = [sampler.proposal for sampler in self._samplers]
            proposals = for_the_estimate(system, proposals, network, self._work.ranks, random)
            initial = self._at_guess(system, proposals, network, random)
            validations = [validation.fully_blended() for validation in self._validator.under(initial, network)]
            anchors = self._anchors(validations, network)
            estimate = estimate_of(network, validations, anchors, scales, self._sizes, self._work, random)
            best.estimate = checked(estimate, system, network, validations, scales, self._work.ranks, random)
            self.memory.work_at_estimate = self._work.spent
            if 0 < best.estimate.error < math.inf and 0 < best.residual_norms.indicator < math.inf:
                # The ratio drifts as the error falls, so from far above the tolerance the next look comes early.
                haste = min(1, max(self._sizes.settings.tol / best.estimate.error, 1e-6) ** _HASTE)
                self.memory.error_per_indicator = haste * best.estimate.error / best.residual_norms.indicator
        return best.estimate

    def misses(self) -> dict[str, Miss]:
        return worst_misses(self._system, self._resting, self.best.network, self.memory.scales, self._context.random)

    def _anchors(self, validations: Sequence[Validation], network: Network) -> Anchors:
        return anchors_of(self._system, validations, self.memory.candidate.rates, network, self._context.random)

    def _at_guess(
        self, system: System, proposals: Sequence[Proposal], network: Network, random: Random
    ) -> list[Validation]:
        scales = self.memory.scales
        initial = self._validator.at_guess(system, proposals, network, scales, random)
        return self._validator.seeing_the_data(initial, scales)

    def _look_afresh(self, system: System) -> None:
        self.memory.look_seed = self._context.random.fresh_seed()
        self._look(system)

    def _look(self, system: System) -> None:
        """Judges the network at fresh points. They are also the next candidates, unless the samplers have their own."""
        network, validator = self.memory.network, self._validator
        random = Random(self.memory.look_seed, network.scale.device, network.scale.dtype)
        self._resting = self._at_guess(system, [sampler.proposal for sampler in self._samplers], network, random)
        self._pools = validator.under(self._resting, network)
        self.residual_norms = norms_of(system, self._resting, self._pools, network)
        if own := [proposal for sampler in self._samplers if (proposal := sampler.own_proposal)]:
            self._pools = validator.under(validator.at_guess(system, own, network, self.memory.scales, random), network)

    def _keep_the_better(self) -> None:
        memory, residual = self.memory, self.residual_norms.residual
        best = memory.best if self._context.preset.steered else None
        if best and residual > best.residual_norms.residual / 2:
            # Fresh points give a noisy figure, so a close call is made on the same points.
            validations = self._validator.under(self._resting, best.network)
            best.residual_norms = norms_of(self._system, self._resting, validations, best.network)
        if not best or residual <= best.residual_norms.residual:
            memory.best = Judged(memory.network, self.samples, self.residual_norms)
        memory.progress.note(self.best.residual_norms.residual, self._work.spent)

    def _mend_rules(self) -> None:
        memory, scale = self.memory, self.memory.network.scale
        for pool in (pool for pool in self._pools if pool.term.rules):
            random = Random(self._context.random.fresh_seed(), scale.device, scale.dtype)
            if flow := flow_for_a_better_rule(self._system, pool, memory.network, random):
                self._work.spent += 1000 * flow_cost(flow, QUICK_BATCH, replayed=True)  # five rounds of annealing
                memory.rule_flows[pool.term.label] = flow.holding(self._work.ranks.leading(flow.blocks.vector))
                self._system = with_following_rules(self._system, memory.rule_flows)
                self._look_afresh(self._system)

    def _adapt(self) -> None:
        """Refits the flows, as often as their share of the work allows, and corrects the scales."""
        memory, before, self.cross_entropy = self.memory, self._work.spent, math.nan
        if not memory.optimizer.steps:
            return
        affordable = memory.flow_work <= _FLOW_SHARE * (before - memory.work_before)
        for sampler, pool in zip(self._samplers, self._pools, strict=True):
            cross_entropy = sampler.adapt(pool, memory.network, affordable)
            if cross_entropy is not None and pool.term.interior:
                self.cross_entropy = cross_entropy
        memory.flow_work += self._work.spent - before
        if self._context.preset.scales_fields:
            self._rescale()

    def _rescale(self) -> None:
        memory, start = self.memory, self._context.start
        scales = balanced(memory.scales, self._pools, memory.progress.slow)
        scales, memory.network = remeasured(start, scales, memory.network, self._pools, self.residual_norms.residual)
        if scales is not memory.scales:
            memory.scales = scales
            self._pools = self._validator.under([pool.rescaled(scales) for pool in self._pools], memory.network)

    def _grow(self) -> None:
        network = self.memory.network
        anchors = self._anchors(self._pools, network)
        wider = widened(network, round(network.width * _GROWTH), anchors, self._context.random)
        if self._affords(wider):
            self.memory.network = wider
            self.memory.progress.note_growth()

    def _affords(self, wider: Network) -> bool:
        return self._work.left > _LEAST_STEPS_AFTER_GROWTH * self._sizes.step_cost(wider) and self._sizes.fits(wider)

    def _note_fit(self, sets: Sequence[TrainingSet]) -> None:
        def squares(whole: TrainingSet) -> Tensor:
            residual = residual_at(whole.term, whole.points, whole.weights, self.memory.network, self._work.ranks)
            return len(whole) * residual.double().square().sum(-1)

        inside = [whole for whole in sets if whole.term.interior]
        self.samples = inside[-1].points.sites[:, 0]
        self.variance = float(sum(squares(whole).var(correction=0) for whole in inside))
        tol, tried = self._sizes.settings.tol, len(self.memory.progress.residuals) > 1
        if not self._context.preset.steered and tried and self.variance < tol:
            self.memory.fits_its_points = float(sum(squares(whole).mean() for whole in sets)) < tol
