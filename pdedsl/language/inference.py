"""The `infer` statements: first guesses, and whether training could ever move them."""

from collections.abc import Iterable, Sequence

import sympy

from pdedsl.language import algebra
from pdedsl.language.calculus import Calculus
from pdedsl.language.diagnostics import Refusal
from pdedsl.language.evaluator import Evaluator, describe
from pdedsl.language.syntax import Script
from pdedsl.problem import Term


def read_guesses(script: Script, evaluator: Evaluator) -> dict[str, float]:
    guesses = {}
    for name, node in (statement.children for statement in script.all("infer")):
        with evaluator.report.attempt(node.span):
            guess = evaluator.value(node, {})
            if not isinstance(guess, sympy.Expr):
                raise Refusal(
                    f"a first guess is one number, but this is {describe(guess)}", "write an `infer` for each"
                )
            if algebra.symbols_in(guess):
                help = f"to find a whole field, write `unknown {name.text}`"
                raise Refusal("a first guess is one number, but this varies", help)
            guesses[name.text] = algebra.as_float(guess)
    return guesses


def refuse_lost_gradient(expressions: Iterable[sympy.Basic], calculus: Calculus) -> None:
    """A step is flat on both sides, so nothing would tell training which way to move it."""
    if not calculus.frame.inferred:
        return
    for part in algebra.parts_of(*expressions):
        if isinstance(part, sympy.sign | sympy.Rel) and (found := calculus.inferred_in(part)):
            raise Refusal(
                f"this jumps at a place that depends on `{found[0]}`, and a jump has no gradient to infer it by",
                f"smooth the step, as in `(1 + tanh((x - {found[0]})/0.01))/2`",
            )


def refuse_unread(terms: Sequence[Term], evaluator: Evaluator) -> None:
    calculus = evaluator.calculus
    read = {symbol.name for term in terms for symbol in calculus.inferred_in(*term.residual.components)}
    for name in (name for name in calculus.frame.inferred if name not in read):
        message = f"no equation or condition depends on `{name}`, so it cannot be inferred"
        evaluator.report.error(evaluator.scope.declarations[name].name.span, message, "use it, or remove this line")
