"""Checks that the initial and final data are enough, and agree with each other and with the boundary."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np
import sympy

from pdedsl.language.semantics.terms import Stated
from pdedsl.language.symbolic import algebra
from pdedsl.language.symbolic.agreement import DISAGREES, Gap, gap_across_period, gap_between
from pdedsl.language.symbolic.calculus import Calculus
from pdedsl.language.symbolic.derivatives import coefficients_of
from pdedsl.language.syntax.diagnostics import Report, counted, first_of
from pdedsl.problem import AtTime, OnBoundary, Partial, Place


class _Given(NamedTuple):
    """A statement that sets one partial derivative outright."""

    partial: Partial
    value: sympy.Expr
    by: Stated


class InitialChecks:
    def __init__(self, stated: Sequence[Stated], calculus: Calculus, report: Report) -> None:
        self._calculus = calculus
        self._report = report
        self._time = len(calculus.frame.space)
        self._equations = [each for each in stated if each.term.kind == "equation"]
        self._conditions = [each for each in stated if isinstance(each.term.place, AtTime)]
        self._boundary = [each for each in stated if isinstance(each.term.place, OnBoundary)]
        self._given = [given for each in self._conditions for given in self._set_by(each)]

    def refuse_contradictions(self) -> None:
        firsts: dict[tuple[Place, Partial], _Given] = {}
        for given in self._given:
            first = firsts.setdefault((given.by.term.place, given.partial), given)
            gap = None
            with self._checking(given.by, f"agreement with line {first.by.term.line}"):
                gap = self._gap([given.value], [first.value], given.by.term.place)
            if gap:
                symbol = self._calculus.symbol(*given.partial)
                values = f"at {gap.where}, `{symbol}` is {gap.left} here and {gap.right} there"
                message = f"this contradicts line {first.by.term.line}: {values}"
                self._report.error(given.by.node.children[0].span, message, "remove one of the two")
        for place in dict.fromkeys(place for place, _ in firsts):
            known = {partial: given for (at, partial), given in firsts.items() if at == place}
            for equation in self._equations:
                for residual in equation.term.residual.components:
                    self._refuse_excess_rate(equation, residual, place, known)

    def refuse_wrong_count(self, exact_is_known: bool, has_data: bool) -> None:
        orders = self._orders_in_time()
        highest = orders.max(axis=0, initial=0)
        supplied = self._count_conditions(highest > 0)
        # Where `omega = -laplace(psi)`, either of the two can be given. A pressure is in no such equation.
        stand_ins = (orders[orders.max(axis=1) == 0] == 0).any(axis=0)
        if supplied < highest.sum() and self._count_conditions((highest > 0) | stand_ins) < _degrees_of_freedom(orders):
            self._report_missing(highest, has_data)
        finals = [each for each in self._conditions if each.term.kind == "final"]
        is_determined = len(orders) >= len(highest) and not exact_is_known and not self._calculus.frame.inferred
        if is_determined and 0 < len(finals) < len(self._conditions) and supplied > highest.sum():
            message = f"the equations take {counted(highest.sum(), 'condition')} in time, and there are {supplied}"
            self._report.error(finals[-1].node.span, message, "keep either the `initial` or the `final` statement")

    def warn_of_corners(self) -> None:
        """Only values are compared: a slope that disagrees with a flux condition is smoothed at once."""
        edges = [edge for each in self._boundary for edge in self._set_by(each)]
        help = "the solution will have a jump there, which limits the accuracy"
        for given in (given for given in self._given if not given.partial.axes):
            with self._checking(given.by, "agreement with the boundary"):
                for message in (*self._against_boundary(given, edges), *self._against_period(given)):
                    self._report.warn(given.by.node.children[0].span, f"the {given.by.term.kind} data {message}", help)

    def _against_boundary(self, given: _Given, edges: Sequence[_Given]) -> Iterator[str]:
        for edge in edges:
            place = edge.by.term.place
            if edge.partial != given.partial or not isinstance(place, OnBoundary) or self._depends_on_time(place):
                continue
            if gap := self._gap([self._at_time_of(given, given.value)], [self._at_time_of(given, edge.value)], place):
                time, name = self._calculus.frame.time, self._calculus.symbol(*given.partial)
                where = ", ".join(each for each in gap.where.split(", ") if not each.startswith(f"{time} = "))
                values = f"at {where}, `{name}` is {gap.left} here and {gap.right} there"
                yield f"disagree with the boundary condition on line {edge.by.term.line}: {values}"

    def _against_period(self, given: _Given) -> Iterator[str]:
        frame, value = self._calculus.frame, self._at_time_of(given, given.value)
        for axis in frame.periodic:
            if (gap := gap_across_period(value, axis, self._calculus.probes)) and gap.size > DISAGREES:
                values = f"is {gap.left} at one end and {gap.right} at the other"
                yield f"are not periodic in `{frame.space[axis]}`: `{self._calculus.symbol(*given.partial)}` {values}"

    def _at_time_of(self, given: _Given, expression: sympy.Expr) -> sympy.Expr:
        assert isinstance(given.by.term.place, AtTime)
        return algebra.substitute(expression, {self._calculus.frame.time: algebra.from_float(given.by.term.place.time)})

    def _depends_on_time(self, place: OnBoundary) -> bool:
        """Such a condition may only begin later."""
        tests = [selection.test for selection in (place.selection, *(place.rest_of or ()))]
        return any(self._calculus.frame.time in algebra.symbols_in(test) for test in tests)

    def _checking(self, stated: Stated, subject: str) -> AbstractContextManager[None]:
        return self._report.checking(stated.node.children[0].span, subject)

    def _gap(
        self, left: Sequence[sympy.Expr], right: Sequence[sympy.Expr], place: Place, balance: bool = False
    ) -> Gap | None:
        gap = gap_between(left, right, place, self._calculus.probes, balance=balance)
        return gap if gap and gap.size > DISAGREES else None

    def _set_by(self, stated: Stated) -> Iterator[_Given]:
        for residual in stated.term.residual.components:
            partials = self._calculus.partials_in(residual)
            for symbol, partial in partials.items() if len(partials) == 1 else ():
                with self._checking(stated, "agreement with the other conditions"):
                    (slope,) = coefficients_of([symbol], residual)
                    if slope != 0 and not algebra.symbols_in(slope):
                        yield _Given(partial, -algebra.substitute(residual, {symbol: sympy.S.Zero}) / slope, stated)

    def _refuse_excess_rate(
        self, equation: Stated, residual: sympy.Expr, place: Place, known: dict[Partial, _Given]
    ) -> None:
        """Given both `u` and `u_t`, a heat equation can itself be tested at the start."""
        partials = self._calculus.partials_in(residual)
        bases = {symbol: self._in_time_only(partial) for symbol, partial in partials.items()}
        if not (any(base.axes for base in bases.values()) and known.keys() >= set(bases.values())):
            return
        with self._checking(equation, "agreement with the conditions in time"):
            values = {symbol: known[base].value for symbol, base in bases.items()}
            for symbol, partial in partials.items():
                for axis in (axis for axis in partial.axes if axis != self._time):
                    values[symbol] = self._calculus.classical(values[symbol], axis)
            if self._gap(
                [algebra.substitute(each, values) for each in sympy.Add.make_args(residual)], [], place, balance=True
            ):
                excess = known[max(bases.values(), key=lambda base: len(base.axes))]
                symbol = self._calculus.symbol(*excess.partial)
                message = (
                    f"this contradicts the equation on line {equation.term.line}, which already determines `{symbol}`"
                )
                self._report.error(excess.by.node.children[0].span, message, "remove this statement")

    def _in_time_only(self, partial: Partial) -> Partial:
        return partial._replace(axes=(self._time,) * partial.axes.count(self._time))

    def _orders_in_time(self) -> np.ndarray:
        """By equation component and unknown; -1 where the unknown does not appear."""
        residuals = [each for equation in self._equations for each in equation.term.residual.components]
        orders = np.full((len(residuals), len(self._calculus.frame.unknowns)), -1)
        for row, residual in zip(orders, residuals, strict=True):
            for unknown, axes in self._calculus.unknowns_in(residual).values():
                row[unknown] = max(row[unknown], axes.count(self._time))
        return orders

    def _read_by(self, *kinds: str) -> list[set[Partial]]:
        residuals = [
            each for stated in self._conditions if stated.term.kind in kinds for each in stated.term.residual.components
        ]
        return [set(map(self._in_time_only, self._calculus.unknowns_in(each).values())) for each in residuals]

    def _count_conditions(self, counts: np.ndarray) -> int:
        """How many conditions there are on the unknowns marked in `counts`, leaving out repeats."""
        total = 0
        for kind in ("initial", "final"):
            read = [each for each in self._read_by(kind) if any(counts[partial.unknown] for partial in each)]
            total += min(len(read), len(set().union(*read)))
        return total

    def _report_missing(self, highest: np.ndarray, has_data: bool) -> None:
        read = set().union(*self._read_by("initial", "final"))
        word = "final" if {each.term.kind for each in self._conditions} == {"final"} else "initial"
        wanted = [
            Partial(unknown, (self._time,) * order) for unknown, count in enumerate(highest) for order in range(count)
        ]
        missing = [partial for partial in wanted if partial not in read] or wanted[-1:]
        top = Partial(missing[0].unknown, (self._time,) * highest[missing[0].unknown])
        equation = next(each for each in self._equations if top in map(self._in_time_only, each.term.partials.values()))
        names = [self._calculus.symbol(*partial) for partial in missing]
        order = f"`{self._calculus.frame.unknowns[top.unknown]}` has order {len(top.axes)} in time"
        message = f"{order}, and there is no {word} value for {first_of([f'`{name}`' for name in names], 6)}"
        span = equation.node.children[0].span
        help = "add " + first_of([f"`{word} {name} = ...`" for name in names], 6, " and ")
        if has_data:
            self._report.warn(span, message, f"{help}, unless the data are meant to determine it")
        else:
            self._report.error(span, message, help)


def _degrees_of_freedom(orders: np.ndarray) -> int:
    """The heaviest pairing of equations with unknowns. In `h_t = u_xx`, `h = u^2` it is one, whichever is given."""
    if orders.shape == (1, 1):
        return int(orders[0, 0])
    from scipy.optimize import linear_sum_assignment  # slow to import, and a valid model seldom gets here

    # A pressure pairs with the constraint that it enforces, although it does not appear in it.
    weights = np.where(orders >= 0, orders, np.where(orders.max(axis=0) > 0, -orders.size * 10, 0))
    return int(np.maximum(orders, 0)[linear_sum_assignment(weights, maximize=True)].sum())
