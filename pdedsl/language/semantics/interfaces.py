"""What an equation demands of the solution on the surfaces where its coefficients switch.

If k jumps, `div(k*grad(u))` holds a delta function of strength [k*dn(u)]. Nothing else in the equation can balance
it, so the equation is equivalent to its classical form on either side together with a continuous normal flux.
"""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import sympy

from pdedsl.language.semantics.terms import Stated
from pdedsl.language.symbolic.algebra import symbols_in
from pdedsl.language.symbolic.calculus import Calculus, Jump, delta_refusal
from pdedsl.language.symbolic.derivatives import coefficients_of
from pdedsl.language.symbolic.numeric import Values, columns_of
from pdedsl.language.symbolic.switches import Switch, jump_levels, switches
from pdedsl.language.symbolic.text import brief_text
from pdedsl.language.syntax import limits
from pdedsl.language.syntax.diagnostics import Refusal, Report
from pdedsl.problem import AcrossInterface, Kink, Partial, Term


class Interfaces:
    def __init__(self, equations: Sequence[Stated], calculus: Calculus, report: Report) -> None:
        self._equations = equations
        self._calculus = calculus
        self._report = report
        self._space = range(len(calculus.frame.space))
        self.orders: dict[sympy.Expr, int] = {}  # for each interface, the lowest derivative that may jump
        self.terms: list[Stated] = []
        self._accepted: list[Stated] = []
        for equation in equations:
            with report.attempt(equation.node.span):
                limits.check_surfaces(len(_switches_of(equation.term)))
                for balance in equation.balances:
                    self._note_levels(balance)
                self._accepted.append(equation)
        # The other equations of a system get a flux too: their unknowns are free to bend at the interface as well.
        for equation in self._accepted:
            with report.attempt(equation.node.span):
                self.terms += [term for level in self.orders if (term := self._term(equation, level))]

    def kinks(self) -> tuple[Kink, ...]:
        orders, probes = dict(self.orders), self._calculus.probes
        for term in (equation.term for equation in self._accepted):
            for level, continuous in _switches_of(term):
                if probes.is_fixed(level) and probes.crosses(level):
                    axes = self._space if self._is_spatial(level) else self._axes_of(level)
                    order = self._highest(term.left + term.right, axes)
                    # An ODE at each point of space inherits a jump of its source, but one in time is still integrated.
                    order = order or self._highest(term.left + term.right, self._axes_of(level))
                    orders[level] = min(order + continuous, orders.get(level, order + continuous))
        return tuple(Kink(level, order) for level, order in orders.items())

    def report_limits(self) -> None:
        frame = self._calculus.frame
        for interface in self.terms:
            span = interface.node.children[0].span
            read = self._calculus.unknowns_in(*interface.term.left).values()
            for unknown in {each.unknown for each in read if not each.axes}:
                if self._is_pressure(Partial(unknown, (0,)), self._space):
                    message = f"`{frame.unknowns[unknown]}` is taken to be continuous across the interface"
                    self._report.warn(span, message, "a pressure that jumps is not supported yet")
            for axis in frame.periodic:
                if any(self._differs_across_period(flux, axis) for flux in interface.term.left):
                    message = f"the coefficient jumps where the two ends of `{frame.space[axis]}` are joined"
                    self._report.error(
                        span,
                        message,
                        "slopes are periodic, so the flux is not; shift the cell until both ends lie in one material",
                    )

    def _differs_across_period(self, flux: sympy.Expr, axis: int) -> bool:
        frame, probes = self._calculus.frame, self._calculus.probes
        assert frame.shape is not None
        ends = []
        for corner, other in zip(frame.shape.bounds, frame.shape.bounds[::-1], strict=True):
            points = probes.uniform.copy()
            points[:, axis] = corner[axis] + 1e-9 * (other[axis] - corner[axis])
            others = dict.fromkeys(symbols_in(flux), np.ones(len(points)))
            ends.append(Values(others | columns_of(frame, points))(flux))
        return frame.normal[axis] in symbols_in(flux) and not np.allclose(ends[0], ends[1], rtol=1e-3, atol=0)

    def _is_spatial(self, level: sympy.Expr) -> bool:
        return not symbols_in(level).isdisjoint(self._calculus.frame.space)

    def _axes_of(self, level: sympy.Expr) -> list[int]:
        return [axis for axis, symbol in enumerate(self._calculus.frame.inputs) if symbol in symbols_in(level)]

    def _highest(self, expressions: Sequence[sympy.Expr], axes: Sequence[int]) -> int:
        partials = self._calculus.partials_in(*map(self._calculus.piece_by_piece, expressions)).values()
        return max((_order(partial, axes) for partial in partials), default=0)

    def _note_levels(self, balance: sympy.Expr) -> None:
        jumps = list(self._calculus.jumps_in(balance).values())
        for level in dict.fromkeys(level for jump in jumps for level in jump.levels):
            meeting = [jump for jump in jumps if level in jump.levels]
            deepest = max(meeting, key=lambda jump: jump.depth)
            if not any(self._calculus.unknowns_in(self._calculus.piece_by_piece(jump.body)) for jump in meeting):
                raise delta_refusal(deepest)
            if not self._calculus.probes.is_fixed(level):
                raise delta_refusal(
                    deepest, "an interface that moves with the solution is not supported yet; smooth it with `tanh`"
                )
            if not self._is_spatial(level) and self._calculus.frame.time not in symbols_in(level):
                raise delta_refusal(deepest, "a jump in a parameter cannot be differentiated; smooth it with `tanh`")
            if not self._is_spatial(level):
                raise delta_refusal(
                    deepest, "a jump in time cannot be differentiated; solve up to it, and start again from there"
                )
            order = self._highest([balance], self._space) - deepest.depth
            if order < 1:
                raise delta_refusal(
                    deepest, "the unknown itself would have to jump; make what is continuous the unknown"
                )
            self.orders[level] = min(order, self.orders.get(level, order))

    def _term(self, equation: Stated, level: sympy.Expr) -> Stated | None:
        fluxes = tuple(flux for balance in equation.balances for flux in self._fluxes(balance, level))
        if not fluxes:
            return None
        zeros, partials = (sympy.S.Zero,) * len(fluxes), self._calculus.partials_in(*fluxes)
        term = Term(
            "interface", equation.term.line, equation.term.statement, AcrossInterface(level), fluxes, zeros, partials
        )
        return Stated(term, equation.node, fluxes, zeros)

    def _fluxes(self, balance: sympy.Expr, level: sympy.Expr) -> Iterator[sympy.Expr]:
        """Integrates across the interface until no delta is left: for a beam, the shear and then the moment."""
        pieces = self._singular_pieces(balance, level)
        if pieces and len(self._space) == 1 and self._calculus.frame.time not in symbols_in(level):
            while pieces:
                balance = sympy.Add(*(coefficient * body for coefficient, body, _ in pieces))
                yield self._calculus.piece_by_piece(balance) * self._calculus.frame.normal[0]
                varying = any(symbols_in(coefficient / pieces[0][0]) for coefficient, _, _ in pieces)
                pieces = self._singular_pieces(balance, level)
                if varying and len(pieces) > 1:  # the slopes of the coefficients would add to the shear
                    raise self._unsupported(level, "a sum of such terms with varying factors")
        elif pieces:
            flux = sympy.Add(*(coefficient * body * self._normal(level, axis) for coefficient, body, axis in pieces))
            if self._singular_pieces(flux, level):
                raise self._unsupported(level, "a plate whose stiffness jumps")
            yield self._calculus.piece_by_piece(flux)

    def _singular_pieces(self, balance: sympy.Expr, level: sympy.Expr) -> list[tuple[sympy.Expr, sympy.Expr, int]]:
        """The terms coefficient*diff(body, axis) in which the body may jump across the level."""
        calculus, axes = self._calculus, self._axes_of(level)
        carriers: dict[sympy.Symbol, tuple[sympy.Expr, int]] = {}
        for symbol, jump in calculus.jumps_in(balance).items():
            self._refuse_tangential(jump, level, axes)
            if jump.axis in axes:
                carriers[symbol] = jump.body, jump.axis
        for symbol, partial in calculus.partials_in(balance).items():
            if _order(partial, axes) > self.orders[level] or (carriers and self._is_pressure(partial, axes)):
                axis = next(axis for axis in partial.axes if axis in axes)
                lower = list(partial.axes)
                lower.remove(axis)
                carriers[symbol] = calculus.symbol(partial.unknown, lower), axis
        coefficients = coefficients_of(carriers, balance)
        # In `u_t = div(k*grad(u))/rho`, a jumping rho scales the whole equation and is no part of the flux.
        factors = [sympy.Mul.make_args(coefficient) for coefficient in coefficients]
        shared = {each for each in chain(*factors) if self._may_jump(each) and all(each in row for row in factors)}
        scaled = [sympy.Mul(*(each for each in row if each not in shared)) for row in factors]
        nonlinear = any(not symbols_in(coefficient).isdisjoint(carriers) for coefficient in coefficients)
        if nonlinear or any(level in jump_levels(each) or self._reads_slopes(each) for each in scaled):
            raise Refusal(
                f"the flux across {brief_text(level)} = 0 has more than one reading",
                "put every term of the highest order inside the divergence, with its coefficient",
            )
        return [(coefficient, *carrier) for coefficient, carrier in zip(scaled, carriers.values(), strict=True)]

    def _refuse_tangential(self, jump: Jump, level: sympy.Expr, axes: Sequence[int]) -> None:
        if level in jump.levels and jump.axis not in axes:
            raise self._unsupported(level, "a plate whose stiffness jumps")

    def _is_pressure(self, partial: Partial, axes: Sequence[int]) -> bool:
        """Whether this is the slope of an unknown that no equation differentiates twice, or in time."""
        others = (each for equation in self._equations for each in equation.term.partials.values())
        return _order(partial, axes) == 1 and all(
            len(each.axes) == _order(each, self._space) <= 1 for each in others if each.unknown == partial.unknown
        )

    def _may_jump(self, factor: sympy.Expr) -> bool:
        return bool(jump_levels(factor)) or self._reads_slopes(factor)

    def _reads_slopes(self, factor: sympy.Expr) -> bool:
        return any(partial.axes for partial in self._calculus.partials_in(factor).values())

    def _normal(self, level: sympy.Expr, axis: int) -> sympy.Expr:
        """A component of the normal. That of time, for a moving interface, is minus the speed along the normal."""
        frame = self._calculus.frame
        if axis in self._space:
            return frame.normal[axis]
        slopes = [self._calculus.classical(level, each) for each in self._space]
        along = sympy.Add(*(slope * component for slope, component in zip(slopes, frame.normal, strict=True)))
        return self._calculus.classical(level, axis) / along

    def _unsupported(self, level: sympy.Expr, what: str) -> Refusal:
        message = f"this equation contains a delta function where {brief_text(level)} = 0 that cannot be balanced"
        return Refusal(message, f"{what} is not supported yet; smooth the coefficient with `tanh`")


def _switches_of(term: Term) -> list[Switch]:
    return list(dict.fromkeys(each for side in term.left + term.right for each in switches(side)))


def _order(partial: Partial, axes: Sequence[int]) -> int:
    return sum(axis in axes for axis in partial.axes)
