"""Norms of the residual at validation points, against those at the initial guess: |r(u)|/|r(u₀)|."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch

from pdedsl.engine.ansatz.protocol import Ansatz
from pdedsl.engine.loss.residuals import evaluate
from pdedsl.engine.sampling.validation import Validation
from pdedsl.engine.terms import System


@dataclass(frozen=True)
class ResidualNorms:
    # The smaller of the ratios in L2 and in L1. The one is harsh on a harmless spike at a corner, the other on the
    # empty volume round a peak. Both are under training's blend of the measures.
    residual: float
    worse_residual: float  # the larger of that ratio by volume alone and by the distance from a centre alone
    # The residual against the solution's own norm, which is roughly in proportion to the error.
    indicator: float
    loss: float
    worst: str  # the term with the largest residual, and where
    undefined: str | None  # a term and a point where the residual is not a number


def norms_of(
    system: System, initial: Sequence[Validation], validations: Sequence[Validation], ansatz: Ansatz
) -> ResidualNorms:
    inside = next(validation for validation in validations if validation.term.interior)
    moved = (evaluate(system.values, ansatz, inside.draw.points) - ansatz.offset) / ansatz.scale
    # What is left of an offset's last digits, as at an equilibrium, is no residual.
    rounding = 100 * torch.finfo(ansatz.scale.dtype).eps * float((ansatz.offset / ansatz.scale).abs().max())

    def figures(under: Callable[[Validation], Validation]) -> tuple[float, float]:
        driving = [under(each) for each in initial if math.isfinite(each.loss)]
        left = [under(validation) for validation in validations]
        size = math.sqrt(sum(each.loss for each in left))
        size = size if size > rounding else 0.0
        in_l2 = _ratio(size, math.sqrt(sum(each.loss for each in driving)))
        in_l1 = _ratio(sum(each.mean_size for each in left), sum(each.mean_size for each in driving))
        return min(in_l2, in_l1), _ratio(size, math.sqrt(under(inside).weights @ moved.square().mean(-1)))

    residual, indicator = figures(lambda validation: validation)
    return ResidualNorms(
        residual=residual,
        worse_residual=max(figures(partial(Validation.by_measure, index=index))[0] for index in (0, -1)),
        indicator=indicator,
        loss=sum(validation.loss for validation in validations),
        worst=where_largest(system, validations),
        undefined=next((_where_undefined(each) for each in validations if math.isinf(each.loss)), None),
    )


def _ratio(size: float, reference: float) -> float:
    return size / reference if reference > 0 else math.inf if size else 0.0


def _where_undefined(validation: Validation) -> str:
    point = validation.draw.points[validation.residual.abs().nan_to_num(math.inf).amax(-1).argmax()]
    place = ", ".join(f"{coordinate:.6g}" for coordinate in point.tolist())
    return f"the residual is not a finite number at ({place}) in {validation.term.label}"


def where_largest(system: System, validations: Sequence[Validation]) -> str:
    """A point of the bulk of the loss, which the very largest residual need not be."""
    validation = max(validations, key=lambda validation: validation.loss)
    order = validation.log_height.argsort(descending=True, stable=True)
    point = validation.draw.points[order[(validation.shares[order].double().cumsum(0) < 0.25).sum()]]
    return f"{validation.term.label}, near {system.describe(point.tolist())}"
