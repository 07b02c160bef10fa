"""From a SymPy problem to torch code: which derivatives are needed, and the generated module."""

from pdedsl.lowering.system import Lowered, lower, lower_exact, lower_formula, lower_unknowns

__all__ = ["Lowered", "lower", "lower_exact", "lower_formula", "lower_unknowns"]
