"""Enrichment functions: inputs of the network, beyond the coordinates, that carry the structure of the problem.

They are sin and cos along a periodic axis; sign(φ)·φ^k across a surface φ = 0 where the k-th derivative jumps;
log r or r^(2-d) about a small inclusion; and r^(π/ω) times cos and sin of πθ/ω at a re-entrant corner of angle ω.

Melenk and Babuška, The partition of unity finite element method, 1996; Grisvard, Elliptic Problems in Nonsmooth
Domains, 1985.
"""

import cmath
import math
from dataclasses import dataclass

import numpy as np
import sympy

from pdedsl.problem import AcrossInterface, Inside, Kink, Problem
from pdedsl.problem.geometry import Corner, Shape, reentrant_corners
from pdedsl.problem.regions import input_bounds


@dataclass(frozen=True)
class _Enrichment:
    """Which inclusions and corners get functions."""

    small: float = 0.05  # an inclusion's radius, against the distance to the domain's far corner
    most_corners: int = 64  # each takes about a second to differentiate
    shallow: float = math.radians(195)  # as on a polygonal hole of more than 24 sides
    most_shallow: int = 8  # any more trace a curve


_ENRICHMENT = _Enrichment()


@dataclass(frozen=True)
class Features:
    axes: tuple[int, ...]  # inputs fed as they are
    extra: tuple[sympy.Expr, ...]  # the enrichment functions


def features_of(problem: Problem) -> Features:
    """A periodic coordinate is replaced by its sine and cosine, which makes every derivative periodic too."""
    low, high = input_bounds(problem)
    waves = []
    for axis in problem.periodic:
        phase = 2 * math.pi / (high[axis] - low[axis]) * (problem.inputs[axis] - low[axis])
        waves += [sympy.sin(phase), sympy.cos(phase)]
    kinks = sorted(problem.kinks, key=lambda kink: kink.order)
    axes = tuple(axis for axis in range(len(problem.inputs)) if axis not in problem.periodic)
    at_kinks = [
        feature
        for kink in kinks
        for feature in (_kink_enrichment(problem, kink), *_fundamental_solution(problem, kink))
    ]
    return Features(axes, (*waves, *at_kinks, *_corner_functions(problem)))


def _kink_enrichment(problem: Problem, kink: Kink) -> sympy.Expr:
    """Smooth on each side of the surface, with its first jump in the derivative of the kink's order."""
    level, order = _smooth_level(kink.level), _safe_order(problem, kink)
    height = _saturating(level) ** order
    return sympy.Piecewise((height, level > 0), (-height, True)) * _seam_window(problem, level)


def _saturating(level: sympy.Expr) -> sympy.Expr:
    """`r^2 - a^2` is all but flat across a small disc, where `(r^2 - a^2)/(r^2 + a^2)` goes from -1 to 0."""
    return level / spread if (spread := _spread(level)) else level


def _spread(level: sympy.Expr) -> sympy.Expr | None:
    """`r^2 + a^2`, if the level is of the form `r^2 - a^2`."""
    constant, rest = level.as_independent(*level.free_symbols, as_Add=True)
    return (rest - constant) * -sympy.sign(constant) if constant and (rest * constant).is_nonpositive else None


def _fundamental_solution(problem: Problem, kink: Kink) -> list[sympy.Expr]:
    """Seen from afar, a small disc or slab is a point source, and gives Laplace's fundamental solution."""
    spread = _spread(_smooth_level(kink.level))
    if spread is None or problem.periodic or not (across := len(spread.free_symbols.intersection(problem.space))):
        return []
    spread /= spread.as_independent(*spread.free_symbols, as_Add=True)[0]
    corners = (dict(zip(problem.inputs, corner, strict=True)) for corner in input_bounds(problem))
    if max(abs(complex(spread.evalf(subs=corner))) for corner in corners) < _ENRICHMENT.small**-2:
        return []
    return [sympy.log(spread) if across == 2 else spread ** sympy.Rational(2 - across, 2)]


def _safe_order(problem: Problem, kink: Kink) -> int:
    """Every unknown sees the function. With no interface term to hold it, it must be too smooth to hide a source."""
    if any(term.place == AcrossInterface(kink.level) for term in problem.terms):
        return kink.order
    crossing = {axis for axis, symbol in enumerate(problem.inputs) if symbol in kink.level.free_symbols}
    return max(1, kink.order, *(sum(axis in crossing for axis in axes) for axes in _equation_partials(problem)))


def _equation_partials(problem: Problem) -> list[tuple[int, ...]]:
    equations = [term for term in problem.terms if isinstance(term.place, Inside)]
    return [partial.axes for term in equations for partial in term.partials.values()]


def _seam_window(problem: Problem, level: sympy.Expr) -> sympy.Expr:
    """Fades a kink's function out towards each periodic seam across which its level is not periodic itself."""
    low, high = input_bounds(problem)
    somewhere = {symbol: a + 0.3819 * (b - a) for symbol, a, b in zip(problem.inputs, low, high, strict=True)}
    order = max(map(len, _equation_partials(problem)), default=0)
    window = sympy.S.One
    for axis in problem.periodic:
        symbol, period = problem.inputs[axis], high[axis] - low[axis]
        here, there = (complex(level.evalf(subs=somewhere | {symbol: somewhere[symbol] + s})) for s in (0, period))
        if not cmath.isclose(here, there):
            window *= sympy.sin(math.pi / period * (symbol - low[axis])) ** (2 * order + 2)
    return window


def _smooth_level(level: sympy.Expr) -> sympy.Expr:
    """A function with the same zeros that stays finite on the boundary, where `1/x` or `log(x)` may not."""
    numerator, denominator = level.as_numer_denom()
    level = _without_cone(numerator if denominator.free_symbols else level)
    return sympy.tanh(level) if level.has(sympy.log) else level


def _without_cone(level: sympy.Expr) -> sympy.Expr:
    """`|x| - r` has the same zeros as `|x|^2 - r^2`, which is smooth at the centre."""
    roots = [
        part
        for part in sympy.Add.make_args(level)
        if isinstance(root := part.as_independent(*level.free_symbols)[1], sympy.Abs)
        or (root.is_Pow and root.exp == sympy.S.Half)
    ]
    if len(roots) != 1 or not (rest := level - roots[0]).is_number or rest == 0:
        return level
    return roots[0] ** 2 - rest**2


def note_on_features(problem: Problem) -> str:
    """A sentence on what was left without enrichment functions, if anything was."""
    if not (count := len(_singular_and_smoothed_corners(problem)[1])):
        return ""
    return f"{count} re-entrant corners are too many, or too shallow, to get singular functions; a `ball` needs none."


def _singular_and_smoothed_corners(problem: Problem) -> tuple[list[Corner], list[Corner]]:
    """Along a traced curve the singularities are so weak that functions for them cost more than they gain."""
    if problem.shape is None or problem.periodic or max(map(len, _equation_partials(problem)), default=0) != 2:
        return [], []
    corners = reentrant_corners(problem.shape)
    shallow = [corner for corner in corners if corner.angle < _ENRICHMENT.shallow]
    sharp = [corner for corner in corners if corner.angle >= _ENRICHMENT.shallow]
    singular, smoothed = (corners, []) if len(shallow) <= _ENRICHMENT.most_shallow else (sharp, shallow)
    return (singular, smoothed) if len(singular) <= _ENRICHMENT.most_corners else ([], corners)


def _corner_functions(problem: Problem) -> list[sympy.Expr]:
    """At a re-entrant corner of angle ω, a second-order solution goes like the parts of z^(π/ω)."""
    if problem.shape is None:
        return []
    corners, _ = _singular_and_smoothed_corners(problem)
    functions = []
    for corner in corners:
        x, y = (coordinate - value for coordinate, value in zip(problem.space, corner.point, strict=True))
        cosine, sine = corner.bisector
        along, across = cosine * x + sine * y, cosine * y - sine * x
        square, angle = x**2 + y**2, sympy.atan2(across, along)
        if gap := _gap_behind(problem.shape, corner):
            # The branch cut must not come back into the domain: z/(z + a) ends it inside the hole.
            square /= (along + gap / 2) ** 2 + across**2
            angle -= sympy.atan2(across, along + gap / 2)
        power = math.pi / corner.angle
        functions += [square ** (power / 2) * wave(power * angle) for wave in (sympy.cos, sympy.sin)]
    return functions


def _gap_behind(shape: Shape, corner: Corner) -> float | None:
    """How far the ray that leaves the corner outwards goes before it meets the domain again, if it does."""
    distances = math.dist(*shape.bounds) * np.geomspace(1e-4, 1, 4000)
    inside = shape.contains(np.array(corner.point) - distances[:, None] * np.array(corner.bisector))
    return float(distances[inside.argmax()]) if inside.any() else None
