"""One Radau step on a section: its stages, the polynomial in time through them, and the iteration that finds them.

All stages are corrected at once with the one factor of σM + K, where the true Jacobian is D ⊗ M + I ⊗ K. Mixed by
2σ(D + σ)⁻¹, the corrections leave (D - σ)/(D + σ) times (σM - K)/(σM + K) of the error. Both are Cayley transforms, so
that contracts whatever the stiffness, and for waves too if their rates are iterated as fields of their own.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from pdedsl.engine.ansatz.patches import Patches
from pdedsl.engine.optimisers.anderson import Anderson, FixedPoint
from pdedsl.engine.patches.marching.radau import Radau
from pdedsl.engine.patches.marching.starts import InitialValues
from pdedsl.engine.patches.rows.linearisation import Linearisation
from pdedsl.engine.patches.rows.sections import Data, Section
from pdedsl.engine.patches.rows.transfer import projected
from pdedsl.engine.runtime.threads import all_threads

_THREADED_ENTRIES = 2e6
_CONSISTENCY = 1e-3  # the share of a start's residual that may be left


@dataclass(frozen=True)
class Step:
    """`stages` are (order in time, cell, stage, field, polynomial), and a `start` is like one of them."""

    section: Section
    rule: Radau
    initial: InitialValues
    start: float
    end: float

    @cached_property
    def times(self) -> list[float]:
        """The last is just short of the end, where a formula may switch."""
        return [*(self.start + self.rule.nodes[:-1] * (self.end - self.start)).tolist(), self.end - self._gap]

    @cached_property
    def has_rate(self) -> Tensor:
        """Of each field."""
        return self.section.blank.scale.new_tensor(self.initial.orders) > 0

    @cached_property
    def data(self) -> Data:
        return self.section.data_at(self.times)

    def constant(self, start: Tensor) -> Tensor:
        return start[:, :, None].expand(-1, -1, len(self.times), -1, -1)

    def states(self, stages: Tensor, start: Tensor) -> Tensor:
        """With one more order. Any lag of the rates behind the fields is as good as corrected."""
        rates = self._rates(stages, start)
        if len(rates) > 1:
            rates[1] += self.section.shift * (rates[0] - stages[1])
        return torch.cat([stages[:1], rates])

    def frozen(self, stage: int, stages: Tensor, start: Tensor) -> Section:
        return self.section.at_stage(stage, self.times[stage], self.states(stages, start), self.data)

    def rows(self, at: Linearisation, stages: Tensor, start: Tensor, section: Section | None = None) -> Tensor:
        return at.weighted((section or self.section).residuals(self.states(stages, start), self.data))

    def consistent(self, at: Linearisation, ends: Tensor) -> Tensor:
        """A start from the fields and rates on another mesh, less the stiff part of what this one's rows object to.

        That part would die in the first stage, as an impulse that no window could be short enough for.
        """
        data = self.section.data_at([self.start - self._gap])
        change = at.step(at.weighted(self.section.residuals(ends[:, :, None], data)), _CONSISTENCY)[:, 0]
        return ends[:1] + change.nan_to_num(0, 0, 0) * self.has_rate[:, None]

    def settled(
        self,
        at: Linearisation,
        rows: Callable[[Tensor], Tensor],
        stages: Tensor,
        start: Tensor,
        sizes: Callable[[Tensor], Tensor],
        tolerance: float,
        is_lower: bool = False,
    ) -> FixedPoint:
        """The stages at which the factor finds nothing more to remove from the rows. `sizes` gives (order, field)."""
        shift, identity = self.section.shift, np.eye(len(self.times))
        cayley = 2 * np.linalg.inv(self.rule.rates / (shift * (self.end - self.start)) + identity)
        mixing = stages.new_tensor(np.where(self.initial.orders[:, None, None] > 0, cayley, identity))

        def step(stages: Tensor) -> Tensor:
            steps = [at.step(rows(stages), is_lower=is_lower)]
            if len(stages) > 1:
                steps.append(shift * steps[0] + self._rates(stages[:1], start[:1])[0] - stages[1])
            return (mixing @ torch.stack(steps).transpose(2, 3)).transpose(2, 3).contiguous()

        def dual(step: Tensor) -> Tensor:
            return torch.stack([self.section.mass_times(each.flatten(1, 2)) for each in step]).view_as(step)

        def weights(stages: Tensor) -> Tensor:
            return sizes(stages)[:, None, None, :, None] ** -2 / len(self.times)

        with all_threads(at.layout.pattern.entries > _THREADED_ENTRIES):
            return Anderson(tolerance).fixed_point(step, stages, dual, weights)

    def norms(self, stages: Tensor) -> Tensor:
        """(order, field)"""
        return (
            torch.stack([self.section.norms(each.transpose(1, 2).flatten(2)) for each in stages])
            / len(self.times) ** 0.5
        )

    def with_rates(self, sizes: Tensor, stages: Tensor) -> Tensor:
        """(order, field). An error in a rate adds up for as long as the field takes to turn."""
        if len(stages) == 1:
            return sizes[None]
        system = self.section.system
        slowest = 1 / (system.high[system.space] - system.low[system.space])
        return torch.stack([sizes, self.norms(stages[1:])[0].maximum(slowest * sizes)])

    def series(self, stages: Tensor, start: Tensor) -> Tensor:
        """With degrees in time for stages. A field with no rate has no start to pass through."""
        backwards = _along_stages(stages.new_tensor(self.rule.backwards[None]), stages)
        first = start[:, :, None].where(self.has_rate[:, None], backwards)
        return _along_stages(stages.new_tensor(self.rule.series), torch.cat([first, stages], 2))

    def coefficients(self, stages: Tensor, start: Tensor) -> Tensor:
        """As patches hold them."""
        signs = stages.new_tensor(float(self.section.system.arrow) ** np.arange(len(self.times) + 1))
        return (self.series(stages[:1], start[:1])[0] * signs[:, None, None]).transpose(1, 2).flatten(2)

    def patches(self, stages: Tensor, start: Tensor, offset: Tensor, scale: Tensor) -> Patches:
        section, time = self.section, self.section.system.space
        blank = section.mesh.spanning(time, *sorted([self.start, self.end])).patches(section.basis, offset, scale)
        return replace(blank, coefficients=self.coefficients(stages, start), series_axis=time)

    def start_after(self, last: Patches) -> Tensor:
        return self.ends_of(last, self.initial.count)

    def ends_of(self, last: Patches, orders: int) -> Tensor:
        """The fields, and with two orders their rates, at the end of a window in stages on any mesh."""
        section, time, width = self.section, self.section.system.space, len(self.section.basis)
        series = last.coefficients.unflatten(2, (-1, width))
        degrees, arrow = np.arange(series.shape[2]), float(section.system.arrow)
        values = np.sqrt(2 * degrees + 1) * arrow**degrees
        slopes = arrow * values * degrees * (degrees + 1) / float(last.high[0, time] - last.low[0, time])
        ends = (series.new_tensor(np.stack([values, slopes])[:orders]) @ series).transpose(1, 2)
        others, own = [axis for axis in range(last.low.shape[1]) if axis != time], section.blank
        pairs = ((last.low[:, others], own.low[:, others]), (last.high[:, others], own.high[:, others]))
        if not all(torch.equal(*pair) for pair in pairs):
            source = last.holding(ends.flatten(1, 2))
            ends = projected(source, section, self.start).unflatten(1, ends.shape[1:3])
        return ends.transpose(0, 1)

    @property
    def _gap(self) -> float:
        return self.section.system.arrow * self.section.mesh.rays.gap[self.section.system.space]

    def _rates(self, stages: Tensor, start: Tensor) -> Tensor:
        return _along_stages(stages.new_tensor(self.rule.rates / (self.end - self.start)), stages - start[:, :, None])


def _along_stages(matrix: Tensor, stages: Tensor) -> Tensor:
    return (matrix @ stages.flatten(-2)).unflatten(-1, stages.shape[-2:])
