"""The equations and conditions of a problem as LaTeX."""

from collections.abc import Mapping
from itertools import groupby

import sympy
from sympy.printing.latex import LatexPrinter
from sympy.printing.precedence import PRECEDENCE

from pdedsl.geometry import Part, Plane
from pdedsl.language import limits
from pdedsl.language.diagnostics import counted
from pdedsl.language.model import terms_in_divergence_form
from pdedsl.language.printing import IntegralSign, MeanSign, expression_text, number_text, point_text, shape_text
from pdedsl.problem import MEASURED, AcrossInterface, AtPoint, AtRows, AtTime, OnBoundary, OverSpace, Problem, Term


class _Printer(LatexPrinter):
    def __init__(self, symbol_names: Mapping[sympy.Symbol, str]) -> None:
        super().__init__({"symbol_names": symbol_names, "order": "none"})
        self._sums: dict[sympy.Expr, str] = {}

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
    with limits.room_to_recurse():
        rows = [row for term in terms_in_divergence_form(problem) for row in _rows(problem, term)]
    for coordinate in (sympy.latex(problem.space[axis]) for axis in problem.periodic):
        rows.append(rf"&\text{{periodic in }} {coordinate}")
    rows += (rf"&\text{{for all }} {each}" for each in parameter_ranges(problem))
    rows += (rf"&\text{{find }} {each}" for each in first_guesses(problem))
    return "\\begin{align*}\n" + " \\\\\n".join(rows) + "\n\\end{align*}\n"


def parameter_ranges(problem: Problem) -> list[str]:
    """Neighbours with the same range share an entry."""
    entries = []
    for ends, group in groupby(problem.parameters, lambda parameter: (parameter.low, parameter.high)):
        names = [sympy.latex(parameter.symbol) for parameter in group]
        listed = ", ".join(names if len(names) <= 4 else [names[0], r"\dots", names[-1]])
        entries.append(rf"{listed} \in {point_text(ends)}")
    return entries


def first_guesses(problem: Problem) -> list[str]:
    guesses = ((sympy.latex(sympy.Symbol(name)), number_text(guess)) for name, guess in problem.inferred.items())
    return [rf"{name} \text{{, starting from {guess}}}" for name, guess in guesses]


def _rows(problem: Problem, term: Term) -> list[str]:
    names = {component: f"n_{{{index}}}" for index, component in enumerate(problem.normal, 1)}
    for symbol, (unknown, axes) in term.partials.items():
        subscript = " ".join(sympy.latex(problem.inputs[axis]) for axis in axes)
        stem = sympy.latex(sympy.Symbol(problem.fields[unknown]))
        names[symbol] = stem if not axes else f"({stem})_{{{subscript}}}" if "_" in stem else f"{stem}_{{{subscript}}}"

    names[MEASURED] = r"\text{measured}"
    written = _Printer(names).doprint
    place = _place(problem, term)
    if isinstance(term.place, OnBoundary) and term.place.selection.test != sympy.true:
        place += rf" \text{{ where }} {written(term.place.selection.test)}"
    template = r"\left[\!\left[ {} \right]\!\right]" if isinstance(term.place, AcrossInterface) else "{}"
    sides = zip(term.left, term.right, strict=True)
    return [f"{template.format(written(left))} &= {written(right)} && {place}".rstrip(" &") for left, right in sides]


def _place(problem: Problem, term: Term) -> str:
    match term.place:
        case AtTime(time):
            return rf"\text{{at }} {sympy.latex(problem.time)} = {number_text(time)}"
        case AtPoint(point):
            return rf"\text{{at }} ({', '.join(map(number_text, point))})"
        case OverSpace():
            return ""
        case AtRows(points):
            return rf"\text{{at {counted(len(points), 'point')}}}"
        case AcrossInterface(level):
            return rf"\text{{across }} {sympy.latex(level)} = 0"
        case OnBoundary(selection, rest_of):
            parts = [_part(problem, part) for part in selection.parts] + [r"\text{the rest}"] * (rest_of is not None)
            return r"\text{on } " + (r",\ ".join(parts) or r"\partial\Omega")
    return r"\text{in } \Omega" if problem.space else ""


def _part(problem: Problem, part: Part) -> str:
    if isinstance(part, Plane):
        return f"{sympy.latex(problem.space[part.axis])} = {number_text(part.value)}"
    return rf"\texttt{{{shape_text(part)}}}"
