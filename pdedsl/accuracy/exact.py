"""Errors against the exact solution over the whole domain, by importance sampling on points never trained on."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from pdedsl.engine import (
    Ansatz,
    Draw,
    Proposal,
    Random,
    System,
    annealed,
    evaluate,
    highest,
    locate,
    log_square,
    middle_of,
)
from pdedsl.lowering import lower_exact
from pdedsl.lowering.subformulas import subformulas
from pdedsl.problem import Problem

_POINTS, _FEW_POINTS = 100_000, 8000
_MOST_ENTRIES = 2_000_000


@dataclass(frozen=True)
class FieldError:
    """Where the exact field is zero throughout, `relative_l2` is the root mean square of the error itself."""

    relative_l2: float
    standard_error: float  # of `relative_l2`
    max: float  # the largest absolute error: by search against `exact`, and among the rows of a table


class Accuracy:
    """It has flows of its own, for the solver's would hide the very peak that it missed."""

    def __init__(self, problem: Problem, system: System, random: Random) -> None:
        self._system, self._random, self._names = system, random, list(problem.exact)
        self._columns = [problem.fields.index(name) for name in problem.exact]
        if not problem.exact:
            return
        self._exact_fields = lower_exact(problem)
        random.restart("accuracy")
        located = locate(system.domain, subformulas(list(problem.exact.values()), problem.inputs), (), (), random)
        middle = middle_of(system, system.domain, random.zeros(0))
        proposal = Proposal(system.domain, subdivisions=located.subdivisions, middle=middle)
        self._proposal = annealed(proposal, lambda draw: log_square(self._exact(draw.points)), random)
        self._few = self._proposal.draw(_FEW_POINTS, random)

    def reading(self, system: System) -> "Accuracy":
        """Of an ansatz for the same problem that may have other features."""
        self._system = system
        return self

    def worst(self, ansatz: Ansatz) -> float:
        """The largest relative L2 error among the fields, from a few points that stay the same."""
        return max(error.relative_l2 for error in self._at(self._few, ansatz)[0].values()) if self._names else math.nan

    def errors(self, ansatz: Ansatz) -> tuple[dict[str, FieldError], dict[str, float]]:
        """Each field's; and, by label, those in the measure for the middle and for small parts, if there is one."""
        if not self._names:
            return {}, {}
        proposal = annealed(self._proposal, lambda draw: log_square(self._error(draw.points, ansatz)), self._random)
        draw = proposal.draw(min(_POINTS, _MOST_ENTRIES // len(self._system.low)), self._random)
        by_volume, *by_distance = self._at(draw, ansatz)
        errors = {name: replace(error, max=self._largest(name, draw, ansatz)) for name, error in by_volume.items()}
        return errors, {
            f"{name}: relative L2 error, uniform in the distance from a centre": error.relative_l2
            for each in by_distance
            for name, error in each.items()
            if name in self._system.names[: self._system.unknowns]
        }

    def _largest(self, name: str, draw: Draw, ansatz: Ansatz) -> float:
        def height(points: Tensor, _normals: Tensor | None) -> Tensor:
            return self._error(points, ansatz)[:, self._names.index(name)].abs().nan_to_num(0, 0)

        return highest(self._system.domain, height, draw, self._random).height

    def _exact(self, points: Tensor) -> Tensor:
        return torch.stack(list(self._exact_fields(points).values()), -1)

    def _error(self, points: Tensor, ansatz: Ansatz) -> Tensor:
        return evaluate(self._system.values, ansatz, points)[:, self._columns] - self._exact(points)

    def _at(self, draw: Draw, ansatz: Ansatz) -> list[dict[str, FieldError]]:
        """Under each of the draw's measures."""
        columns = self._names, self._error(draw.points, ansatz).double().T, self._exact(draw.points).double().T
        return [
            {name: compare(error, exact, measure.double().exp()) for name, error, exact in zip(*columns, strict=True)}
            for measure in draw.log_measures
        ]


def compare(error: Tensor, exact: Tensor, weights: Tensor) -> FieldError:
    defined = exact.isfinite()
    error, exact, weights = error[defined], exact[defined], weights[defined]
    missed, whole = weights * error.square(), weights * exact.square() if exact.any() else weights
    ratio = missed.sum() / whole.sum()
    # The delta method, for the square root of a ratio of two means.
    deviation = ((missed - ratio * whole).norm() / whole.sum() / (2 * ratio.sqrt())).nan_to_num(0)
    return FieldError(float(ratio.sqrt()), float(deviation), float(error.abs().max()) if len(error) else float("nan"))
