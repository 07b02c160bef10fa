"""One network in training, with its samplers and its optimiser, a stage at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from pdedsl.engine.ansatz.initialisation import Anchors, widened
from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.balancing.noise import balanced
from pdedsl.engine.balancing.quadrature import flow_for_a_better_rule, with_following_rules
from pdedsl.engine.estimate.checks import checked, worst_misses
from pdedsl.engine.estimate.correction import Correction, estimate_of
from pdedsl.engine.estimate.records import Estimate, Miss
from pdedsl.engine.estimate.residual_norms import ResidualNorms, norms_of
from pdedsl.engine.loss.residuals import TrainingSet, residual_at
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.sampling.krnet import QUICK_BATCH
from pdedsl.engine.sampling.krnet.flow import flow_cost
from pdedsl.engine.sampling.narrow.features import for_the_estimate
from pdedsl.engine.sampling.proposal import Proposal
from pdedsl.engine.sampling.samplers import SamplerMemory
from pdedsl.engine.sampling.validation import Validation
from pdedsl.engine.strategy.context import Context
from pdedsl.engine.strategy.gauss_newton import GaussNewton
from pdedsl.engine.strategy.placement import anchors_of
from pdedsl.engine.strategy.rescaling import remeasured
from pdedsl.engine.strategy.state import Candidate, TrainingState, Validated
from pdedsl.engine.strategy.validator import Validator
from pdedsl.engine.terms import System
from pdedsl.settings import Settings


@dataclass(frozen=True)
class _Tuning:
    growth: float = 1.3  # of the width
    least_steps_after_growth: int = 50  # that the allowance must still pay for
    flow_share: float = 0.08  # of the work, for refitting the flows
    close_call: float = 2  # a network that is not this many times better is held against the best on the same points
    most_rescalings: int = 12  # for a network that was trained elsewhere
    # Relative residuals: over the first the biases' damping is relieved, and over the second a stall may be a plateau.
    stranded: float = 0.5
    plateau: float = 1e-4
    bias_relief: float = 1e-4  # the factor on that damping, each stage
    least_bias_damping: float = 1e-16
    # The next estimate is brought forward by this power of the tolerance over the error, up to a bound on that ratio.
    haste: float = 0.3
    least_error_ratio: float = 1e-6
    about_right: float = 0.05  # an estimated error
    first_check_share: float = 0.1  # of the allowance, by which a loose tolerance has been checked


_TUNING = _Tuning()


class Training:
    def __init__(self, context: Context, state: TrainingState) -> None:
        self.state, self._context = state, context
        self._sizes, self._budget = context.sizes, context.budget
        self._system = with_following_rules(context.start.system, state.rule_flows)
        self._validator = Validator(context.start, context.sizes, context.budget)
        self._samplers = context.samplers(state.samplers)
        self._optimizer = (
            GaussNewton(state.optimizer, context.sizes, context.budget)
            if context.sizes.settings.optimizer == "gauss-newton"
            else context.preset.adam(state.optimizer, context.sizes, context.budget, context.random)
        )
        # Of the last stage, for the history.
        self.samples = context.random.zeros(0, len(self._system.low))
        self.variance = self.cross_entropy = math.nan
        self.correction: Correction | None = None  # of the last estimate, until training goes on
        self.residual_norms: ResidualNorms
        self._validations: list[Validation]
        if state.best:
            self._validate_on_seed(self._system)

    @staticmethod
    def entered(context: Context, candidate: Candidate) -> "Training":
        """A new network."""
        start, states = context.start, [SamplerMemory() for _ in context.start.system.terms]
        own = [sampler.own_proposal for sampler in context.samplers(states)]
        network = start.network(candidate.network, candidate.rates, own, context.sizes, context.random)
        network = start.in_units(network, context.preset.scales_fields)
        training = Training(context, TrainingState(candidate, network, start.scales, states, context.budget.spent))
        training.validate()
        return training

    @staticmethod
    def continued(context: Context, candidate: Candidate, network: Network) -> "Training":
        """A network that was trained elsewhere, with fresh samplers and a fresh optimiser."""
        start, states = context.start, [SamplerMemory() for _ in context.start.system.terms]
        training = Training(context, TrainingState(candidate, network, start.scales, states, context.budget.spent))
        training._draw_validation(training._system)
        # The scales and the tables' weights move a step at a time, and must first catch up with the network.
        for _ in range(_TUNING.most_rescalings * context.preset.scales_fields):
            scales = training.state.scales
            training._rescale()
            if training.state.scales is scales:
                break
            training._draw_validation(training._system)
        training._keep_the_better()
        return training

    @property
    def best(self) -> Validated:
        assert self.state.best
        return self.state.best

    @property
    def stalled(self) -> bool:
        """A large residual may be on a plateau, and so has the whole of the usual allowance to leave it."""
        progress, settings, network = self.state.progress, self._sizes.settings, self.state.network
        is_small = self.best.residual_norms.residual < _TUNING.plateau
        if settings.tol >= Settings.tol and settings.max_time is None:
            return progress.stalled and is_small
        can_grow = self._sizes.grows and self._affords(network.outline(round(network.width * _TUNING.growth)))
        is_past_usual = self._budget.spent > self._context.usual_allowance
        return progress.exhausted(can_grow) and (is_small or is_past_usual)

    @property
    def runs_away(self) -> bool:
        return self.state.progress.runs_away(self.best.residual_norms, self.residual_norms)

    def adapt(self) -> None:
        """Moves the quadrature rules and the sampling densities to the residual, and corrects the scales."""
        self.correction = None
        self._adapt_quadrature()
        self._adapt_densities()

    def unstick(self) -> None:
        """Where progress is poor, frees the fields' levels or widens the network."""
        optimizer = self.state.optimizer
        # Short steps never reach a far level that the residual barely feels, as in a well insulated body.
        if optimizer.steps and self.best.residual_norms.residual > _TUNING.stranded:
            optimizer.bias_damping = max(_TUNING.least_bias_damping, optimizer.bias_damping * _TUNING.bias_relief)
        if self._sizes.grows and self.state.progress.slow:
            self.grow()

    def select_and_optimise(self) -> None:
        """A few times over: picks collocation points by their residual, and trains on them."""
        state, preset, start, sets = self.state, self._context.preset, self._context.start, []
        for index in range(self._sizes.selections):
            if self._budget.reason_to_stop():
                break
            if index:
                self._validations = self._validator.under(self._validations, state.network)
            weighting = preset.weighting(self._validations, self.residual_norms.residual, start.peaked)
            selections = [
                sampler.select(validation, state.network, new_stage=not index)
                for sampler, validation in zip(self._samplers, self._validations, strict=True)
            ]
            sets = [
                weighting.training_set(validation, selection, state.scales, state.network)
                for validation, selection in zip(self._validations, selections, strict=True)
            ]
            state.network = self._optimizer.improve(state.network, sets, weighting.fresh_loss())
        if sets:
            self._note_fit(sets)

    def validate(self) -> None:
        """On fresh points, and keeps the network if it is the best so far."""
        self._draw_validation(self._system)
        self._keep_the_better()

    def may_meet(self, tol: float) -> bool:
        """Whether the error is likely enough to be under `tol` to be worth the cost of an estimate."""
        if self.best.estimate is not None:
            return self.best.estimate.error <= tol
        # The indicator can be far too gloomy, so a loose tolerance is also checked whenever the work has doubled.
        checked_at = max(self.state.work_at_estimate, _TUNING.first_check_share / 2 * self._sizes.allowance)
        is_overdue = tol > Settings.tol and self._budget.spent > 2 * checked_at
        return is_overdue or self.best.residual_norms.indicator * self.state.error_per_indicator <= tol

    def is_worth_a_check(self) -> bool:
        """Whether progress has slowed before any estimate has shown the network to be about right."""
        return self.state.progress.slow and self.state.last_error > _TUNING.about_right

    def estimate(self) -> Estimate:
        """Of the best network."""
        best, random = self.best, self._context.random
        if best.estimate is None:
            network, scales, system = best.network, self.state.scales, self._system.for_checking()
            proposals = [sampler.proposal for sampler in self._samplers]
            proposals = for_the_estimate(system, proposals, network, self._budget.ranks, random)
            initial = self._at_guess(system, proposals, network, random)
            validations = [validation.fully_blended() for validation in self._validator.under(initial, network)]
            anchors = self._anchors(validations, network)
            estimate, self.correction = estimate_of(
                network, validations, anchors, scales, self._sizes, self._budget, random
            )
            best.estimate = checked(estimate, system, network, validations, scales, self._budget.ranks, random)
            self.state.work_at_estimate, self.state.last_error = self._budget.spent, best.estimate.error
            if 0 < best.estimate.error < math.inf and 0 < best.residual_norms.indicator < math.inf:
                # The ratio drifts as the error falls, so from far above the tolerance the next estimate comes early.
                ratio = max(self._sizes.settings.tol / best.estimate.error, _TUNING.least_error_ratio)
                haste = min(1, ratio**_TUNING.haste)
                self.state.error_per_indicator = haste * best.estimate.error / best.residual_norms.indicator
        return best.estimate

    def misses(self) -> dict[str, Miss]:
        return worst_misses(self._system, self._initial, self.best.network, self.state.scales, self._context.random)

    def _anchors(self, validations: Sequence[Validation], network: Network) -> Anchors:
        return anchors_of(self._system, validations, self.state.candidate.rates, network, self._context.random)

    def _at_guess(
        self, system: System, proposals: Sequence[Proposal], network: Network, random: Random
    ) -> list[Validation]:
        scales = self.state.scales
        initial = self._validator.at_guess(system, proposals, network, scales, random)
        return self._validator.seeing_the_data(initial, scales)

    def _draw_validation(self, system: System) -> None:
        self.state.validation_seed = self._context.random.fresh_seed()
        with self._budget.validating():
            self._validate_on_seed(system)

    def _validate_on_seed(self, system: System) -> None:
        """The validation points are also the candidates for the next selection, unless the samplers have their own."""
        network, validator = self.state.network, self._validator
        random = Random(self.state.validation_seed, network.scale.device, network.scale.dtype)
        self._initial = self._at_guess(system, [sampler.proposal for sampler in self._samplers], network, random)
        self._validations = validator.under(self._initial, network)
        self.residual_norms = norms_of(system, self._initial, self._validations, network)
        if own := [proposal for sampler in self._samplers if (proposal := sampler.own_proposal)]:
            initial = validator.at_guess(system, own, network, self.state.scales, random)
            self._validations = validator.under(initial, network)

    def _keep_the_better(self) -> None:
        state, residual = self.state, self.residual_norms.residual
        best = state.best if self._context.preset.early_stopping else None
        if best and residual > best.residual_norms.residual / _TUNING.close_call:
            # Fresh points give a noisy figure, so a close call is made on the same points.
            validations = self._validator.under(self._initial, best.network)
            best.residual_norms = norms_of(self._system, self._initial, validations, best.network)
        if not best or residual <= best.residual_norms.residual:
            state.best = Validated(state.network, self.samples, self.residual_norms)
        state.progress.note(self.best.residual_norms.residual, self._budget.spent)

    def _adapt_quadrature(self) -> None:
        state, scale = self.state, self.state.network.scale
        for validation in (validation for validation in self._validations if validation.term.rules):
            random = Random(self._context.random.fresh_seed(), scale.device, scale.dtype)
            if flow := flow_for_a_better_rule(self._system, validation, state.network, random):
                self._budget.spent += 1000 * flow_cost(flow, QUICK_BATCH, replayed=True)  # five rounds of annealing
                state.rule_flows[validation.term.label] = flow.holding(self._budget.ranks.leading(flow.blocks.vector))
                self._system = with_following_rules(self._system, state.rule_flows)
                self._draw_validation(self._system)

    def _adapt_densities(self) -> None:
        """Refits the flows, as often as their share of the work allows, and corrects the scales."""
        state, before, self.cross_entropy = self.state, self._budget.spent, math.nan
        if not state.optimizer.steps:
            return
        affordable = state.flow_work <= _TUNING.flow_share * (before - state.work_before)
        affordable &= self._budget.has_time_for_flows()
        for sampler, validation in zip(self._samplers, self._validations, strict=True):
            cross_entropy = sampler.adapt(validation, state.network, affordable)
            if cross_entropy is not None and validation.term.interior:
                self.cross_entropy = cross_entropy
        state.flow_work += self._budget.spent - before
        if self._context.preset.scales_fields:
            self._rescale()

    def _rescale(self) -> None:
        state, start, residual = self.state, self._context.start, self.residual_norms.residual
        scales = balanced(state.scales, self._validations, state.progress.slow)
        scales, state.network = remeasured(start, scales, state.network, self._validations, residual)
        if scales is not state.scales:
            state.scales = scales
            initial = [validation.rescaled(scales) for validation in self._validations]
            self._validations = self._validator.under(initial, state.network)

    def grow(self) -> None:
        """Widens the network, if that can be afforded."""
        network = self.state.network
        anchors = self._anchors(self._validations, network)
        wider = widened(network, round(network.width * _TUNING.growth), anchors, self._context.random)
        if self._affords(wider):
            self.state.network = wider
            self.state.progress.note_growth()

    def _affords(self, wider: Network) -> bool:
        cost = _TUNING.least_steps_after_growth * self._sizes.step_cost(wider)
        return self._budget.left > cost and self._sizes.fits(wider)

    def _note_fit(self, sets: Sequence[TrainingSet]) -> None:
        def squares(whole: TrainingSet) -> Tensor:
            residual = residual_at(whole.term, whole.points, whole.weights, self.state.network, self._budget.ranks)
            return len(whole) * residual.double().square().sum(-1)

        inside = [whole for whole in sets if whole.term.interior]
        self.samples = inside[-1].points.sites[:, 0]
        self.variance = float(sum(squares(whole).var(correction=0) for whole in inside))
        tol, tried = self._sizes.settings.tol, len(self.state.progress.residuals) > 1
        if not self._context.preset.early_stopping and tried and self.variance < tol:
            self.state.fits_its_points = float(sum(squares(whole).mean() for whole in sets)) < tol
