"""The forward problem: a system without its tables, and with values in the place of its inferred constants."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from pdedsl.engine.ansatz.patches import with_constants
from pdedsl.engine.loss.residuals import field_gradients
from pdedsl.engine.terms import Bounding, Expression, Subformula, System, Term


def bound(system: System, constants: Tensor) -> System:
    """Tables come last among the terms, so the others keep their indices."""

    def evaluate(expression: Expression, jet: Tensor, data: Tensor) -> Tensor:
        return expression.evaluate(with_constants(jet, constants), data)

    forward = _evaluated_by(system, evaluate)
    return replace(forward, terms=[_with_known_features(term, system, constants) for term in forward.terms])


def varied(system: System, constants: Tensor, change: Tensor) -> System:
    """To first order in a change of the constants, however large that is."""

    def evaluate(expression: Expression, jet: Tensor, data: Tensor) -> Tensor:
        values, gradients = field_gradients(expression, with_constants(jet, constants), data)
        return values + torch.stack([each[0, :, system.unknowns :] @ change for each in gradients], 1)

    return _evaluated_by(system, evaluate)


def _evaluated_by(system: System, evaluate: Callable[[Expression, Tensor, Tensor], Tensor]) -> System:
    def of(term: Term) -> Term:
        expression = replace(term.expression, evaluate=lambda jet, data: evaluate(term.expression, jet, data))
        return replace(term, expression=expression, is_linear=term.is_linear_in_unknowns)

    return replace(
        system,
        terms=[of(term) for term in system.terms if not term.measured],
        values=replace(system.values, components=system.unknowns, evaluate=lambda jet, _: jet[0]),
        names=system.names[: system.unknowns],
        guesses=[],
    )


def _with_known_features(term: Term, system: System, constants: Tensor) -> Term:
    """A source at an inferred place is now part of the data, where the search for narrow features finds it."""
    inputs, values = len(system.low), constants.cpu().numpy()
    first = inputs + system.unknowns

    def extended(corners: np.ndarray) -> np.ndarray:
        whole = np.zeros((len(corners), first + len(values)))
        whole[:, : corners.shape[1]], whole[:, first:] = corners, values
        return whole

    def given(bounds: Bounding) -> Bounding:
        return lambda low, high: bounds(extended(low), extended(high))

    parts = [
        Subformula(axes, given(part.bounds), part.argument and given(part.argument))
        for part in term.field_subformulas
        if (axes := tuple(axis for axis in part.axes if axis < first)) and not part.factors
    ]
    return replace(
        term,
        subformulas=[*term.subformulas, *(part for part in parts if part.axes[-1] < inputs)],
        field_subformulas=[part for part in parts if part.axes[-1] >= inputs],
    )
