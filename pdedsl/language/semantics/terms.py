"""Turns each equation and condition into a term."""

from collections.abc import Sequence
from typing import NamedTuple

import sympy

from pdedsl.language.semantics import integrals
from pdedsl.language.semantics.evaluator import Evaluator
from pdedsl.language.semantics.exact import ExactSolution
from pdedsl.language.semantics.inference import refuse_lost_gradient
from pdedsl.language.semantics.places import Places
from pdedsl.language.semantics.relations import refuse_integrals, refuse_normal, sides_of
from pdedsl.language.symbolic import algebra, tensors
from pdedsl.language.symbolic.calculus import Calculus, delta_refusal
from pdedsl.language.syntax import spelling
from pdedsl.language.syntax.diagnostics import Refusal, first_of
from pdedsl.language.syntax.tree import Node, Script
from pdedsl.problem import OverSpace, Term


class Stated(NamedTuple):
    term: Term
    node: Node
    # As written: with the placeholders for jumps, and with zero for manufactured data.
    left: tuple[sympy.Expr, ...]
    right: tuple[sympy.Expr, ...]

    @property
    def balances(self) -> list[sympy.Expr]:
        return [a - b for a, b in zip(self.left, self.right, strict=True)]


def read_terms(script: Script, evaluator: Evaluator, exact: ExactSolution) -> list[Stated]:
    """Those that could be read, in file order."""
    places, stated = Places(script, evaluator), []
    for statement in script.all("equation", "boundary", "initial", "final", "constraint"):
        with evaluator.report.attempt(statement.span):
            stated.append(_read_term(statement, evaluator, places, exact))
    return stated


def _read_term(statement: Node, evaluator: Evaluator, places: Places, exact: ExactSolution) -> Stated:
    relation = statement.children[0]
    left_node, right_node = relation.children
    manufactured = right_node.kind in ("manufactured", "from_exact")
    if right_node.kind == "from_exact" and statement.kind == "equation":
        help = spelling.write(right_node.span, "manufactured")
        raise Refusal("in an equation, the derived source is called `manufactured`", help, right_node.span)
    if manufactured:
        left = tensors.entries(evaluator.tensor(left_node, {}))
        right = [sympy.S.Zero] * len(left)
    else:
        left, right = sides_of(evaluator, relation)
    calculus = evaluator.calculus
    if statement.kind == "constraint" and calculus.integrals_in(*left, *right):
        return _over_space(statement, left, None if manufactured else right, evaluator, exact)
    refuse_integrals(evaluator, relation, left + right)
    place = places.of(statement)
    balances = tuple(a - b for a, b in zip(left, right, strict=True))
    written = tuple(left), tuple(right)
    if statement.kind != "boundary":
        refuse_normal(evaluator, relation, balances)
    _refuse_deltas_in_condition(statement.kind, balances, calculus)
    left, right = ([calculus.piece_by_piece(each) for each in side] for side in (left, right))
    _require_unknown(statement, [a - b for a, b in zip(left, right, strict=True)], calculus)
    with evaluator.report.at(relation.span):
        refuse_lost_gradient(left + right, calculus)
    if manufactured:
        with evaluator.report.at(right_node.span):
            right = [exact.applied(each) for each in left]
    partials = calculus.partials_in(*left, *right)
    term = Term(
        statement.kind, statement.span.line, statement.text, place, tuple(left), tuple(right), partials, manufactured
    )
    return Stated(term, statement, *written)


def _over_space(
    statement: Node,
    left: Sequence[sympy.Expr],
    right: Sequence[sympy.Expr] | None,
    evaluator: Evaluator,
    exact: ExactSolution,
) -> Stated:
    """With no right side, it is derived from the exact solution."""
    relation, calculus = statement.children[0], evaluator.calculus
    if at := statement.child("at"):
        raise Refusal("an integral is over the whole domain, not at a point", f"remove `{at.text}`", at.span)
    sides = [left] if right is None else [left, right]
    with evaluator.report.at(relation.span):
        for entry in (entry for side in sides for entry in side):
            integrals.require_linear(entry, calculus)
        integrands = [tuple(integrals.as_integrand(entry, calculus) for entry in side) for side in sides]
        written = [tuple(integrals.with_integral_signs(entry, calculus) for entry in side) for side in sides]
        balances = [first - algebra.add(others) for first, *others in zip(*integrands, strict=True)]
        refuse_normal(evaluator, relation, balances)
        refuse_lost_gradient(balances, calculus)
    _require_unknown(statement, balances, calculus)
    if right is None:
        with evaluator.report.at(relation.children[1].span):
            for each in (integrands, written):
                each.append(tuple(map(exact.applied, each[0])))
    lefts, rights = integrands
    partials, shown = calculus.partials_in(*lefts, *rights), (written[0], written[1])
    term = Term(
        "constraint", statement.span.line, statement.text, OverSpace(), lefts, rights, partials, right is None, shown
    )
    return Stated(term, statement, lefts, rights)


def _refuse_deltas_in_condition(kind: str, balances: tuple[sympy.Expr, ...], calculus: Calculus) -> None:
    """An interface meets the boundary in no area, so a flux there is taken piece by piece."""
    if kind in ("initial", "final"):
        calculus.refuse_deltas(*balances)
    elif kind == "boundary" and len(calculus.frame.space) > 1:
        for jump in calculus.jumps_in(*balances).values():
            if not calculus.unknowns_in(calculus.piece_by_piece(jump.body)):
                raise delta_refusal(jump)


def _require_unknown(statement: Node, residuals: list[sympy.Expr], calculus: Calculus) -> None:
    noun = "equation" if statement.kind == "equation" else "condition"
    lacking = [index for index, residual in enumerate(residuals) if not calculus.unknowns_in(residual)]
    help = f"the unknowns are {first_of(calculus.frame.unknowns, 8)}" if calculus.frame.unknowns else ""
    if len(lacking) == len(residuals):
        raise Refusal(f"this {noun} has no unknown in it", help, statement.children[0].span)
    for index in lacking:
        if residuals[index] != 0:
            raise Refusal(
                f"component {index + 1} of this {noun} has no unknown in it", help, statement.children[0].span
            )
