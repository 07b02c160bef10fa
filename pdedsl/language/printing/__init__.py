"""A problem as text, LaTeX and MathML."""
