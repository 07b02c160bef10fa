"""All that a solve carries from one stage to the next, as plain data, so that it can be stored and taken up again.

A change here changes the run format.
"""

from dataclasses import dataclass, field

from torch import Tensor

from pdedsl.engine.adam import AdamMoments
from pdedsl.engine.batches import Points
from pdedsl.engine.judgement import Judgement
from pdedsl.engine.krnet import Flow
from pdedsl.engine.network import Network
from pdedsl.engine.progress import Progress
from pdedsl.engine.recipes import Recipe
from pdedsl.engine.records import Estimate
from pdedsl.engine.scales import Scales
from pdedsl.engine.start import Findings


@dataclass(frozen=True)
class Selection:
    """Training points, with the share of the region that each stands for."""

    points: Points
    measure: Tensor


@dataclass
class SamplerMemory:
    flows: tuple[Flow, ...] = ()  # fitted to the residual
    kept: Selection | None = None
    # For the published samplers: the flow's optimiser, and the first stage's points in the unit cube.
    moments: AdamMoments | None = None
    first_cube: Tensor | None = None


@dataclass
class OptimizerMemory:
    steps: int = 0
    damping: float = 0.0
    lost_in_rounding: float = 0.0  # a damping under this is
    caution: float = 1.0  # the factor on the damping of the fields' levels
    moments: AdamMoments | None = None


@dataclass
class Judged:
    network: Network
    samples: Tensor  # the interior points that it was last trained on
    judgement: Judgement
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
