"""Marches through time in windows, each a space-time collocation that starts where the last one ended.

A window's length and mesh adapt to a local tolerance. Its error is carried through the later windows by the linearised
equations, so the estimate grows as fast as the problem lets errors grow.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import torch
from torch import Tensor

from pdedsl.engine.ansatz.patches import Patches, joined
from pdedsl.engine.estimate.records import Amplification
from pdedsl.engine.patches.cells.mesh import FINEST
from pdedsl.engine.patches.cells.tree import Tree
from pdedsl.engine.patches.marching.growth import growth_rate
from pdedsl.engine.patches.marching.slabs import Slabs
from pdedsl.engine.patches.marching.stages import Stages, takes_stages
from pdedsl.engine.patches.marching.windows import Task, Window
from pdedsl.engine.patches.refinement import first_tree
from pdedsl.engine.patches.rows.collocation import Collocation
from pdedsl.engine.patches.setting import Setting
from pdedsl.engine.patches.solving import variations_of
from pdedsl.engine.patches.stability import stability_of


@dataclass(frozen=True)
class _Tuning:
    least_staged_inputs: int = 3
    block_cost: float = 100.0  # times the cube of a cell's weights, with room for the mesh to grow
    first_share: float = 0.02  # of the span, for the first try at a window
    newton: float = 0.01  # Newton's tolerance, against the window's
    samples: int = 200  # points that are kept of a window, to be shown
    slack: float = 3.0  # on the tolerance, before a window is tried again
    most_tries: int = 40  # at one window
    most_forced: int = 12  # windows in a row that are far off and can be no shorter
    hopeless: float = 1e-3  # the error of such a window
    trusted: float = 0.05  # a relative error
    lost: float = 3.0  # one at which there is no use in going on
    least_size: float = 1e-8  # of a field, against what the others suggest for it
    least_departure: float = 1e-3  # of its level
    faded: float = 1e-60  # of its peak, under which a field is no longer kept to its own relative accuracy
    foldings: float = 5.0  # and this many times more after each window that has had them all, and saw no growth
    starting: float = 1e-3  # of the span, after its start or a break


_TUNING = _Tuning()


@dataclass
class March:
    """The state of one pass through time, between two windows."""

    tolerance: float
    time: float
    length: float  # of the next window
    most_cost: float  # of a window, past which its mesh is not refined
    expected: Tensor  # each field's size, from the data or an earlier pass
    peaks: Tensor  # the same, so far
    norms: Tensor  # in the last window
    worst: Tensor  # each field's largest mean error in any window
    squares: Tensor  # (2, field): the integrals over time of the mean squares of the fields and of their errors
    is_staged: bool  # or else its windows are slabs
    parts: list[Patches] = field(default_factory=list)  # in the order of the march
    last: Patches | None = None
    carried: Patches | None = None
    samples: list[Tensor] = field(default_factory=list)  # of the collocation points
    stability: Amplification | None = None  # of a window, if that is singular
    trusted_until: float | None = None
    is_lost: bool = False  # the error has outgrown the fields
    # The rate at which changes may grow, and how many e-foldings of that a window may span.
    rate: float = 0.0
    foldings: float = 0.0
    last_errors: Tensor | None = None
    forced: int = 0
    windows: int = 0
    steps: int = 0
    work: float = 0.0

    @staticmethod
    def first(setting: Setting, tolerance: float, most_cost: float, earlier: Tensor | None = None) -> "March":
        system, sizes = setting.system, setting.scales.size
        start, end = system.low[system.space], system.high[system.space]
        length, expected = (
            _TUNING.first_share * (end - start),
            sizes if earlier is None else sizes.minimum(earlier.where(earlier > 0, sizes)),
        )
        is_staged = len(system.low) >= _TUNING.least_staged_inputs and takes_stages(setting)
        time, zeros = start if system.arrow > 0 else end, 0 * sizes
        return March(tolerance, time, length, most_cost, expected, zeros, zeros, zeros, zeros.repeat(2, 1), is_staged)

    @property
    def is_stuck(self) -> bool:
        return self.forced > _TUNING.most_forced or bool(self.stability)


def _stepper_for(setting: Setting, march: March, boxes: int) -> Slabs | Stages:
    """The degrees rise with the digits that are asked for, as far as the fewest boxes can afford."""
    kind, digits = Stages if march.is_staged else Slabs, -math.log10(march.tolerance)
    # A narrow feature takes several boxes for each halving of their size.
    located = [each for own in setting.narrow.subdivisions for each in own]
    boxes += max((round(-4 * float((each.high - each.low).amax(1).min().log2())) for each in located), default=0)
    while True:
        stepper, digits = kind(setting, digits), digits - 1
        width = len(stepper.basis) * setting.system.unknowns
        if digits < -3 or _TUNING.block_cost * boxes * width**3 < march.most_cost:
            return stepper


class Marcher:
    def __init__(self, setting: Setting, march: March) -> None:
        system, time = setting.system, setting.system.space
        self._setting, self.march, self._time = setting, march, time
        first = first_tree(setting.rays, [axis for axis in range(len(system.low)) if axis != time])
        self._stepper, self._span = (
            _stepper_for(setting, march, len(first.leaves)),
            system.high[time] - system.low[time],
        )
        self._stops = [system.low[time], *setting.structure.breaks[time], system.high[time]][:: system.arrow]
        self._shortest = FINEST * setting.rays.gap[time]
        self._tree = Tree.of_patches(march.last, system.low, system.high) if march.last else first
        self._last_error = 0.0

    @property
    def done(self) -> float:
        """The share of the span."""
        return abs(self.march.time - self._stops[0]) / self._span if self.march.time != self._stops[-1] else 1.0

    def windows(self, most_bytes: float) -> Iterator[Window]:
        """Until the end, or until it is stuck, too large or must stop. Windows that are tried again come too."""
        march, budget, tries = self.march, self._setting.budget, 0
        while self.done < 1 and not (march.is_stuck or march.is_lost) and not budget.reason_to_stop():
            before, end = budget.spent, self._next_end()
            collocation, layout = self._stepper.laid_out(self._tree, march.time, end, march.last)
            if 8 * layout.pattern.entries > most_bytes:
                return
            self._tree, window = collocation.mesh.tree, self._stepper.window(self._task(collocation, end))
            self._last_error = window.error
            if self._goes_on_from(window, end, tries):
                self._accept(window, end)
                tries = 0
            else:
                tries += 1
            march.steps, march.work = march.steps + window.solved.steps, march.work + budget.spent - before
            yield window

    def _goes_on_from(self, window: Window, end: float, tries: int) -> bool:
        """Or else tries again. Either way it sets the next length and tree."""
        march, length, stretch = self.march, abs(end - self.march.time), window.stretch()
        rate = growth_rate(window.solved.at)
        if not 0 < rate < 2 * march.rate:
            march.rate, march.foldings = rate, _TUNING.foldings
        stretch = min(stretch, room := march.foldings / (rate * length) if rate > 0 else math.inf)
        is_good = window.error <= _TUNING.slack * march.tolerance and room > 0.7
        is_steady = self._stepper.prefers_the_same(stretch)
        tree = window.next_tree(is_good, is_steady or march.is_staged, march.most_cost)
        shorter = max(self._shortest, length * stretch)
        is_same, self._tree = tree is self._tree, tree
        # After a poor try Newton's method was asked for little, and that may be all that is wrong now.
        was_lax = march.tolerance < window.solved.unsettled <= window.task.newton_tolerance
        if not is_good and (was_lax or not is_same or shorter < 0.8 * length) and tries < _TUNING.most_tries:
            march.length = min(length, shorter)
            return False
        is_forced = window.error > max(_TUNING.hopeless, march.tolerance) and length < 3 * self._shortest
        march.forced = march.forced + 1 if is_forced else 0
        march.length = march.length if is_steady and is_same else max(shorter, march.length * (stretch >= 1))
        return True

    def solution(self) -> Patches:
        """Over the whole span. Beyond the time that was reached, the fields stay as they were."""
        march, arrow = self.march, self._setting.system.arrow
        march.parts = [joined(march.parts[::arrow], self._time)] if march.parts else []
        march.samples, rest = [torch.cat(march.samples)] if march.samples else [], []
        if self.done < 1:
            rest = [self._stepper.held(self._tree, march.time, self._stops[-1], march.last)]
        return joined([*march.parts, *rest][::arrow], self._time)

    def _next_end(self) -> float:
        march, arrow = self.march, self._setting.system.arrow
        stop = next(stop for stop in self._stops if arrow * (stop - march.time) > 0)
        left = abs(stop - march.time)
        return stop if left < 1.1 * march.length + self._shortest else march.time + arrow * min(march.length, left / 2)

    @property
    def _last_stop(self) -> float:
        return [stop for stop in self._stops if self._setting.system.arrow * (self.march.time - stop) >= 0][-1]

    @property
    def _is_starting(self) -> bool:
        """Just after the start or a break, where the fields need not agree with their boundary."""
        return self._time > 0 and abs(self.march.time - self._last_stop) < _TUNING.starting * self._span

    def _least_sizes(self, norms: Tensor, end: float) -> Tensor:
        """A layer that grows from nothing is alike at all scales, and can have no relative accuracy.

        So a field in space is held against the size that it is heading for, which fades as the field itself does.
        """
        march, least = self.march, _TUNING.least_size * self.march.expected
        if not self._time:
            return least.where(march.peaks < least, _TUNING.faded * march.peaks)
        fading = 1 if self._is_starting else (march.norms / march.peaks).nan_to_num(1).clamp(_TUNING.faded, 1)
        heading = norms * self._span / abs(end - self._last_stop)
        return (march.expected / 3 * fading).minimum(heading).maximum(least * fading)

    def _magnitudes(self, collocation: Collocation, coefficients: Tensor) -> Tensor:
        """Of a field in space that stays near its level, such as 293 K, the departure from that is what matters."""
        norms = collocation.norms(coefficients)
        if not self._time:
            return norms
        return variations_of(collocation, coefficients, self._setting.scales.offset).clamp(
            _TUNING.least_departure * norms, norms
        )

    def _task(self, collocation: Collocation, end: float) -> Task:
        march, guessed = self.march, self._setting.scales.size

        def measured(coefficients: Tensor) -> Tensor:
            norms = self._magnitudes(collocation, coefficients)
            in_proportion = _TUNING.least_size * guessed * (norms / guessed).max()
            return norms.maximum(self._least_sizes(norms, end)).maximum(in_proportion)

        def least(coefficients: Tensor) -> Tensor:
            return self._least_sizes(self._magnitudes(collocation, coefficients), end)

        sizes = march.last.scale.maximum(self._least_sizes(guessed, end)) if march.last else guessed
        newton = max(1e-14, _TUNING.newton * max(march.tolerance, _TUNING.newton * min(1, self._last_error)))
        share = abs(end - march.time) / self._span
        return Task(
            march.time, end, share, self._is_starting, march.last, sizes, measured, least, march.tolerance, newton
        )

    def _accept(self, window: Window, end: float) -> None:
        march, patches, collocation = self.march, window.patches, window.solved.at.collocation
        march.carried, march.last = window.carried(march.carried), patches
        march.parts.append(patches)
        # What the lower solution cannot show is not carried, but stays in the sum.
        found = window.found
        hidden = (found.unseen.sum() + (found.defects * collocation.volumes.sqrt()).norm()) * window.solved.at.sizes
        hidden += window.solved.unsettled * patches.scale + (collocation.volumes @ window.in_time).sqrt()
        errors = torch.hypot(collocation.norms(march.carried.coefficients), hidden).nan_to_num(math.inf)
        is_limited = march.rate * abs(end - march.time) > march.foldings / 2
        if is_limited and march.last_errors is not None and (errors <= 2 * march.last_errors).all():
            march.foldings *= _TUNING.foldings
        march.last_errors = errors
        march.squares += window.task.share * torch.stack([collocation.norms(patches.coefficients), errors]).square()
        if not self._is_starting:
            means = collocation.volumes @ collocation.mean_squares(march.carried.coefficients).sqrt()
            march.worst = march.worst.maximum(means)
        march.norms = self._magnitudes(collocation, patches.coefficients)
        march.peaks = march.peaks.maximum(march.norms)
        sizes = march.peaks.maximum(patches.scale).maximum(collocation.norms(patches.coefficients))
        if march.trusted_until is None and (errors > _TUNING.trusted * sizes).any():
            march.trusted_until = march.time
        march.is_lost = bool((errors > _TUNING.lost * sizes).any())
        # A field that no condition holds is free in every window, so a few windows tell.
        if march.windows.bit_count() < 2 and window.error < march.tolerance:
            stability = stability_of(window.solved.at, window.solved.at.residual(window.solved.patches.coefficients))
            march.stability = stability if stability.is_singular else None
        points = collocation.samples()
        march.samples.append(points[:: (1 + len(points) // _TUNING.samples) | 1].clone())
        march.time, march.windows = end, march.windows + 1
