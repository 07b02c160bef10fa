"""The front end: from the text of a `.pde` model to a checked `Problem`. It never imports torch."""

from pdedsl.language.printing.latex import to_latex
from pdedsl.language.printing.listing import to_text
from pdedsl.language.reading import load, parse, read_expression
from pdedsl.language.symbolic.text import expression_text
from pdedsl.language.syntax.diagnostics import ModelError

__all__ = ["ModelError", "expression_text", "load", "parse", "read_expression", "to_latex", "to_text"]
