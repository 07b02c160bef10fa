"""The equations and conditions of a problem as LaTeX."""

from collections.abc import Callable, Mapping
from itertools import groupby
from typing import Any

import sympy
from sympy.printing.latex import LatexPrinter
from sympy.printing.precedence import PRECEDENCE

from pdedsl.language.model import terms_in_divergence_form
from pdedsl.language.printing.abbreviations import LONGEST_PART, Abbreviations
from pdedsl.language.printing.names import name_latex
from pdedsl.language.symbolic.text import IntegralSign, MeanSign, expression_text, number_text, point_text, shape_text
from pdedsl.language.syntax import limits
from pdedsl.language.syntax.diagnostics import counted, shortened
from pdedsl.problem import MEASURED, AcrossInterface, AtPoint, AtRows, AtTime, OnBoundary, OverSpace, Problem, Term
from pdedsl.problem.geometry import Part, Plane
from pdedsl.support.tex import for_pdflatex

_ROWS_A_PAGE = 30


class _Printer(LatexPrinter):
    def __init__(self, names: Mapping[sympy.Symbol, str], space: str, abbreviations: Abbreviations | None) -> None:
        super().__init__({"symbol_names": names, "order": "none", "mul_symbol": space})
        self._abbreviations = abbreviations
        self._sums: dict[sympy.Expr, str] = {}

    def _print(self, part: Any, **keywords: Any) -> str:
        text = super()._print(part, **keywords)
        if self._abbreviations is None or len(text) <= LONGEST_PART:
            return text
        if isinstance(part, sympy.Add):
            first, *others = map(self._print, part.args)
            return self._abbreviations.name([first, *(each if each[0] == "-" else f"+ {each}" for each in others)])
        if isinstance(part, sympy.Mul):
            first, *others = (self.parenthesize(each, PRECEDENCE["Add"]) for each in part.args)
            return self._abbreviations.name([first, *(rf"\cdot {each}" for each in others)])
        return self._abbreviations.name([text])

    def _print_Symbol(self, symbol: sympy.Symbol, style: str = "plain") -> str:
        """No name of a model has a brace, so one that has is LaTeX already."""
        if symbol in self._settings["symbol_names"]:
            return self._settings["symbol_names"][symbol]
        return symbol.name if "{" in symbol.name else name_latex(symbol.name)

    def _print_Add(self, expression: sympy.Expr, order: str | None = None) -> str:
        """A source in d dimensions repeats one sum of d terms d times."""
        if expression not in self._sums:
            self._sums[expression] = super()._print_Add(expression, order)
        return self._sums[expression]

    def _print_Derivative(self, derivative: sympy.Derivative) -> str:
        operator = "".join(rf"\partial_{{{self._print(variable)}}}" for variable in derivative.variables)
        return rf"{operator}\left[{self._print(derivative.expr)}\right]"

    def _print_IntegralSign(self, integral: IntegralSign | MeanSign) -> str:
        (body,) = integral.args
        return rf"\int_{{\Omega}} {self.parenthesize(body, PRECEDENCE['Add'])} \, d\Omega"

    def _print_MeanSign(self, mean: MeanSign) -> str:
        return rf"\frac{{1}}{{|\Omega|}} {self._print_IntegralSign(mean)}"

    def _print_Rational(self, number: sympy.Rational) -> str:
        text = expression_text(number)
        return super()._print_Rational(number) if "/" in text or "e" in text else text


def to_latex(problem: Problem) -> str:
    """One `align*` environment, with a row for each component of each term."""
    abbreviations = Abbreviations()
    with limits.room_to_recurse():
        rows = [row for term in terms_in_divergence_form(problem) for row in term_rows(problem, term, abbreviations)]
    for coordinate in (name_latex(problem.space[axis].name) for axis in problem.periodic):
        rows.append(rf"&\text{{periodic in }} {coordinate}")
    rows += (rf"&\text{{for all }} {each}" for each in parameter_ranges(problem))
    rows += (rf"&\text{{find }} {each}" for each in first_guesses(problem))
    rows += abbreviations.rows()
    row_end = r" \displaybreak[0]" * (len(rows) > _ROWS_A_PAGE) + " \\\\\n"
    return for_pdflatex("\\begin{align*}\n" + row_end.join(rows) + "\n\\end{align*}\n")


def parameter_ranges(problem: Problem) -> list[str]:
    """Neighbours with the same range share an entry."""
    entries = []
    for ends, group in groupby(problem.parameters, lambda parameter: (parameter.low, parameter.high)):
        names = [name_latex(parameter.symbol.name) for parameter in group]
        listed = ", ".join(names if len(names) <= 4 else [names[0], r"\dots", names[-1]])
        entries.append(rf"{listed} \in {point_text(ends)}")
    return entries


def first_guesses(problem: Problem) -> list[str]:
    guesses = ((name_latex(name), number_text(guess)) for name, guess in problem.inferred.items())
    return [rf"{name} \text{{, starting from {guess}}}" for name, guess in guesses]


def term_rows(problem: Problem, term: Term, abbreviations: Abbreviations | None = None) -> list[str]:
    # Side by side, two words would read as one.
    has_words = any(name_latex(str(name)).startswith(r"\text") for name in (*problem.inputs, *problem.fields))
    space = r" \, " if has_words else " "
    names = {component: f"n_{{{index}}}" for index, component in enumerate(problem.normal, 1)}
    for symbol, (unknown, axes) in term.partials.items():
        subscript = space.join(name_latex(problem.inputs[axis].name) for axis in axes)
        stem = name_latex(problem.fields[unknown])
        names[symbol] = stem if not axes else f"({stem})_{{{subscript}}}" if "_" in stem else f"{stem}_{{{subscript}}}"

    names[MEASURED] = r"\text{measured}"
    written = _Printer(names, space, abbreviations).doprint
    place = _place(problem, term, written)
    if isinstance(term.place, OnBoundary) and term.place.selection.test != sympy.true:
        place += rf" \text{{ where }} {written(term.place.selection.test)}"
    template = r"\left[\!\left[ {} \right]\!\right]" if isinstance(term.place, AcrossInterface) else "{}"
    sides = zip(term.left, term.right, strict=True)
    return [f"{template.format(written(left))} &= {written(right)} && {place}".rstrip(" &") for left, right in sides]


def _place(problem: Problem, term: Term, written: Callable[[sympy.Basic], str]) -> str:
    match term.place:
        case AtTime(time):
            return rf"\text{{at }} {name_latex(str(problem.time))} = {number_text(time)}"
        case AtPoint(point):
            return rf"\text{{at }} ({', '.join(map(number_text, point))})"
        case OverSpace():
            return ""
        case AtRows(points):
            return rf"\text{{at {counted(len(points), 'point')}}}"
        case AcrossInterface(level):
            return rf"\text{{across }} {written(sympy.Add(*level.as_ordered_terms(), evaluate=False))} = 0"
        case OnBoundary(selection, rest_of):
            parts = [_part(problem, part) for part in selection.parts] + [r"\text{the rest}"] * (rest_of is not None)
            if len("".join(parts)) > 2 * LONGEST_PART:
                parts = [parts[0], rf"\text{{and {len(parts) - 1} more}}"]
            return r"\text{on } " + (r",\ ".join(parts) or r"\partial\Omega")
    return r"\text{in } \Omega" if problem.space else ""


def _part(problem: Problem, part: Part) -> str:
    if isinstance(part, Plane):
        return f"{name_latex(problem.space[part.axis].name)} = {number_text(part.value)}"
    return rf"\texttt{{{shortened(shape_text(part), LONGEST_PART)}}}"
