"""What an optimiser carries from one set of points to the next."""

from dataclasses import dataclass

from pdedsl.engine.optimisers.adam import AdamMoments


@dataclass
class OptimizerMemory:
    steps: int = 0
    damping: float = 0.0
    lost_in_rounding: float = 0.0  # a damping under this is
    caution: float = 1.0  # the factor on the damping of the fields' levels
    moments: AdamMoments | None = None
