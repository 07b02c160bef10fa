"""KRnet, the normalising flow that deep adaptive sampling uses, as a density on the unit cube."""

from pdedsl.engine.sampling.krnet.flow import QUICK_BATCH, Flow, normal_log_density
from pdedsl.engine.sampling.krnet.layers import MARGIN

__all__ = ["MARGIN", "QUICK_BATCH", "Flow", "normal_log_density"]
