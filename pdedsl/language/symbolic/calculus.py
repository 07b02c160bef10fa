"""Total derivatives of expressions in the unknowns, which never lose a delta function.

Each partial derivative of an unknown is a plain symbol. The derivative of something that jumps is kept whole, as a
placeholder for a `Jump`, until the statement it ends up in turns it into an interface condition or refuses it.
An integral over space is likewise a placeholder, for an `Integral`.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import sympy

from pdedsl.language.symbolic import algebra
from pdedsl.language.symbolic.algebra import symbols_in
from pdedsl.language.symbolic.derivatives import Derivation
from pdedsl.language.symbolic.probes import Probes
from pdedsl.language.symbolic.switches import jump_levels
from pdedsl.language.symbolic.text import IntegralSign, MeanSign, brief_text
from pdedsl.language.syntax import limits
from pdedsl.language.syntax.diagnostics import Refusal
from pdedsl.language.syntax.source import Span
from pdedsl.problem import Partial, Problem
from pdedsl.problem.geometry import Ball, Product, Shape


@dataclass(frozen=True)
class Jump:
    """The derivative of `body` along `axis`, which has a delta function on each of `levels`."""

    body: sympy.Expr
    axis: int
    levels: tuple[sympy.Expr, ...]
    depth: int  # how many derivatives deep the jump lies
    span: Span


@dataclass(frozen=True)
class Integral:
    body: sympy.Expr
    is_mean: bool

    @property
    def printable(self) -> sympy.Expr:
        return (MeanSign if self.is_mean else IntegralSign)(self.body)


class Calculus:
    def __init__(self, frame: Problem, budget: limits.Budget, name_of: Callable[[str, Sequence[int]], str]) -> None:
        self.frame = frame
        self.probes = Probes(frame)
        self.partials: dict[sympy.Symbol, Partial] = {}
        self._symbols: dict[Partial, sympy.Symbol] = {}
        self._jumps: dict[sympy.Symbol, Jump] = {}
        self._placeholders: dict[tuple[sympy.Expr, int], sympy.Symbol] = {}
        self._integrals: dict[Integral, sympy.Symbol] = {}
        self._along: dict[int, Derivation] = {}
        self._normal = frozenset(frame.normal)
        self._budget = budget
        self._name_of = name_of

    def join_faces(self, periodic: tuple[int, ...]) -> None:
        """From now on the faces of these axes are no part of the boundary."""
        self.frame = self.probes.frame = replace(self.frame, periodic=periodic)

    def symbol(self, unknown: int, axes: Iterable[int] = ()) -> sympy.Symbol:
        partial = Partial(unknown, tuple(sorted(axes)))
        if partial not in self._symbols:
            limits.check_order(len(partial.axes))
            symbol = sympy.Symbol(self._name_of(self.frame.fields[unknown], partial.axes), real=True)
            self._symbols[partial], self.partials[symbol] = symbol, partial
        return self._symbols[partial]

    def partials_in(self, *expressions: sympy.Basic) -> dict[sympy.Symbol, Partial]:
        found = self.partials.keys() & frozenset().union(*map(symbols_in, expressions))
        return {symbol: self.partials[symbol] for symbol in sorted(found, key=self.partials.__getitem__)}

    def unknowns_in(self, *expressions: sympy.Basic) -> dict[sympy.Symbol, Partial]:
        """The partials without the inferred constants."""
        partials = self.partials_in(*expressions).items()
        return {symbol: partial for symbol, partial in partials if partial.unknown < len(self.frame.unknowns)}

    def inferred_in(self, *expressions: sympy.Basic) -> list[sympy.Symbol]:
        partials = self.partials_in(*expressions).items()
        return [symbol for symbol, partial in partials if partial.unknown >= len(self.frame.unknowns)]

    def integral(self, body: sympy.Expr, is_mean: bool) -> sympy.Expr:
        self.refuse_deltas(body)
        if self.integrals_in(body):
            raise Refusal("an integral cannot hold another", "give the inner one a constraint of its own")
        if body == 0:
            return body
        return self._integrals.setdefault(Integral(body, is_mean), sympy.Dummy("integral", real=True))

    def integrals_in(self, *expressions: sympy.Basic) -> dict[sympy.Symbol, Integral]:
        found = frozenset().union(*map(symbols_in, expressions))
        return {symbol: integral for integral, symbol in self._integrals.items() if symbol in found}

    def jumps_in(self, *expressions: sympy.Basic) -> dict[sympy.Symbol, Jump]:
        found = frozenset().union(*map(symbols_in, expressions))
        return {symbol: jump for symbol, jump in self._jumps.items() if symbol in found}

    def derivative(self, expression: sympy.Expr, axis: int, span: Span) -> sympy.Expr:
        if (expression, axis) in self._placeholders:
            return self._placeholders[expression, axis]
        if axis < len(self.frame.space) and not self._normal.isdisjoint(symbols_in(expression)):
            self._require_flat_boundary()
        inner = self.jumps_in(expression).values() if self._jumps else ()
        levels = [*(level for jump in inner for level in jump.levels), *self.delta_levels(expression, axis)]
        if not levels:
            return self.classical(expression, axis)
        depth = 1 + max((jump.depth for jump in inner), default=0)
        limits.check_order(depth)
        placeholder = self._placeholders[expression, axis] = sympy.Dummy("jump", real=True)
        self._jumps[placeholder] = Jump(expression, axis, tuple(dict.fromkeys(levels)), depth, span)
        return placeholder

    def classical(self, expression: sympy.Expr, axis: int) -> sympy.Expr:
        """The derivative on either side of any jump."""
        coordinate = self.frame.inputs[axis]
        if axis not in self._along:
            self._along[axis] = Derivation({coordinate}, lambda symbol: self._rate(symbol, axis), self._budget)
        derivation = self._along[axis]
        derivation.varying.update(self.partials.keys() & symbols_in(expression), self._integrals.values())
        return derivation(expression)

    def piece_by_piece(self, expression: sympy.Basic) -> sympy.Basic:
        """With each placeholder replaced by the classical derivative."""
        jumps = self.jumps_in(expression)
        pieces = {symbol: self.classical(self.piece_by_piece(jump.body), jump.axis) for symbol, jump in jumps.items()}
        return algebra.substitute(expression, pieces) if pieces else expression

    def unexpanded(self, expression: sympy.Expr) -> sympy.Expr:
        """With each placeholder replaced by an unevaluated derivative, which only the printers understand."""
        jumps = self.jumps_in(expression).items()
        inputs = self.frame.inputs
        return algebra.substitute(
            expression,
            {symbol: sympy.Derivative(self.unexpanded(jump.body), inputs[jump.axis]) for symbol, jump in jumps},
        )

    def delta_levels(self, expression: sympy.Expr, axis: int) -> list[sympy.Expr]:
        """The surfaces on which the derivative along `axis` has a delta function."""
        met = [level for level in jump_levels(expression) if self._varies(level, axis)]
        if not met:
            return []
        limits.check_surfaces(len(met))
        self._budget.spend(len(met) * sum(len(part.args) for part in algebra.parts_of(expression)) / 4)
        partials = self.partials_in(expression).values()
        # For a flux, an interface too many costs nothing, so the numerical test is not trusted to rule one out.
        if axis < len(self.frame.space) and any(each.axes for each in partials) and all(map(self.probes.is_fixed, met)):
            return list(filter(self.probes.crosses, met))
        # The size of an unknown is not known yet, so no summand may drown out another.
        summands = sympy.Add.make_args(expression) if partials else [expression]
        return [level for level in met if any(self.probes.jumps(summand, level) for summand in summands)]

    def refuse_deltas(self, *expressions: sympy.Basic) -> None:
        for jump in self.jumps_in(*expressions).values():
            raise delta_refusal(jump)

    def _require_flat_boundary(self) -> None:
        """On flat faces the normal is a constant. On a sphere its derivative depends on how it is extended."""
        if not _is_flat(self.frame.shape):
            help = "keep it outside the derivative, as in `dot(dot(hessian(u), normal), normal)`"
            raise Refusal("on a curved boundary, a derivative of `normal` has more than one reading", help)

    def _varies(self, level: sympy.Expr, axis: int) -> bool:
        return self.frame.inputs[axis] in symbols_in(level) or bool(self.unknowns_in(level))

    def _rate(self, symbol: sympy.Symbol, axis: int) -> sympy.Expr:
        if symbol == self.frame.inputs[axis]:
            return sympy.S.One
        partial = self.partials.get(symbol)
        if partial and partial.unknown < len(self.frame.unknowns):
            return self.symbol(partial.unknown, (*partial.axes, axis))
        if partial or axis < len(self.frame.space):
            return sympy.S.Zero
        integral = self.integrals_in(symbol)[symbol]
        if self.delta_levels(integral.body, axis):
            raise Refusal("this differentiates an integral of something that jumps", "smooth the jump with `tanh`")
        return self.integral(self.classical(integral.body, axis), integral.is_mean)


def _is_flat(shape: Shape | None) -> bool:
    atoms = shape.atoms if shape else ()
    return all(
        _is_flat(atom.a) and _is_flat(atom.b)
        if isinstance(atom, Product)
        else not isinstance(atom, Ball) or atom.dimension == 1
        for atom in atoms
    )


def delta_refusal(jump: Jump, help: str = "") -> Refusal:
    usual = "a coefficient may jump only inside a divergence, as in `div(k*grad(u))`; otherwise smooth it with `tanh`"
    where = f"where {brief_text(jump.levels[0])} = 0"
    return Refusal(f"this derivative contains a delta function {where}", help or usual, jump.span)
