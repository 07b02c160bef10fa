"""The two sides of `LEFT = RIGHT`, component by component."""

from collections.abc import Iterable

import sympy

from pdedsl.language.semantics.evaluator import Evaluator
from pdedsl.language.symbolic import tensors
from pdedsl.language.symbolic.algebra import symbols_in
from pdedsl.language.syntax.diagnostics import Refusal
from pdedsl.language.syntax.tree import Node


def sides_of(evaluator: Evaluator, relation: Node) -> tuple[list[sympy.Expr], list[sympy.Expr]]:
    with evaluator.report.at(relation.span):
        left, right = evaluator.tensors(relation.children, {})
        # `u = x` in several dimensions would ask a scalar unknown to equal every coordinate at once.
        is_data = tensors.shape(right) and not evaluator.calculus.unknowns_in(*tensors.entries(right))
        if is_data and not tensors.shape(left) and evaluator.calculus.unknowns_in(left):
            raise Refusal(f"the left side is a scalar, but the right side is {tensors.describe(right)}")
        (lefts, rights), _ = tensors.aligned([left, right])
        return lefts, rights


def refuse_integrals(evaluator: Evaluator, node: Node, expressions: Iterable[sympy.Basic]) -> None:
    calculus = evaluator.calculus
    if calculus.integrals_in(*map(calculus.piece_by_piece, expressions)):
        calls = (part for part in node.walk() if part.kind == "call" and part.children[0].text in ("integral", "mean"))
        raise Refusal(
            "`integral` and `mean` can be used only in a `constraint`",
            "if the integral is one number, name it with `infer m = 1`, and add `constraint integral(...) = m`",
            next(calls, node).span,
        )


def refuse_normal(evaluator: Evaluator, node: Node, expressions: Iterable[sympy.Expr]) -> None:
    normal = frozenset(evaluator.calculus.frame.normal)
    if any(normal & symbols_in(expression) for expression in expressions):
        culprit = next((part for part in node.walk() if part.kind == "name" and part.text in ("dn", "normal")), node)
        raise Refusal(
            "`normal` and `dn` exist only on the boundary", "use them in a `boundary` statement", culprit.span
        )
