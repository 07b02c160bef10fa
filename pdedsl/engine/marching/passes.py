"""Passes through the span. The first finds the windows, and each later one trains their networks further.

A window is a `Loop` of a few stages, which starts from the last window's end and from its network. Its length follows
the error that those stages reach.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass, replace

from torch import Tensor

from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.estimate.records import Snapshot
from pdedsl.engine.loop import Loop
from pdedsl.engine.loss.residuals import evaluate
from pdedsl.engine.marching.carrying import carried_through, worst_ratio
from pdedsl.engine.marching.evolution import Evolution
from pdedsl.engine.marching.state import March, Pass, Solved
from pdedsl.engine.runtime.budget import USED_UP, Budget
from pdedsl.engine.strategy.context import Context
from pdedsl.engine.terms import System


@dataclass(frozen=True)
class _Tuning:
    stages: int = 3  # of a window in the first pass; each later pass has one more
    aim: float = 1e-4  # for a window's own relative error in the first pass, and a tenth as much in each later one
    worst: float = 3e-3  # over which a window is tried again, shorter
    least_windows: int = 4
    own_lengths: float = 3  # of the operator, in half of the first window
    order: float = 3  # the power of its length that a window's error is taken to follow
    most_growth: float = 2  # of the length, from one window to the next
    stretch: float = 1.3  # to reach a break or the end
    shrinking: float = 3  # after a failure
    most_failures: int = 4  # in a row
    miss: float = 2  # times the aim
    most_misses: int = 3  # in a row, over which shortening must have gained
    wider_work: float = 2.3  # the factor on a window's work then
    spare: float = 0.7  # the share of the work left that the windows to come may be expected to need
    later_work: float = 3  # that a pass is expected to need, against the last
    least_gain: float = 2  # of that, and of a pass for another to be made
    samples: int = 500  # that are kept of each window
    jump_share: float = 0.1  # of the jump at those, that the next window's error is at least


_TUNING = _Tuning()


@dataclass(frozen=True)
class Passes:
    """`windows` gives a snapshot after each, and ends with the reason for stopping."""

    whole: Context
    evolution: Evolution
    budget: Budget
    march: March

    def windows(self) -> Generator[Snapshot, None, str]:
        march, budget = self.march, self.budget
        while not (reason := self._reason_to_stop()):
            current = march.current = march.current or self._new_pass()
            work, seconds = budget.spent, budget.seconds
            now = self._next_window(current)
            work, seconds = budget.spent - work, budget.seconds - seconds
            current.work, march.spent = current.work + work, budget.spent
            march.stages, march.steps = march.stages + 1, march.steps + now.stage.steps
            left = current.work * (1 / current.done - 1) * seconds / work if current.done and work else math.nan
            if current.done == 1 or current.is_lost or current.failures > _TUNING.most_failures:
                self._end(current)
            answer = march.answer
            estimate = answer.error if answer else math.inf
            stage = replace(now.stage, estimate=estimate, time=current.times[-1], seconds_left=left)
            yield Snapshot(stage, answer.ansatz(self.whole.start.system.space) if answer else now.ansatz, now.samples)
        return reason

    def _reason_to_stop(self) -> str | None:
        march, best, budget = self.march, self.march.best, self.budget
        if march.stored:
            return None
        if best and best.error <= self.whole.sizes.settings.tol:
            return "the tolerance was met"
        if reason := march.reason or budget.reason_to_stop():
            return reason
        return USED_UP if best and not march.current and budget.left < _TUNING.later_work * best.work else None

    def _new_pass(self) -> Pass:
        system = self.whole.start.system
        begins, ends = (system.low[system.space], system.high[system.space])[:: system.arrow]
        count = max(_TUNING.least_windows, self.whole.start.stiffness.rates[system.space] / _TUNING.own_lengths)
        return Pass([begins], ends, abs(ends - begins) / count)

    def _end(self, ended: Pass) -> None:
        march, best = self.march, self.march.best
        if best and not (ended.error < best.error / _TUNING.least_gain or ended.reach > best.reach):
            march.reason = "it stopped gaining"
        elif ended.failures:
            march.reason = "no window could be solved"
        march.best, march.current, march.stored, march.passes = march.answer, None, None, march.passes + 1

    def _next_window(self, current: Pass) -> Snapshot:
        """Trains it, takes it if it is good enough, and sets the length of the next."""
        march, budget, begins = self.march, self.budget, current.times[-1]
        (ends, own), before = self._planned(current), current.networks[-1] if current.networks else None
        spent, length = budget.spent, abs(ends - begins)
        loop = self._trained(self.evolution.window(begins, ends, before), own, before, current)
        now = loop.latest()
        if budget.cut_short and not march.stored:
            return now
        window = self._judged(loop, now.samples, current)
        if not window or window.error > _TUNING.worst:
            current.length, current.remedy = length / _TUNING.shrinking, "widening" if current.failures else None
            current.failures += 1
            return now
        longest = length if current.failures else _TUNING.most_growth * max(length, current.length)
        current.take(ends, window)
        # Shorter windows and wider networks gain nothing if the end is then out of reach.
        affordable = abs(current.goal - ends) * (budget.spent - spent) / max(_TUNING.spare * budget.left, 1)
        affordable *= bool(before) and current.remedy != "multi-start"  # whose work is not that of the next
        current.length = min(max(self._wanted_length(current, length, window.error, affordable), affordable), longest)
        return now

    def _wanted_length(self, current: Pass, length: float, error: float, affordable: float) -> float:
        """After a window of that length and error. Where shorter ones have not helped, it sets another remedy."""
        excess = max(error, 1e-300) / (_TUNING.aim / 10**self.march.passes)
        current.misses, current.remedy = [*current.misses, (length, error)] * (excess > _TUNING.miss), None
        if len(current.misses) == _TUNING.most_misses:
            (first_length, first_error), current.misses = current.misses[0], []
            if error > first_error / _TUNING.least_gain:
                if not current.has_restarted:  # the first window may have been too simple to tell which network suits
                    current.remedy, current.has_restarted = "multi-start", True
                elif _TUNING.wider_work * affordable < first_length:
                    current.remedy = "widening"
                return first_length
        return length / excess ** (1 / _TUNING.order)

    def _trained(self, system: System, own: Network | None, before: Network | None, current: Pass) -> Loop:
        """The march decides when a window is done, and when to widen, since every later window pays for that."""
        march, sizes, start = self.march, self.whole.sizes, own or (None if current.remedy == "multi-start" else before)
        settings = replace(sizes.settings, tol=0, stages=None, seed=sizes.settings.seed + march.stages)
        settings = replace(settings, width=start.width) if start else settings
        loop = Loop(system, settings, self.whole.random.device, start=start, is_moved=not own, budget=self.budget)
        if sizes.grows and (march.passes if own else before and current.remedy == "widening"):
            loop.widen()
        stages = (_TUNING.stages + march.passes) * (2 if before and current.failures else 1)
        for count, _ in enumerate(loop.stages(), 1):
            if count >= stages and loop.is_decided:
                break
        return loop

    def _planned(self, current: Pass) -> tuple[float, Network | None]:
        """Where the next window ends, and the network that an earlier pass left for just that window."""
        march, system, begins = self.march, self.whole.start.system, current.times[-1]
        earlier, arrow = march.best.ansatz(system.space) if march.best else march.stored, system.arrow
        times = earlier.times[::arrow] if earlier else []
        if earlier and begins in times[:-1] and not current.failures:
            return times[times.index(begins) + 1], earlier.networks[::arrow][times.index(begins)]
        stops = (time for time in (*self.evolution.breaks, *times, current.goal) if arrow * (time - begins) > 0)
        stop = min(stops, key=lambda time: arrow * time)
        return stop if abs(stop - begins) < _TUNING.stretch * current.length else begins + arrow * current.length, None

    def _judged(self, loop: Loop, samples: Tensor, current: Pass) -> Solved | None:
        """None if it is wrong."""
        (network, evidence, correction), ranks = loop.best(), self.budget.ranks
        # Near an equilibrium, all that is left to fit is the last window's error.
        motion, norms = float((network.scale / network.offset.abs()).max().clamp(max=1)), evidence.residual_norms
        norms = replace(norms, worse_residual=motion * norms.worse_residual)
        if not correction or replace(evidence, residual_norms=norms).is_wrong:
            return None
        error = max(
            evidence.error, _TUNING.jump_share * ranks.led(lambda: self._jump(current, network, correction.norms))
        )
        carried = carried_through(evidence.system, self.evolution.state, correction, error, current.carried, ranks)
        kept = samples[:: 1 + len(samples) // _TUNING.samples].clone()
        return Solved(network, kept, norms, max(error, carried.own_at_the_end), carried)

    def _jump(self, current: Pass, network: Network, norms: Tensor) -> float:
        """At the start, where the last window was trained. That may be on a peak which this one has not found."""
        if not (current.samples and len(current.samples[-1])):
            return 0
        system, points = self.whole.start.system, current.samples[-1].clone()
        points[:, system.space] = current.times[-1]
        old, new = (evaluate(system.values, each, points) for each in (current.networks[-1], network))
        return worst_ratio((new - old).square().mean(0).sqrt(), old.square().mean(0).sqrt().maximum(norms.amax(0)))
