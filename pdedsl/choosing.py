"""Chooses between patches and a neural network: from the problem's structure, and then by trial."""

import math
from collections.abc import Collection, Sequence

from pdedsl.engine import INTERRUPTED, OUT_OF_TIME, Outcome, Stage
from pdedsl.errors import InputError
from pdedsl.lowering.linearity import is_linear
from pdedsl.problem import AtRows, Inside, Problem
from pdedsl.settings import Settings

PATCHES, NETWORK = "patches", "network"

_MOST_INPUTS, _MOST_FOR_PATCHES_FIRST = 4, 2
_OF_NETWORKS = "sampler", "optimizer", "points", "width", "depth", "epochs", "batch"
_GOOD_ENOUGH = 3e-6  # an estimated error at which the other kind is not tried
_OPENING_STAGES, _PROMISING = 3, 3e-3  # a residual that a network has by then, if the problem is a smooth one
_TRIAL_STAGES = 6
_CATCH_UP = 1000  # how far a residual may be above the rival's error, and still be trained on


def kinds_for(problem: Problem, settings: Settings, given: Collection[str], ranks: int, begun: str | None) -> list[str]:
    """In the order in which to try them. `given` names the settings that were, and `begun` is a resumed run's kind."""
    obstacle = _obstacle_to_patches(problem, settings, given, ranks)
    if obstacle and PATCHES in (settings.network, begun):
        raise InputError(f"patches {obstacle}; a network does" + ", as `auto` would choose" * (not begun))
    if settings.network == PATCHES:
        return [PATCHES]
    if obstacle or settings.network != "auto" or begun == NETWORK:
        return [NETWORK]
    suits_patches = _mesh_axes(problem) <= _MOST_FOR_PATCHES_FIRST and not _makes_kinks(problem)
    return [PATCHES, NETWORK] if begun or suits_patches else [NETWORK, PATCHES]


def _mesh_axes(problem: Problem) -> int:
    """Time is not one of them if it is marched through."""
    return len(problem.inputs) - (len({term.kind for term in problem.terms} & {"initial", "final"}) == 1)


def _makes_kinks(problem: Problem) -> bool:
    """Nonlinear equations of first order in space do, at places that are not known beforehand."""
    equations, space = [term for term in problem.terms if term.place == Inside()], len(problem.space)
    order = max(
        (sum(axis < space for axis in axes) for term in equations for _, axes in term.partials.values()), default=0
    )
    return order == 1 and not all(is_linear(term.residual) for term in equations)


def _has_data(problem: Problem) -> bool:
    return any(isinstance(term.place, AtRows) for term in problem.terms)


def _lacks_equations(problem: Problem) -> bool:
    return sum(len(term.left) for term in problem.terms if term.place == Inside()) < len(problem.unknowns)


def _obstacle_to_patches(problem: Problem, settings: Settings, given: Collection[str], ranks: int) -> str | None:
    if len(problem.inputs) > _MOST_INPUTS:
        return f"do not take more than {_MOST_INPUTS} inputs"
    if problem.inferred and not _has_data(problem):
        return "do not take `infer` without `data`"
    if problem.inferred and _lacks_equations(problem):
        return "do not take `infer` together with an unknown that has no equation"
    if ranks > 1:
        return "do not share a solve among ranks"
    own = [name for name in _OF_NETWORKS if name in given]
    own += (
        f"{name} {value}"
        for name in ("preset", "dtype")
        if (value := getattr(settings, name)) != getattr(Settings, name)
    )
    return f"do not take the setting {own[0]}" if own else None


def opens_with_a_trial(problem: Problem, kinds: Sequence[str]) -> bool:
    """With three axes a network is the faster on a smooth problem, and a few stages show whether this is one."""
    return list(kinds) == [NETWORK, PATCHES] and _mesh_axes(problem) < _MOST_INPUTS and not _makes_kinks(problem)


def has_promise(stages: Sequence[Stage]) -> bool | None:
    """None until it is known."""
    if any(stage.residual < _PROMISING for stage in stages):
        return True
    return False if len(stages) > _OPENING_STAGES else None


def wants_another(first: Outcome, settings: Settings) -> bool:
    if first.reason in (INTERRUPTED, OUT_OF_TIME) or first.is_certain:
        return False
    return first.verdict.status == "failed" or (
        not settings.stages
        and not first.estimate.is_mostly_noise
        and first.estimate.error > max(settings.tol, _GOOD_ENOUGH)
    )


def beats(stages: Sequence[Stage], rival: Outcome) -> bool | None:
    """Whether a second kind takes over, and None while it may. With twice the stages it must be ten times nearer."""
    reached = min(stage.residual if math.isnan(stage.estimate) else stage.estimate for stage in stages)
    if rival.verdict.status == "failed" or reached < rival.estimate.error:
        return True
    allowed = max(3, _CATCH_UP * (_TRIAL_STAGES / len(stages)) ** math.log2(10))
    return False if len(stages) > _TRIAL_STAGES and reached > allowed * rival.estimate.error else None


def is_better(second: Outcome, first: Outcome) -> bool:
    """Of two failures the network's is taken, since it tries more starts before it names a cause.

    But patches that have fitted constants as well as they can be fitted know more of what is wrong with the data.
    """
    if first.verdict.status == second.verdict.status == "failed":
        patches = first if first.ansatz.kind == PATCHES else second
        return (patches is second) == (patches.is_certain or patches.estimate.is_mostly_noise)
    return first.verdict.status == "failed" or (
        second.verdict.status != "failed" and second.estimate.error < first.estimate.error
    )
