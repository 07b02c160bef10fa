"""What training reports: a line for each stage, and the outcome."""

import math
from dataclasses import dataclass, field

from torch import Tensor

from pdedsl.engine.network import Network


@dataclass(frozen=True)
class Stage:
    """The state after a stage. Stage 0 is the untrained network, once the flow has found the data."""

    index: int
    steps: int  # since the start
    seconds: float  # since the start
    residual: float  # relative, at fresh points
    weights: int
    points: int
    loss: float = math.nan  # the mean square of the scaled residuals at fresh points, summed over the terms
    variance: float = math.nan  # of the equations' squared residual over the training points, as the loss weights it
    cross_entropy: float = math.nan  # from the residual's density to the flow, if one was fitted in this stage
    error: float = math.nan  # the true relative L2 error of the worst field, given `exact`; the engine never sees it


@dataclass(frozen=True)
class Snapshot:
    stage: Stage
    network: Network
    samples: Tensor  # the interior training points


@dataclass(frozen=True)
class Estimate:
    error: float  # relative L2, of the worst field
    is_stuck: bool = False  # no small change lowers the residual, as when conditions conflict
    standard_errors: list[float] = field(default_factory=list)  # of the inferred constants
    unseen: list[float] = field(
        default_factory=list
    )  # for each field, the part of a random change that no term notices
    noise: dict[str, float] = field(default_factory=dict)  # for each term of measurements


@dataclass(frozen=True)
class Verdict:
    status: str  # converged, budget or failed
    message: str


@dataclass(frozen=True)
class Outcome:
    network: Network
    samples: Tensor
    residual: float
    estimate: Estimate
    verdict: Verdict
    reason: str  # for stopping
