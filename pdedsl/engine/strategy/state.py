"""All that a solve carries from one stage to the next, as plain data, so that it can be stored and taken up again.

A change here changes the run format.
"""

from dataclasses import dataclass, field

from torch import Tensor

from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.estimate.records import Estimate
from pdedsl.engine.estimate.residual_norms import ResidualNorms
from pdedsl.engine.loss.scales import Scales
from pdedsl.engine.optimisers.state import OptimizerMemory
from pdedsl.engine.sampling.krnet import Flow
from pdedsl.engine.sampling.samplers import SamplerMemory
from pdedsl.engine.strategy.multi_start import Recipe
from pdedsl.engine.strategy.progress import Progress
from pdedsl.engine.strategy.start import Findings


@dataclass
class Judged:
    network: Network
    samples: Tensor  # the interior points that it was last trained on
    residual_norms: ResidualNorms
    estimate: Estimate | None = None


@dataclass
class TrainingMemory:
    recipe: Recipe
    network: Network
    scales: Scales
    samplers: list[SamplerMemory]
    work_before: float
    optimizer: OptimizerMemory = field(default_factory=OptimizerMemory)
    progress: Progress = field(default_factory=Progress)
    rule_flows: dict[str, Flow] = field(default_factory=dict)  # by label, for the integrals whose nodes have moved
    best: Judged | None = None
    look_seed: int = 0  # gives the last fresh points again, which are far too many to store
    flow_work: float = 0.0
    error_per_indicator: float = 0.002  # low, so that the first estimate comes early and corrects it
    work_at_estimate: float = 0.0  # what had been spent when the error was last estimated
    fits_its_points: bool = False  # by the published stopping rule


@dataclass(frozen=True)
class Checkpoint:
    findings: Findings
    entrants: list[TrainingMemory]
    waiting: list[Recipe]
    heat_left: int  # stages of the last entrant's turn in the race
    stages: int
    steps: int
    spent: float
    tol: float
    least_allowance: float = 0.0  # granted when the solve was resumed with a tighter tolerance
