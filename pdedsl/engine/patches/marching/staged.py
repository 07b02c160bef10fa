"""A window that was solved in stages, and its errors: in space from the last stage, and in time from the series."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from pdedsl.engine.ansatz.patches import Patches
from pdedsl.engine.patches.indicators import Indicators, indicators_of, tails_of
from pdedsl.engine.patches.marching.steps import Step
from pdedsl.engine.patches.marching.windows import Window
from pdedsl.engine.patches.rows.transfer import tail_of
from pdedsl.engine.terms import System


@dataclass(frozen=True)
class _Tuning:
    safety: float = 3.0  # on the next term of a series
    first: float = 5.0  # on the misfit of the initial values, which is cheap to remove and may last for good
    rough: float = 0.5  # a ratio of one term to the last
    difference: float = 1e-6  # of the fields, for a derivative along an error
    carrying: float = 1e-2  # the relative accuracy of that error
    responding: float = 1e-6


_TUNING = _Tuning()


@dataclass(frozen=True)
class Staged(Window):
    step: Step
    stages: Tensor
    start: Tensor
    misfit: Tensor | None  # of the initial values: coefficients of a function like it
    is_remeshed: bool

    @property
    def order(self) -> float:
        return len(self.step.times)

    @cached_property
    def found(self) -> Indicators:
        at, solved = self.solved.at, self.solved
        between = self.order * (self.in_time.sqrt() / at.sizes).amax(1)
        found = indicators_of(at, solved.patches, solved.fresh, (self.patches, between))
        if self.misfit is None:
            return found
        tails = found.tails.where(found.unseen[:, None] > 0, found.tails + tails_of(at, self.misfit))
        return replace(found, error=found.error + _TUNING.first * self.misfit, tails=tails)

    @cached_property
    def in_time(self) -> Tensor:
        sizes, ratios = self._decay(self._series[0])
        return (sizes * (_TUNING.safety * ratios).clamp(max=1)).square()

    def carried(self, before: Patches | None) -> Patches:
        """It is a share of how far a march without the two highest degrees in space would have gone astray."""
        at, step, share = self.solved.at, self.step, self.found.share
        start = step.start_after(before) if before else torch.zeros_like(self.start)
        if self.misfit is not None:
            start[0] -= self.misfit
        start[0, ..., :3] += self._noise(start[0, ..., :3]) * at.sizes[:, None] / 3
        held = step.constant(start)
        guess = held + torch.stack([at.lowering(each, share * self._rows) for each in held + share * self.stages])
        if not before:
            start -= share * tail_of(self.start.transpose(0, 1), step.section).transpose(0, 1)
        stages = self._linear(start, guess, None, _TUNING.carrying, is_lower=True)
        # The error at the end of a step is of far higher order than that within it.
        length = step.end - step.start
        for order, series in enumerate(self._series):
            late = series[:, -1] * (_TUNING.safety * self._decay(series)[1].square()).clamp(max=1)[..., None]
            stages[0] += late[:, None] * stages.new_tensor(length * (step.rule.nodes - 1))[:, None, None] ** order
            start[0] += late * (-length) ** order
        return self.patches.holding(step.coefficients(stages, start))

    def response(self, varied: System, before: Patches | None) -> Patches:
        step, at, section = self.step, self.solved.at, copy(self.step.section)
        section.groups = section.groups_of(varied)
        start = step.start_after(before) if before else step.initial.change(varied, step.section, step.start)
        shift = step.rows(at, self.stages, self.start, section) - self._rows
        stages = self._linear(start, step.constant(start), shift, _TUNING.responding)
        return self.patches.holding(step.coefficients(stages, start))

    @cached_property
    def _in_time(self) -> float:
        """At a singular start it is alike at all scales, and only a short window makes it count for little.

        A field with no rate hands no error on. On a new mesh it has an impulse, which a shorter window only sharpens.
        """
        lasts = self.step.has_rate & (not (self.task.is_starting and self._is_sharp_in_time))
        return self._measure(self.in_time * (self.step.has_rate | (not self.is_remeshed)), lasts)

    @cached_property
    def _series(self) -> Tensor:
        return self.step.series(self.stages, self.start)

    @cached_property
    def _rows(self) -> Tensor:
        return self.step.rows(self.solved.at, self.stages, self.start)

    def _linear(
        self, start: Tensor, guess: Tensor, shift: Tensor | None, accuracy: float, is_lower: bool = False
    ) -> Tensor:
        """The stages of a small change."""
        at, step, scale = self.solved.at, self.step, self.step.with_rates(self.patches.scale, self.stages)

        def size(stages: Tensor) -> float:
            return float((step.norms(stages) / scale[: len(stages)]).max())

        least = max(size(guess), size(at.step(shift)[None]) if shift is not None else 0, 1e-200)

        def rows(stages: Tensor) -> Tensor:
            factor = _TUNING.difference / max(least, size(stages))
            change = (step.rows(at, self.stages + factor * stages, self.start + factor * start) - self._rows) / factor
            return change if shift is None else change + shift

        def sizes(stages: Tensor) -> Tensor:
            return scale * max(least, size(stages))

        return step.settled(at, rows, guess, start, sizes, accuracy, is_lower).vector

    def _decay(self, series: Tensor) -> tuple[Tensor, Tensor]:
        """By cell and field: the last term's size, and its ratio to the one before. Either parity may be missing."""
        last = series[:, -4:]
        squares = self.step.section.mean_squares(last.flatten(1, 2)).unflatten(1, last.shape[1:3])
        has_rate = self.step.has_rate
        ratios = (squares[:, 2:].sum(1) / squares[:, :2].sum(1)).nan_to_num(0).clamp(max=1) ** 0.25
        ratios = ratios.where(has_rate, (squares[:, 2] / squares[:, 0]).nan_to_num(0).clamp(max=1) ** 0.25)
        return squares[:, 3].maximum(squares[:, 2] * ratios.square().where(has_rate, 1)).sqrt(), ratios

    @property
    def _is_sharp_in_time(self) -> bool:
        ratios = self._decay(self._series[0])[1]
        shares = self.step.section.volumes[:, None] * self.in_time.sqrt() / self.patches.scale
        return bool((shares * ratios).sum() > _TUNING.rough * shares.sum())
