"""All that a solve carries from one stage to the next, as plain data, so that it can be stored and taken up again.

A change here needs a new engine version for checkpoints.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from torch import Tensor

from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.estimate.records import Estimate
from pdedsl.engine.estimate.residual_norms import ResidualNorms
from pdedsl.engine.loss.scales import Scales
from pdedsl.engine.optimisers.state import OptimizerState
from pdedsl.engine.sampling.krnet import Flow
from pdedsl.engine.sampling.samplers import SamplerMemory
from pdedsl.engine.strategy.progress import Progress
from pdedsl.engine.strategy.start import Findings


@dataclass(frozen=True)
class Candidate:
    """One way to start a solve."""

    network: str
    needed_above: float = 0  # it is not tried once the best relative residual is under this
    rates: Sequence[float] = ()  # wavenumbers along the inputs, for sine units to start from
    retries: int = 0  # further random starts that it may have if it runs away


@dataclass
class Validated:
    network: Network
    samples: Tensor  # the interior points that it was last trained on
    residual_norms: ResidualNorms
    estimate: Estimate | None = None


@dataclass
class TrainingState:
    candidate: Candidate
    network: Network
    scales: Scales
    samplers: list[SamplerMemory]
    work_before: float
    optimizer: OptimizerState = field(default_factory=OptimizerState)
    progress: Progress = field(default_factory=Progress)
    rule_flows: dict[str, Flow] = field(default_factory=dict)  # by label, for the integrals whose nodes have moved
    best: Validated | None = None
    validation_seed: int = 0  # gives the last validation points again, which are far too many to store
    flow_work: float = 0.0
    error_per_indicator: float = 0.002  # low, so that the first estimate comes early and corrects it
    work_at_estimate: float = 0.0  # what had been spent when the error was last estimated
    last_error: float = math.inf  # that it gave
    fits_its_points: bool = False  # by the published stopping rule


@dataclass(frozen=True)
class MultiStartState:
    trainings: list[TrainingState]  # the best so far, and the candidate whose round it is
    waiting: list[Candidate]
    round_left: int = 0  # stages
    dropped_steps: int = 0  # taken by networks that are no longer trained
    work_before: float = 0.0  # spent before the first candidate


@dataclass(frozen=True)
class Checkpoint:
    findings: Findings
    multi_start: MultiStartState
    stages: int
    spent: float
    tol: float
    least_allowance: float = 0.0  # granted when the solve was resumed with a tighter tolerance
