"""Everything that can be found out about a built problem without training."""

from collections.abc import Sequence

from pdedsl.language.checks.boundary import warn_of_open_boundary
from pdedsl.language.checks.exact import check_against_exact, check_periodic
from pdedsl.language.checks.initial import InitialChecks
from pdedsl.language.checks.real_values import check_real
from pdedsl.language.semantics.evaluator import Evaluator
from pdedsl.language.semantics.exact import ExactSolution
from pdedsl.language.semantics.interfaces import Interfaces
from pdedsl.language.semantics.scope import Scope
from pdedsl.language.semantics.terms import Stated
from pdedsl.language.syntax.diagnostics import Report, counted
from pdedsl.language.syntax.tree import Script
from pdedsl.problem import Inside, Kink, Partial

_TIME_WORDS = ("equation", "initial", "final")


def run_checks(
    script: Script, evaluator: Evaluator, stated: Sequence[Stated], exact: ExactSolution, interfaces: Interfaces
) -> None:
    calculus, report = evaluator.calculus, evaluator.report
    frame, has_data = calculus.frame, bool(script.all("data")) or script.has_broken("data")
    for unknown, statement in exact.statements.items():
        with report.attempt(statement.span):
            check_real([exact.of(Partial(unknown, ()))], Inside(), statement.children[0].span, calculus, report)
            check_periodic(unknown, exact, stated, calculus, report)
    bends = [Kink(*each) for each in interfaces.orders.items()]
    for each in (*stated, *interfaces.terms):
        term = each.term
        with report.attempt(each.node.span):
            if term.kind != "interface":
                written = term.left if term.manufactured else term.left + term.right
                check_real(written, term.place, each.node.children[0].span, calculus, report)
            check_against_exact(each, exact, bends, calculus, report)

    in_time = InitialChecks(stated, calculus, report)
    in_time.refuse_contradictions()
    # A statement that was refused may be the very one that seems to be missing.
    all_read = sum(each.term.kind in _TIME_WORDS for each in stated) == len(script.all(*_TIME_WORDS))
    if frame.time is not None and all_read and not script.has_broken("", *_TIME_WORDS):
        in_time.refuse_wrong_count(exact.statements.keys() >= set(range(len(frame.unknowns))), has_data)
    if report.failed:
        return
    in_time.warn_of_corners()
    first_equation = script.all("equation")[0].children[0].span if script.all("equation") else script.source.whole
    with report.checking(first_equation, "the number of boundary conditions"):
        warn_of_open_boundary(stated, calculus, report)
    interfaces.report_limits()
    _warn_of_unused_names(evaluator.scope, report)
    if not has_data:
        _warn_of_too_few_equations(script, stated, len(frame.unknowns), report)


def _warn_of_unused_names(scope: Scope, report: Report) -> None:
    for name, declaration in scope.declarations.items():
        if declaration.kind in ("const", "let", "function", "unknown", "parameter") and name not in scope.used:
            report.warn(declaration.name.span, f"`{name}` is never used", "remove it, or look for where it is missing")


def _warn_of_too_few_equations(script: Script, stated: Sequence[Stated], unknowns: int, report: Report) -> None:
    equations = sum(len(each.term.left) for each in stated if each.term.kind == "equation")
    if equations < unknowns:
        message = f"{counted(equations, 'equation')} cannot determine {counted(unknowns, 'unknown')}"
        report.warn(script.all("unknown")[-1].span, message, "add an equation for each unknown")
