"""Errors against the tables that a model names with `reference`."""

import torch

from pdedsl.engine.batches import evaluate
from pdedsl.engine.network import Network
from pdedsl.engine.terms import System
from pdedsl.problem import Problem
from pdedsl.report.accuracy import FieldError, compare


def reference_errors(problem: Problem, system: System, network: Network) -> dict[str, FieldError]:
    """Every row counts the same, wherever it lies."""
    errors = {}
    for name, rows in problem.references.items():
        points = torch.tensor(rows.points).to(network.scale)
        computed = evaluate(system.values, network, points)[:, problem.fields.index(name)].double()
        expected = computed.new_tensor(rows.values)
        errors[name] = compare(computed - expected, expected, torch.ones_like(expected))
    return errors


def beside_exact(problem: Problem, errors: dict[str, FieldError]) -> dict[str, float]:
    """Labelled as measures: the errors of the fields whose own error is taken against `exact`."""
    both = (name for name in errors if name in problem.exact)
    return {f"relative L2 of {name} against the reference": errors[name].relative_l2 for name in both}
