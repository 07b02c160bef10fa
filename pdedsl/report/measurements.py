"""The rows of a model's `data`, as many as a figure can show."""

import numpy as np

from pdedsl.problem import AtRows, Problem

MOST_ROWS = 2000


def measurements(problem: Problem) -> dict[str, AtRows]:
    """By field, with its tables joined, and evenly thinned if they are long."""
    tables: dict[str, list[AtRows]] = {}
    for term in problem.terms:
        if isinstance(term.place, AtRows):
            (partial,) = term.partials.values()
            tables.setdefault(problem.fields[partial.unknown], []).append(term.place)
    return {name: _joined(parts) for name, parts in tables.items()}


def fit_on_fields(problem: Problem) -> bool:
    """With more inputs a field is shown on a slice, which the measurements miss."""
    return len(problem.inputs) <= 2


def _joined(tables: list[AtRows]) -> AtRows:
    points, values = np.vstack([table.points for table in tables]), np.hstack([table.values for table in tables])
    stride = -(-len(values) // MOST_ROWS)
    return AtRows(points[::stride], values[::stride])
