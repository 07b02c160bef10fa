"""The problem as rows of MathML, which browsers typeset without a script."""

import html
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from xml.etree.ElementTree import Element, tostring

import sympy
from latex2mathml.converter import convert_to_element
from markupsafe import Markup

from pdedsl.language.model import terms_in_divergence_form
from pdedsl.language.printing.abridging import DOTS, folded, is_short, shortened
from pdedsl.language.printing.latex import first_guesses, parameter_ranges, term_rows
from pdedsl.language.printing.names import name_latex
from pdedsl.language.symbolic.text import point_text, shape_text
from pdedsl.language.syntax import limits
from pdedsl.problem import AtRows, Inside, Problem, Term
from pdedsl.problem.geometry import Box

_MOST_ROWS = 24
_LONGEST_PLACE = 70  # characters of LaTeX
_SIGNS, _BEFORE_A_SIGN = ("+", "−"), ("=", "[", "(", ",")


@dataclass(frozen=True)
class Row:
    kind: str
    formula: Markup
    place: str = ""
    note: str = ""


def typeset(problem: Problem) -> list[Row]:
    with limits.room_to_recurse():
        exact = [
            Term("exact", 0, "", Inside(), (sympy.Symbol(name),), (value,), {}) for name, value in problem.exact.items()
        ]
        components = [
            replace(term, left=(left,), right=(right,))
            for term in [*terms_in_divergence_form(problem), *exact]
            for left, right in zip(term.left, term.right, strict=True)
        ]
        rows = [_row(problem, term, number) for number, term in enumerate(components[:_MOST_ROWS], 1)]
    return [*_frame(problem), *rows, *_left_out(len(components))]


def _left_out(count: int) -> list[Row]:
    return [Row("", _mathml(r"\vdots"), note=f"{count - _MOST_ROWS} more; see the model")] * (count > _MOST_ROWS)


def _frame(problem: Problem) -> Iterator[Row]:
    if (shape := problem.shape) is not None:
        names = [name_latex(symbol.name) for symbol in problem.space]
        point = ", ".join(names if len(names) <= 4 else [names[0], r"\dots", names[-1]])
        sides = list(map(point_text, zip(shape.low, shape.high, strict=True))) if isinstance(shape, Box) else []
        membership = rf"({point}) \in \Omega" if len(names) > 1 else rf"{point} \in \Omega"
        if len(sides) > 1 and len(set(sides)) == 1:
            yield Row("domain", _mathml(f"{membership} = {sides[0]}^{{{len(sides)}}}"))
        elif 0 < len(sides) <= 4:
            yield Row("domain", _mathml(f"{membership} = " + r" \times ".join(sides)))
        else:
            yield Row("domain", _mathml(membership), note="Ω = " + _brief(shape_text(shape), 200))
    if problem.time_span is not None:
        yield Row("time", _mathml(rf"{name_latex(str(problem.time))} \in {point_text(problem.time_span)}"))
    for kind, entries in ("parameter", parameter_ranges(problem)), ("infer", first_guesses(problem)):
        yield from (Row(kind, _mathml(each)) for each in entries[:_MOST_ROWS])
        yield from _left_out(len(entries))
    if problem.periodic:
        names = [name_latex(problem.space[axis].name) for axis in problem.periodic]
        yield Row("periodic", _mathml(", ".join(names if len(names) <= 10 else [*names[:3], r"\dots", names[-1]])))


def _row(problem: Problem, term: Term, number: int) -> Row:
    left, right = (folded(problem, term.partials, side) for side in (*term.left, *term.right))
    notes = ["derived from the exact solution"] if term.manufactured else []
    notes += term.place.files if isinstance(term.place, AtRows) else ()
    if term.manufactured and not is_short(right):
        right = sympy.Symbol(f"f_{{{number}}}")
    left, right = shortened(left), shortened(right)
    if left.has(DOTS) or right.has(DOTS):
        notes.append("abridged")
    (latex,) = term_rows(problem, replace(term, left=(left,), right=(right,)))
    relation, _, place = latex.partition(" && ")
    # A part that the model names, such as `holes`, is expanded in the LaTeX.
    as_written = re.search(r"\b(on|where|at)\b.*", term.statement) if len(place) > _LONGEST_PLACE else None
    shown_place = _brief(as_written[0], 40) if as_written else _mathml(place if len(place) < 1000 else r"\dots")
    return Row(term.kind, _mathml(relation.replace(" &= ", " = ")), shown_place, "; ".join(notes))


def _brief(text: str, width: int) -> str:
    return textwrap.shorten(text, width, placeholder=" …")


def _mathml(latex: str) -> Markup:
    """A `math` element for each term, since browsers break lines only between elements."""
    if not latex:
        return Markup()
    (row,) = convert_to_element(latex)
    # The library's own serialiser unescapes the text, which would let `<` through as markup.
    for element in row.iter():
        element.text = element.text and html.unescape(element.text).replace(r"\_", "_")
    pieces: list[Element] = []
    for index, element in enumerate(row):
        is_unary = element.text in _SIGNS and (not index or row[index - 1].text in _BEFORE_A_SIGN)
        starts_a_term = element.text in (*_SIGNS, "=") and not is_unary
        if is_unary or starts_a_term:
            element.set("form", "prefix" if is_unary else "infix")
        if starts_a_term or not pieces:
            pieces.append(Element("math", displaystyle="true"))
        pieces[-1].append(element)
    return Markup("<wbr>".join(tostring(piece, encoding="unicode") for piece in pieces))
