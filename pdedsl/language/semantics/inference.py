"""The `infer` statements: first guesses, and whether training could ever move them."""

from collections.abc import Iterable, Mapping, Sequence

import sympy

from pdedsl.language.semantics.evaluator import Evaluator, describe
from pdedsl.language.symbolic import algebra
from pdedsl.language.symbolic.calculus import Calculus
from pdedsl.language.symbolic.derivatives import coefficients_of
from pdedsl.language.syntax.diagnostics import Refusal
from pdedsl.language.syntax.tree import Script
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


def refuse_immovable(terms: Sequence[Term], guesses: Mapping[str, float], evaluator: Evaluator) -> None:
    """The constants that training would leave at their first guesses."""
    calculus = evaluator.calculus
    residuals = [each for term in terms for each in term.residual.components]
    for name, guess in guesses.items():
        symbol, declaration = calculus.symbol(calculus.frame.fields.index(name)), evaluator.scope.declarations[name]
        with evaluator.report.attempt(declaration.name.span):
            if not (readers := [each for each in residuals if symbol in algebra.symbols_in(each)]):
                message = f"no equation or condition depends on `{name}`, so it cannot be inferred"
                raise Refusal(message, "use it, or remove this line")
            if all(slope == 0 for slope in _slopes_at(symbol, guess, readers)):
                raise Refusal(f"at its first guess, nothing changes with `{name}`", "start from another value")


def _slopes_at(symbol: sympy.Symbol, guess: float, residuals: Sequence[sympy.Expr]) -> list[sympy.Expr]:
    slopes = [slope for residual in residuals for slope in coefficients_of([symbol], residual)]
    try:
        return [algebra.substitute(slope, {symbol: algebra.from_float(guess)}) for slope in slopes]
    except Refusal as refusal:
        raise Refusal(f"at the first guess of `{symbol}`: {refusal.message}", "start from another value") from None
