"""A collocation in space alone, whose rows are evaluated at any times, for the stages of a step.

Its basis stands for fields that go as exp(σt), with σ two over the width of its mesh in time. So its Jacobian is that
of an implicit Euler step of length 1/σ.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Self

import torch
from torch import Tensor

from pdedsl.engine.ansatz.legendre import Orders, partials_of
from pdedsl.engine.patches.rows.collocation import Collocation
from pdedsl.engine.patches.rows.groups import Group, Side

Data = list[list[Tensor]]  # for each side of each group: (block, stage, point, any)


class Section(Collocation):
    """`states` are coefficients of the fields and of their rates in time: (order, cell, stage, field, polynomial)."""

    @property
    def shift(self) -> float:
        """σ"""
        return 2 * self.system.arrow / float(self._extent[self.system.space])

    def data_at(self, times: Sequence[float]) -> Data:
        def of_group(group: Group) -> list[Tensor]:
            is_empty = not group.sides[0].data.shape[1]
            by_time = [
                [s.data for s in group.sides] if is_empty else self._data(self._at(group, t), group.sides[0].cells)
                for t in times
            ]
            by_side = list(zip(*by_time, strict=True))[: len(group.sides)]
            return [torch.stack([each.unflatten(0, group.shares.shape) for each in own], 1) for own in by_side]

        return list(map(of_group, self.groups))

    def residuals(self, states: Tensor, data: Data) -> list[Tensor]:
        """Of each group, (block, point, component, stage)."""
        found = []
        for group, own in zip(self.groups, data, strict=True):
            first, *others = (
                group.expression.evaluate(self._jet(group, side, states), datum.flatten(0, 2))
                for side, datum in zip(group.sides, own, strict=True)
            )
            found.append((first - others[0] if others else first).unflatten(0, own[0].shape[:3]).permute(0, 2, 3, 1))
        return found

    def at_stage(self, stage: int, time: float, states: Tensor, data: Data) -> Self:
        """The steady problem that the stage solves, if the others are as they are."""
        rest = states[:, :, stage, None].clone()
        rest -= rest[:1] * rest.new_tensor([self.shift**order for order in range(len(rest))]).view(-1, 1, 1, 1, 1)
        section, section.groups = copy(self), []
        for group, own in zip(self.groups, data, strict=True):
            sides = [
                replace(side, data=datum[:, stage].flatten(0, 1), known=self._jet(group, side, rest))
                for side, datum in zip(group.sides, own, strict=True)
            ]
            section.groups.append(replace(self._at(group, time), sides=sides))
        return section

    def _at(self, group: Group, time: float) -> Group:
        points = group.points.clone()
        points[..., self.system.space] = time
        return replace(group, points=points)

    def _jet(self, group: Group, side: Side, states: Tensor) -> Tensor:
        """(channel, block and stage and point, field)"""
        partials, mixing = partials_of(group.expression.channels, len(self.basis.degrees))
        orders = [partial[self.system.space] for partial in partials]
        own = states[: max(orders) + 1].index_select(1, side.cells).flatten(2, 3)
        jet = states.new_zeros(len(mixing), states.shape[3], len(side.cells), states.shape[2], group.shares.shape[1])
        for index, order in enumerate(orders):
            values = (own[order] @ side.tables[:, :, index].mT.squeeze(0)).unflatten(1, states.shape[2:4])
            for channel, weights in zip(jet, mixing, strict=True):
                if weight := weights[index] / self.shift**order:
                    channel.addcmul_(values.permute(2, 0, 1, 3), side.rates[:, index, None, None], value=weight)
        return jet.flatten(2).mT

    def _tables(self, local: Tensor, partials: Sequence[Orders]) -> Tensor:
        time = self.system.space
        tables = super()._tables(local, [(*each[:time], 0, *each[time + 1 :]) for each in partials])
        return tables.mul_(local.new_tensor([self.system.arrow ** each[time] for each in partials])[:, None])
