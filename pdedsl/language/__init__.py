"""The front end: from the text of a `.pde` model to a checked `Problem`. It never imports torch."""

from pdedsl.language.diagnostics import ModelError
from pdedsl.language.latex import to_latex
from pdedsl.language.listing import to_text
from pdedsl.language.printing import expression_text
from pdedsl.language.reading import load, parse, read_expression

__all__ = ["ModelError", "expression_text", "load", "parse", "read_expression", "to_latex", "to_text"]
