"""A collocation that also has a row for each measurement."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor

from pdedsl.engine.ansatz.legendre import Basis
from pdedsl.engine.patches.cells.mesh import Mesh
from pdedsl.engine.patches.cells.surfaces import blocked
from pdedsl.engine.patches.rows.collocation import Collocation
from pdedsl.engine.patches.rows.groups import Group, Kind
from pdedsl.engine.sampling.validation import Validation
from pdedsl.engine.terms import System

_ROWS_A_BLOCK = 64


class MeasuredCollocation(Collocation):
    """A measurement is a mean over one node. Like any mean, it marks no cell for refinement, as noise must not."""

    def __init__(
        self,
        system: System,
        mesh: Mesh,
        basis: Basis,
        like: Tensor,
        validations: Sequence[Validation],
        trust: Mapping[str, float],
    ) -> None:
        """`validations` have the rows of the tables. With a `trust` of one, a whole table weighs as one condition."""
        super().__init__(system, mesh, basis, like)
        self.groups += self._tables_of(validations, trust)

    def _tables_of(self, validations: Sequence[Validation], trust: Mapping[str, float]) -> Iterator[Group]:
        for term, table in zip(self.system.terms, validations, strict=True):
            if term.measured:
                points = table.draw.points.cpu().numpy()
                cells = self._locate_any(points)
                members, is_member = blocked(cells[None], _ROWS_A_BLOCK)
                shares, outer = 1.0 * is_member, self._tensor(members)
                group = self._group(
                    Kind.MEAN, term.expression, points[members], None, shares, (), cells[members[:, :1]]
                )
                side = replace(group.sides[0], data=table.points.data[outer.flatten(), 0])
                weight = trust[term.label] / np.sqrt(len(points))
                yield replace(group, term=term, shares=self._tensor(shares), outer=outer, sides=[side], trust=weight)
