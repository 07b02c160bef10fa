"""KRnet, the normalising flow of Tang, Wan and Yang, as a density on the unit cube."""

from pdedsl.engine.krnet.flow import Flow, normal_log_density

__all__ = ["Flow", "normal_log_density"]
