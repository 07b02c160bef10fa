"""Finds formulas that have no real, finite value on a whole part of the place where they are used."""

from collections.abc import Sequence

import numpy as np
import sympy

from pdedsl.language.symbolic.agreement import point_name
from pdedsl.language.symbolic.algebra import parts_of, substitute, symbols_in
from pdedsl.language.symbolic.calculus import Calculus
from pdedsl.language.symbolic.numeric import Values, columns_of
from pdedsl.language.symbolic.text import brief_text
from pdedsl.language.syntax.diagnostics import Refusal, Report
from pdedsl.language.syntax.source import Span
from pdedsl.problem import VOLUME, AtTime, Inside, OverSpace, Place

_OVERFLOWING_SHARE = 0.02


def check_real(expressions: Sequence[sympy.Expr], place: Place, span: Span, calculus: Calculus, report: Report) -> None:
    """A singularity at isolated points or on the boundary is valid, so only a margin beyond rounding counts."""
    if isinstance(place, OverSpace):
        expressions, place = [substitute(each, {VOLUME: sympy.S.One}) for each in expressions], Inside()
    parts = list(parts_of(*expressions))
    if {sympy.I, sympy.zoo, sympy.nan}.intersection(parts):
        raise Refusal("part of this is complex or divides by zero", span=span)
    margins = {part: margin for part in parts if (margin := _margin(part)) is not None}
    margins = {part: margin for part, margin in margins.items() if calculus.probes.is_fixed(margin)}
    if not margins and not isinstance(place, Inside | AtTime):
        return
    points, _, normals, _ = calculus.probes.on(place)
    unknowns = dict.fromkeys(calculus.partials_in(*expressions), np.ones(len(points)))
    values = Values(columns_of(calculus.frame, points, normals) | unknowns)
    for part, margin in margins.items():
        if not np.any(values(margin) < 0):
            continue
        # Under an `if` that guards it, the bad value never reaches the result.
        reached = np.any([np.isnan(values(expression)) for expression in expressions], axis=0)
        complex_at = reached & np.isnan(values(part)) & (values(margin) < -values.noise(margin))
        if complex_at.any():
            where = point_name(calculus.frame, points[np.argmin(np.where(complex_at, values(margin), 0))])
            help = "keep its argument in range with `abs`, `max` or `if`; complex fields are not supported yet"
            raise Refusal(f"`{brief_text(part)}` is complex at {where}", help, span)
    if isinstance(place, Inside):
        data = [
            each
            for whole in expressions
            for each in sympy.Add.make_args(whole)
            if symbols_in(each).isdisjoint(unknowns)
        ]
        lost = np.any([~np.isfinite(values(each)) for each in data], axis=0)
        if np.mean(lost) > _OVERFLOWING_SHARE:
            message = f"this overflows floating point at {point_name(calculus.frame, points[np.argmax(lost)])}"
            report.warn(span, message, "rewrite it so that no part exceeds 1e308, as `exp(a - b)` for `exp(a)/exp(b)`")


def _margin(part: sympy.Basic) -> sympy.Expr | None:
    """What must not be negative for this function to be real."""
    if isinstance(part, sympy.log) or (part.is_Pow and not part.exp.is_Integer):
        return part.args[0]
    return 1 - part.args[0] ** 2 if isinstance(part, sympy.asin | sympy.acos) else None
