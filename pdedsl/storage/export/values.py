"""A solution's values at chosen points, under the names that they take in a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from pdedsl.errors import InputError
from pdedsl.language import read_expression
from pdedsl.problem import Problem
from pdedsl.problem.regions import in_domain
from pdedsl.result import Result
from pdedsl.storage.export import places


@dataclass(frozen=True)
class Values:
    problem: Problem
    points: np.ndarray  # (*layout, input), where the layout is a grid's counts or a table's rows
    is_grid: bool
    fields: Mapping[str, np.ndarray]  # (*layout) or (*layout, component), NaN outside the domain

    @property
    def layout(self) -> tuple[int, ...]:
        return self.points.shape[:-1]

    @cached_property
    def inside(self) -> np.ndarray:
        return in_domain(self.problem, self.points.reshape(-1, self.points.shape[-1])).reshape(self.layout)

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """The inputs, then the fields. An input that is also asked for as a field appears once."""
        inputs = dict(zip(places.input_names(self.problem), np.moveaxis(self.points, -1, 0), strict=True))
        return inputs | {name: field for name, field in self.fields.items() if name not in inputs}


def evaluate(
    solution: Result, expressions: Sequence[str], at: Path | None, grid: str | None, fix: Sequence[str]
) -> Values:
    """With no expressions, the unknowns. Every fault in the request is found before the long work starts."""
    problem = solution.problem
    columns = sum(len(read_expression(problem, text).components) for text in expressions) or len(problem.unknowns)
    fixed = places.read_fixed(problem, fix)
    if at is not None and grid is not None:
        raise InputError("give either --at or --grid, not both")
    if grid is not None:
        points = places.grid_points(problem, grid, fixed, columns)
    else:
        points = places.fixed_point(problem, fixed) if at is None else places.table_points(problem, at, fixed)
    if expressions:
        fields = {_label(text): solution.evaluate(text, points) for text in expressions}
    else:
        unknowns = solution(points).reshape(*points.shape[:-1], len(problem.unknowns))
        fields = dict(zip(problem.unknowns, np.moveaxis(unknowns, -1, 0), strict=True))
    return Values(problem, points, grid is not None, fields)


def _label(text: str) -> str:
    """A line break or a control character would break a header, and XML cannot hold the latter at all."""
    return "".join(letter if letter.isprintable() else " " for letter in text).strip()
