"""Errors against the tables that a model names with `reference`."""

import torch

from pdedsl.accuracy.exact import FieldError, compare
from pdedsl.engine import Ansatz, System, evaluate
from pdedsl.problem import Problem


def reference_errors(problem: Problem, system: System, ansatz: Ansatz) -> dict[str, FieldError]:
    """Every row counts the same, wherever it lies."""
    errors = {}
    for name, rows in problem.references.items():
        points = ansatz.scale.new_tensor(rows.points)
        computed = evaluate(system.values, ansatz, points)[:, problem.fields.index(name)].double()
        expected = computed.new_tensor(rows.values)
        errors[name] = compare(computed - expected, expected, torch.ones_like(expected))
    return errors


def beside_exact(problem: Problem, errors: dict[str, FieldError]) -> dict[str, float]:
    """Labelled as measures: the errors of the fields whose own error is taken against `exact`."""
    both = (name for name in errors if name in problem.exact)
    return {f"relative L2 of {name} against the reference": errors[name].relative_l2 for name in both}
