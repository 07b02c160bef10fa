"""What the residual at fresh points says about a network, and the status that follows from it and the estimate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from pdedsl.engine.batches import evaluate
from pdedsl.engine.network import Network
from pdedsl.engine.records import Estimate, Verdict
from pdedsl.engine.survey import Survey
from pdedsl.engine.terms import System

_FAILING_RESIDUAL = 0.1
# An answer that is a tenth wrong must fail, and the estimate tends to fall short on the worst answers.
_FAILING_ESTIMATE = 0.05
# Well-posed problems leave up to 1e-5 unseen, in proportion to their condition number; others 6e-4 and more.
_MOST_UNSEEN = 2e-4


@dataclass(frozen=True)
class Judgement:
    # Against that of constant fields; the smaller of the ratios in L2 and in L1. The one is harsh on a harmless
    # spike at a corner, the other on the empty volume round a peak.
    residual: float
    # The residual against the solution's own norm, which is roughly in proportion to the error.
    indicator: float
    loss: float
    worst: str  # the term with the largest residual
    undefined: str | None  # a term and a point where the residual is not a number


def judge(system: System, resting: Sequence[Survey], surveys: Sequence[Survey], network: Network) -> Judgement:
    driving = [survey for survey in resting if math.isfinite(survey.loss)]
    # What is left of an offset's last digits, as at an equilibrium, is no residual.
    rounding = 100 * torch.finfo(network.scale.dtype).eps * float((network.offset / network.scale).abs().max())
    size = math.sqrt(sum(survey.loss for survey in surveys))
    size = size if size > rounding else 0.0
    in_l2 = _ratio(size, math.sqrt(sum(survey.loss for survey in driving)))
    in_l1 = _ratio(sum(survey.mean_size for survey in surveys), sum(survey.mean_size for survey in driving))
    inside = next(survey for survey in surveys if survey.term.interior)
    moved = (evaluate(system.values, network, inside.draw.points) - network.offset) / network.scale
    return Judgement(
        residual=min(in_l2, in_l1),
        indicator=_ratio(size, math.sqrt(inside.weights @ moved.square().mean(-1))),
        loss=sum(survey.loss for survey in surveys),
        worst=max(surveys, key=lambda survey: survey.loss).term.label,
        undefined=next((_where_undefined(survey) for survey in surveys if math.isinf(survey.loss)), None),
    )


def _ratio(size: float, reference: float) -> float:
    return size / reference if reference > 0 else math.inf if size else 0.0


def _where_undefined(survey: Survey) -> str:
    point = survey.draw.points[survey.residual.abs().nan_to_num(math.inf).amax(-1).argmax()]
    place = ", ".join(f"{coordinate:.6g}" for coordinate in point.tolist())
    return f"the residual is not a finite number at ({place}) in {survey.term.label}"


def is_undetermined(estimate: Estimate) -> bool:
    return max(estimate.unseen, default=0) > _MOST_UNSEEN


def verdict_of(system: System, judgement: Judgement, estimate: Estimate, tol: float, reason: str) -> Verdict:
    if judgement.undefined:
        return Verdict("failed", f"{judgement.undefined}\nLook for a root, logarithm or quotient that fails there.")
    is_wrong = judgement.residual > _FAILING_RESIDUAL or estimate.error > _FAILING_ESTIMATE
    # An operator that is blind to some change also cannot reach every right-hand side.
    if (is_wrong and estimate.is_stuck) or (judgement.residual > _FAILING_RESIDUAL and is_undetermined(estimate)):
        return Verdict(
            "failed",
            f"no change lowers the relative residual from {judgement.residual:.2g}, most of it in {judgement.worst}\n"
            "The problem probably has no solution. Check that the conditions agree with each other, with the "
            "equations and with any data; given only fluxes, for example, they must balance the source.",
        )
    if is_undetermined(estimate):
        loose = [f"`{name}`" for name, part in zip(system.names, estimate.unseen, strict=True) if part > _MOST_UNSEEN]
        return Verdict(
            "failed",
            f"the solution is not unique: {', '.join(loose)} can change and no equation or condition notices\n"
            "Add the boundary or initial condition that is missing, or fix the free level or amplitude with a "
            "`constraint`, at a point or on a mean.",
        )
    if is_wrong:
        return Verdict(
            "failed",
            f"when {reason}, the estimated error was {estimate.error:.2g} and the relative residual "
            f"{judgement.residual:.2g}, most of it in {judgement.worst}\n"
            "Check that the conditions and any data allow just one solution. If they do, try the default settings, "
            "another seed, or a smaller domain or time span.",
        )
    if estimate.error <= tol:
        return Verdict("converged", f"the estimated error is under the tolerance of {tol:g}")
    conflict = f"; the conditions seem to conflict, most of all in {judgement.worst}" if estimate.is_stuck else ""
    return Verdict("budget", f"stopped because {reason}{conflict}")
