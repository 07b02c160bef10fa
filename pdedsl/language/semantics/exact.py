"""The exact solution, and what an expression in the unknowns becomes on it."""

import sympy

from pdedsl.language.semantics.evaluator import Evaluator
from pdedsl.language.semantics.relations import refuse_integrals, refuse_normal, sides_of
from pdedsl.language.symbolic import algebra
from pdedsl.language.syntax import limits
from pdedsl.language.syntax.diagnostics import AlreadyReported, Refusal
from pdedsl.language.syntax.tree import Node, Script
from pdedsl.problem import Partial


class ExactSolution:
    def __init__(self, script: Script, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self.statements: dict[int, Node] = {}  # by unknown
        self._written: dict[int, sympy.Expr] = {}
        self._derived: dict[Partial, sympy.Expr] = {}
        self._open: set[int] = set()
        self._incomplete = script.has_broken("exact")  # then a missing solution is a follow-on error
        for statement in script.all("exact"):
            count = len(self._written)
            with evaluator.report.attempt(statement.span):
                self._read(statement)
            self._incomplete |= len(self._written) == count
        for unknown, statement in self.statements.items():
            with evaluator.report.attempt(statement.span):
                self.of(Partial(unknown, ()))

    def by_name(self) -> dict[str, sympy.Expr]:
        names = self._evaluator.calculus.frame.fields
        return {
            name: self._derived[each]
            for index, name in enumerate(names)
            if (each := Partial(index, ())) in self._derived
        }

    def covers(self, *expressions: sympy.Expr) -> bool:
        partials = self._evaluator.calculus.partials_in(*expressions).values()
        return all(Partial(partial.unknown, ()) in self._derived for partial in partials)

    def applied(self, expression: sympy.Expr) -> sympy.Expr:
        partials = self._evaluator.calculus.partials_in(expression)
        return algebra.substitute(expression, {symbol: self.of(partial) for symbol, partial in partials.items()})

    def of(self, partial: Partial) -> sympy.Expr:
        """A derivative of the solution, taken piece by piece."""
        if partial not in self._derived:
            if partial.axes:
                lower = self.of(partial._replace(axes=partial.axes[:-1]))
                self._derived[partial] = self._evaluator.calculus.classical(lower, partial.axes[-1])
            else:
                self._derived[partial] = self._solution(partial.unknown)
        return self._derived[partial]

    def _solution(self, unknown: int) -> sympy.Expr:
        """One solution may be written in terms of another, as in `exact v = u_t`."""
        name = self._evaluator.calculus.frame.fields[unknown]
        if unknown not in self._written:
            if self._incomplete:
                raise AlreadyReported
            raise Refusal(f"this needs the exact solution for `{name}`, and there is none", f"add `exact {name} = ...`")
        with self._evaluator.report.at(self.statements[unknown].span):
            if unknown in self._open:
                raise Refusal(f"the exact solution for `{name}` is given in terms of itself")
            self._open.add(unknown)
            try:
                solution = self.applied(self._written[unknown])
            finally:
                self._open.remove(unknown)
            limits.check_size(solution)
            if name in self._evaluator.calculus.frame.inferred and algebra.symbols_in(solution):
                help = f"to find a whole field, write `unknown {name}`"
                raise Refusal(f"`{name}` is an inferred constant, but this value varies", help)
            return solution

    def _read(self, statement: Node) -> None:
        target = statement.children[0].children[0]
        left, right = sides_of(self._evaluator, statement.children[0])
        calculus = self._evaluator.calculus
        calculus.refuse_deltas(*right)
        refuse_normal(self._evaluator, statement.children[0], right)
        refuse_integrals(self._evaluator, statement.children[0], right)
        for symbol in left:
            partial = calculus.partials.get(symbol)
            if partial is None or partial.axes:
                raise Refusal("the left side of `exact` must be an unknown", "write `exact u = ...`", target.span)
            if first := self.statements.get(partial.unknown):
                raise Refusal(
                    f"`{symbol}` has two exact solutions", f"the other is on line {first.span.line}", target.span
                )
        for symbol, solution in zip(left, right, strict=True):
            self.statements[calculus.partials[symbol].unknown] = statement
            self._written[calculus.partials[symbol].unknown] = solution
