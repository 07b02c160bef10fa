"""Holds the exact solution against every statement, so that errors are never reported against a wrong answer."""

from collections.abc import Sequence
from contextlib import suppress

import sympy

from pdedsl.language.checks.quadrature import gap_of_means
from pdedsl.language.semantics.exact import ExactSolution
from pdedsl.language.semantics.terms import Stated
from pdedsl.language.symbolic import algebra
from pdedsl.language.symbolic.agreement import DISAGREES, NOTICEABLE, gap_across_period, gap_between
from pdedsl.language.symbolic.calculus import Calculus
from pdedsl.language.symbolic.text import brief_text
from pdedsl.language.syntax.diagnostics import Refusal, Report
from pdedsl.problem import AcrossInterface, AtTime, Inside, Kink, OverSpace, Partial, Place


def check_against_exact(
    stated: Stated, exact: ExactSolution, interfaces: Sequence[Kink], calculus: Calculus, report: Report
) -> None:
    term = stated.term
    if not exact.covers(*term.left, *term.right):
        return
    if isinstance(term.place, AcrossInterface):
        _check_flux(stated, term.place.level, exact, calculus)
    elif not term.manufactured:
        _check_explicit(stated, exact, calculus, report)
    elif isinstance(term.place, Inside | AtTime):
        for partial in term.partials.values():
            _refuse_delta_in_source(stated, partial, exact, interfaces, calculus)


def check_periodic(
    unknown: int, exact: ExactSolution, stated: Sequence[Stated], calculus: Calculus, report: Report
) -> None:
    """The slope counts only where an equation differentiates it again."""
    read = [partial for each in stated for partial in each.term.partials.values() if partial.unknown == unknown]
    for axis in calculus.frame.periodic:
        for axes in [(), (axis,)][: 1 + any(partial.axes.count(axis) > 1 for partial in read)]:
            gap = None
            with report.checking(exact.statements[unknown].span, "the period of the exact solution"):
                gap = gap_across_period(exact.of(Partial(unknown, axes)), axis, calculus.probes)
            if gap and gap.size > DISAGREES:
                values = f"`{calculus.symbol(unknown, axes)}` is {gap.left} at {gap.where} and {gap.right} opposite"
                raise Refusal(f"the exact solution is not periodic in `{calculus.frame.space[axis]}`: {values}")


def _check_explicit(stated: Stated, exact: ExactSolution, calculus: Calculus, report: Report) -> None:
    term, relation = stated.term, stated.node.children[0]
    is_equation = term.kind == "equation"
    noun = "equation" if is_equation else "condition"
    for index, (left, right) in enumerate(zip(term.left, term.right, strict=True)):
        gap = None
        with report.checking(relation.span, "the exact solution"):
            summands = [[exact.applied(each) for each in sympy.Add.make_args(side)] for side in (left, right)]
            if isinstance(term.place, OverSpace):
                gap = gap_of_means(exact.applied(left), exact.applied(right), calculus.probes)
            else:
                gap = gap_between(summands[0], summands[1], term.place, calculus.probes, balance=is_equation)
        if gap is None or gap.size <= NOTICEABLE:
            continue
        subject = f"component {index + 1} of this {noun}" if len(term.left) > 1 else f"this {noun}"
        evidence = (
            f"at {gap.where} " * bool(gap.where) + f"the left side is {gap.left} and the right side is {gap.right}"
        )
        if gap.size <= DISAGREES:
            message = f"the exact solution satisfies {subject} only to {gap.size:.0e}: {evidence}"
            report.warn(relation.span, message, "errors reported against it will level off near that size")
            continue
        if isinstance(term.place, OverSpace):
            help = "scale or shift the exact solution, or write `= exact` to derive the right side"
            raise Refusal(f"the exact solution does not satisfy {subject}: {evidence}", help, relation.span)
        kept = sympy.Add(*(each for each in sympy.Add.make_args(right) if calculus.partials_in(each)))
        fit = brief_text(kept + _at_its_time(exact.applied(left - kept), term.place, calculus))
        derive = f"`= {'manufactured' if is_equation else 'exact'}` derives it"
        help = (
            f"the right side that fits is long; {derive}"
            if fit == "..."
            else f"the right side that fits is `{fit}`; {derive}"
        )
        raise Refusal(f"the exact solution does not satisfy {subject}: {evidence}", help, relation.span)


def _at_its_time(expression: sympy.Expr, place: Place, calculus: Calculus) -> sympy.Expr:
    with suppress(Refusal):  # a solution may be singular at the first time
        if isinstance(place, AtTime):
            return algebra.substitute(expression, {calculus.frame.time: algebra.from_float(place.time)})
    return expression


def _check_flux(stated: Stated, level: sympy.Expr, exact: ExactSolution, calculus: Calculus) -> None:
    normal = {component: calculus.classical(level, axis) for axis, component in enumerate(calculus.frame.normal)}
    for flux in stated.term.left:
        if calculus.probes.jumps(exact.applied(algebra.substitute(flux, normal)), level, DISAGREES):
            raise Refusal(
                f"the exact solution leaves a delta function in this equation where {brief_text(level)} = 0",
                "its flux jumps there; give one whose slope changes against the coefficient",
                stated.node.children[0].span,
            )


def _refuse_delta_in_source(
    stated: Stated, partial: Partial, exact: ExactSolution, interfaces: Sequence[Kink], calculus: Calculus
) -> None:
    """On an interface the solution is meant to bend, and its flux is checked instead."""
    for order, axis in enumerate(partial.axes):
        lower = partial._replace(axes=partial.axes[:order])
        for level in calculus.delta_levels(exact.of(lower), axis):
            bends = (sympy.sign(kink.level, evaluate=False) for kink in interfaces if kink.order <= order)
            if not any(calculus.probes.jumps(side, level) for side in bends):
                raise Refusal(
                    f"the derived data would contain a delta function where {brief_text(level)} = 0",
                    f"`{calculus.symbol(*lower)}` of the exact solution jumps there; choose a smoother solution",
                    stated.node.children[0].children[1].span,
                )
