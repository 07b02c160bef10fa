"""What training reports: a line for each stage, and the outcome."""

import math
from dataclasses import dataclass, field

from torch import Tensor

from pdedsl.engine.ansatz.protocol import Ansatz


@dataclass(frozen=True)
class Stage:
    """The state after a stage. Stage 0 is the untrained ansatz, once the flow has found the data."""

    index: int
    steps: int  # since the start
    seconds: float  # since the start
    residual: float  # relative, at validation points
    weights: int
    points: int
    loss: float = math.nan  # the mean square of the scaled residuals at validation points, summed over the terms
    variance: float = math.nan  # of the equations' squared residual over the collocation points, as the loss weights it
    cross_entropy: float = math.nan  # from the residual's density to the flow, if one was fitted in this stage
    error: float = math.nan  # the true relative L2 error of the worst field, given `exact`; the engine never sees it
    estimate: float = math.nan  # of the error, if every stage makes one
    time: float = math.nan  # that a march has reached
    seconds_left: float = math.nan  # that it is expected to need


@dataclass(frozen=True)
class Snapshot:
    stage: Stage
    ansatz: Ansatz
    samples: Tensor  # the interior collocation points


@dataclass(frozen=True)
class Amplification:
    """The stability of the linearised problem, among polynomials."""

    constant: float  # the largest change of the fields for a residual of size one, both scaled
    error: float  # relative L2, of the worst field
    is_settled: bool  # more polynomials hardly raise the constant
    is_singular: bool  # the worst mode leaves no residual, to rounding
    is_growth: bool  # it comes from next to nothing as time goes on
    shares: list[float]  # of each field in it
    removable: float  # the share of the loss that polynomials can remove


@dataclass(frozen=True)
class Estimate:
    """The a posteriori error, and the evidence that came with it."""

    error: float  # relative L2, of the worst field
    worst_field: int = 0
    norms: list[float] = field(default_factory=list)  # what each field's error is relative to
    is_stuck: bool = False  # no small change lowers the residual, as when conditions conflict
    # For each field, the null-space share: the part of a random change that no term notices.
    unseen: list[float] = field(default_factory=list)
    standard_errors: list[float] = field(default_factory=list)  # of the inferred constants
    noise: dict[str, float] = field(default_factory=dict)  # for each term of measurements
    is_noise_known: bool = True  # not if the fit has absorbed nearly all of the rows
    is_mostly_noise: bool = False
    worst: str = ""  # where most of the residual is, at the estimate's own points, which may see more
    is_ill_posed: bool = False
    amplification: Amplification | None = None
    kink: str | None = None  # where one that no viscosity solution has accounts for the error


@dataclass(frozen=True)
class Miss:
    """The most by which a condition is missed."""

    size: float  # in its own units
    relative: float  # against what a typical change of the fields does to it
    place: str


@dataclass(frozen=True)
class Verdict:
    status: str  # converged, budget or failed
    message: str


@dataclass(frozen=True)
class Outcome:
    ansatz: Ansatz
    samples: Tensor
    residual: float
    estimate: Estimate
    verdict: Verdict
    reason: str  # for stopping
    misses: dict[str, Miss]  # by label
    is_certain: bool = False  # of a failure, that no other ansatz would do better
