"""What an optimiser carries from one set of points to the next."""

from dataclasses import dataclass, field

from pdedsl.engine.optimisers.adam import AdamMoments
from pdedsl.engine.optimisers.levenberg_marquardt import Damping


@dataclass
class OptimizerState:
    steps: int = 0
    damping: Damping = field(default_factory=Damping)
    bias_damping: float = 1.0  # the factor on the damping of the output biases, which are the fields' levels
    moments: AdamMoments | None = None
