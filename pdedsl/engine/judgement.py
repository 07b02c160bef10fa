"""What the residual at fresh points says about a network."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch

from pdedsl.engine.batches import evaluate
from pdedsl.engine.network import Network
from pdedsl.engine.survey import Survey
from pdedsl.engine.terms import System


@dataclass(frozen=True)
class Judgement:
    # Against that of constant fields; the smaller of the ratios in L2 and in L1. The one is harsh on a harmless
    # spike at a corner, the other on the empty volume round a peak.
    residual: float
    worse_residual: (
        float  # by volume or by the distance from a centre, where that one is under training's blend of them
    )
    # The residual against the solution's own norm, which is roughly in proportion to the error.
    indicator: float
    loss: float
    worst: str  # the term with the largest residual, and where
    undefined: str | None  # a term and a point where the residual is not a number


def judge(system: System, resting: Sequence[Survey], surveys: Sequence[Survey], network: Network) -> Judgement:
    inside = next(survey for survey in surveys if survey.term.interior)
    moved = (evaluate(system.values, network, inside.draw.points) - network.offset) / network.scale
    # What is left of an offset's last digits, as at an equilibrium, is no residual.
    rounding = 100 * torch.finfo(network.scale.dtype).eps * float((network.offset / network.scale).abs().max())

    def figures(under: Callable[[Survey], Survey]) -> tuple[float, float]:
        driving = [under(survey) for survey in resting if math.isfinite(survey.loss)]
        left = [under(survey) for survey in surveys]
        size = math.sqrt(sum(survey.loss for survey in left))
        size = size if size > rounding else 0.0
        in_l2 = _ratio(size, math.sqrt(sum(survey.loss for survey in driving)))
        in_l1 = _ratio(sum(survey.mean_size for survey in left), sum(survey.mean_size for survey in driving))
        return min(in_l2, in_l1), _ratio(size, math.sqrt(under(inside).weights @ moved.square().mean(-1)))

    residual, indicator = figures(lambda survey: survey)
    return Judgement(
        residual=residual,
        worse_residual=max(figures(partial(Survey.by_measure, index=index))[0] for index in (0, -1)),
        indicator=indicator,
        loss=sum(survey.loss for survey in surveys),
        worst=where_largest(system, surveys),
        undefined=next((_where_undefined(survey) for survey in surveys if math.isinf(survey.loss)), None),
    )


def _ratio(size: float, reference: float) -> float:
    return size / reference if reference > 0 else math.inf if size else 0.0


def _where_undefined(survey: Survey) -> str:
    point = survey.draw.points[survey.residual.abs().nan_to_num(math.inf).amax(-1).argmax()]
    place = ", ".join(f"{coordinate:.6g}" for coordinate in point.tolist())
    return f"the residual is not a finite number at ({place}) in {survey.term.label}"


def where_largest(system: System, surveys: Sequence[Survey]) -> str:
    """A point of the bulk of the loss, which the very largest residual need not be."""
    survey = max(surveys, key=lambda survey: survey.loss)
    order = survey.log_height.argsort(descending=True, stable=True)
    point = survey.draw.points[order[(survey.shares[order].double().cumsum(0) < 0.25).sum()]]
    return f"{survey.term.label}, near {system.describe(point.tolist())}"
