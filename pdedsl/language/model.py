"""The passes that take the text of a model to a problem."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import sympy

from pdedsl.errors import InputError
from pdedsl.language.checks.driver import run_checks
from pdedsl.language.semantics import functions
from pdedsl.language.semantics.evaluator import Evaluator
from pdedsl.language.semantics.exact import ExactSolution
from pdedsl.language.semantics.frame import establish_frame
from pdedsl.language.semantics.inference import read_guesses, refuse_immovable
from pdedsl.language.semantics.interfaces import Interfaces
from pdedsl.language.semantics.measurements import Measurements, TableFiles
from pdedsl.language.semantics.measures import expressions_of, read_measures
from pdedsl.language.semantics.relations import refuse_integrals
from pdedsl.language.semantics.scope import Scope
from pdedsl.language.semantics.terms import read_terms
from pdedsl.language.symbolic import algebra, tensors
from pdedsl.language.syntax import spelling
from pdedsl.language.syntax.diagnostics import AlreadyReported, Refusal, Report, nearest
from pdedsl.language.syntax.source import Source
from pdedsl.language.syntax.tree import Node, Script, parse_expression, parse_script
from pdedsl.problem import Formula, Problem, Term
from pdedsl.settings import Settings

_ESSENTIALS = {("domain", "time"): "domain x in [0, 1]", ("unknown",): "unknown u", ("equation",): "equation -u_xx = 1"}


class _Opened(NamedTuple):
    script: Script
    evaluator: Evaluator


def build_problem(blank: Problem, filename: str, files: TableFiles) -> Problem:
    """`blank` has only a name, the text and the overrides."""
    report = Report()
    script, evaluator = _open(blank, filename, report)
    with report.attempt(script.source.whole.part(0, 0)):
        problem = _checked_problem(script, evaluator, files)
    report.raise_errors()
    return replace(problem, warnings=report.warnings())


def _checked_problem(script: Script, evaluator: Evaluator, files: TableFiles) -> Problem:
    _check_statements(script, evaluator)
    exact = ExactSolution(script, evaluator)
    stated = read_terms(script, evaluator, exact)
    guesses = read_guesses(script, evaluator)
    tables = Measurements(script, evaluator, files)
    measures = read_measures(script, evaluator)
    constants = _remaining_definitions(script, evaluator)
    solver = _solver_settings(script, evaluator, files.dispensable)
    equations = [each for each in stated if each.term.kind == "equation"]
    interfaces = Interfaces(equations, evaluator.calculus, evaluator.report)
    run_checks(script, evaluator, stated, exact, interfaces)
    terms = (*(each.term for each in stated + interfaces.terms), *tables.terms)
    if not evaluator.report.failed:  # a statement that was refused may be the one that reads a constant
        refuse_immovable(terms, guesses, evaluator)
    return replace(
        evaluator.calculus.frame,
        constants=constants,
        terms=terms,
        kinks=interfaces.kinks(),
        exact=exact.by_name(),
        inferred=guesses,
        references=tables.references(),
        files=tables.files,
        measures=measures,
        solver=solver,
    )


def build_formula(problem: Problem, text: str) -> Formula:
    report = Report()
    _, evaluator = _open(problem, problem.name, report)
    source = Source(text, "--expr")
    with report.attempt(source.whole):
        node = parse_expression(source.whole)
        evaluator.scope.check_names(node)
        components = tensors.entries(evaluator.tensor(node, {}))
        calculus = evaluator.calculus
        if any(set(calculus.frame.normal) & algebra.symbols_in(each) for each in components):
            raise Refusal("`normal` and `dn` exist only on the boundary", "use a derivative such as `u_x`")
        refuse_integrals(evaluator, node, components)
        # Values are asked for at points, so a derivative across an interface is that on the point's own side.
        components = [calculus.piece_by_piece(each) for each in components]
    report.raise_errors()
    return Formula(tuple(components), calculus.partials_in(*components))


def terms_in_divergence_form(problem: Problem) -> list[Term]:
    """For display. The product rule hides an interface, so where there is one the derivatives stay unexpanded."""
    with_integrals = [
        replace(term, left=term.written[0], right=term.written[1], written=None) if term.written else term
        for term in problem.terms
    ]
    if not any(term.kind == "interface" for term in problem.terms):
        return with_integrals
    script, evaluator = _open(problem, problem.name, Report())
    stated = {each.term.line: each for each in read_terms(script, evaluator, ExactSolution(script, evaluator))}
    terms = []
    for term in with_integrals:
        if term.kind == "equation":
            written, unexpanded = stated[term.line], evaluator.calculus.unexpanded
            left, right = (tuple(map(unexpanded, side)) for side in (written.left, written.right))
            right = term.right if term.manufactured else right
            term = replace(term, left=left, right=right, partials=evaluator.calculus.partials_in(*left, *right))
        terms.append(term)
    return terms


def _open(blank: Problem, filename: str, report: Report) -> _Opened:
    """Everything that an expression needs: the syntax, the names and the frame."""
    source = Source(blank.text, filename)
    if foreign := spelling.other_language(source):
        report.error(foreign.span or source.whole, foreign.message, foreign.help)
        report.raise_errors()
    script = parse_script(source, report)
    _require_essentials(script, report)
    scope = Scope(script, report, functions.NAMES)
    evaluator = Evaluator(scope, report, _parsed_overrides(blank.overrides, scope, report))
    establish_frame(script, evaluator, blank)
    scope.check_clashes()
    return _Opened(script, evaluator)


def _require_essentials(script: Script, report: Report) -> None:
    """Without coordinates or unknowns every other line would be wrong too, so these end the reading."""
    lacking = [words for words in _ESSENTIALS if not script.all(*words) and not script.has_broken(*words)]
    if lacking and not script.has_broken(""):  # a line with no statement word may be the missing one
        start = script.statements[0].span if script.statements else script.source.whole
        message = f"this model has no {' or '.join(f'`{words[0]}`' for words in lacking)} statement"
        report.error(start.part(0, 0), message, f"add a line such as `{_ESSENTIALS[lacking[0]]}`")
    if set(lacking) - {("equation",)}:
        for line in (statement.span for statement in script.all("relation")):
            with report.attempt(line):
                raise spelling.missing_statement_word(line, line.text.split()[0], None)
        report.raise_errors()


def _parsed_overrides(overrides: Mapping[str, str], scope: Scope, report: Report) -> dict[str, Node]:
    constants = [name for name, declaration in scope.declarations.items() if declaration.kind == "const"]
    parsed = {}
    for name, text in overrides.items():
        whole = Source(f"{name}={text}", "--set").whole
        name_span = whole.part(0, len(whole.code.partition("=")[0]))
        name = name_span.text
        if name in constants:
            with report.attempt(whole):
                parsed[name] = parse_expression(whole.part(name_span.end + 1, whole.end))
            if name not in parsed:
                scope.doubtful.add(name)
        elif name not in scope.doubtful:
            close = nearest(name, constants)
            listed = f"the constants are {', '.join(constants)}" if constants else "the model has no `const` statement"
            report.error(
                name_span, f"`{name}` is not a `const` of this model", f"did you mean `{close}`?" if close else listed
            )
    return parsed


def _check_statements(script: Script, evaluator: Evaluator) -> None:
    """Looks up every name once before anything is built from it."""
    scope, report = evaluator.scope, evaluator.report
    for statement in script.statements:
        kind, parts = statement.kind, statement.children
        if kind == "relation":
            with report.attempt(statement.span):
                _explain_bare_relation(statement, evaluator)
        elif kind == "function":
            scope.check_names(parts[2], frozenset(name.text for name in parts[1].children))
        elif kind in ("const", "let", "infer"):
            scope.check_names(parts[1])
        elif kind == "measure":
            for expression in expressions_of(statement):
                scope.check_names(expression)
        elif kind in ("domain", "time", "parameter", "unknown", "solver"):
            for expression in (expression for part in parts for expression in part.children[1:]):
                if not (kind == "solver" and _is_bare_word(expression, scope)):
                    scope.check_names(expression)
        else:
            scope.check_names(statement)


def _explain_bare_relation(relation: Node, evaluator: Evaluator) -> None:
    left, declarations = relation.children[0], evaluator.scope.declarations
    if left.kind == "call" and left.children[0].text.partition("_")[0] in declarations:
        with suppress(AlreadyReported):
            raise functions.not_callable(evaluator, left, {})
    is_new = left.kind in ("name", "call") and re.split(r"[_(]", left.text)[0] not in (*declarations, *functions.NAMES)
    word = "let" if is_new else "boundary` or `equation"
    raise Refusal("a line must start with a statement word", f"put `{word}` in front")


def _remaining_definitions(script: Script, evaluator: Evaluator) -> dict[str, sympy.Expr]:
    """Evaluates the definitions that nothing has used, for their errors. Returns the constants."""
    constants = {}
    # Read out of the place where it was meant to be used, `[0, 1]^2` would be a follow-on error.
    maybe_shapes = (
        script.has_broken("domain", "parameter", "boundary", "measure", "let") or evaluator.frame_calculus is None
    )
    for name, declaration in evaluator.scope.declarations.items():
        with evaluator.report.attempt(declaration.name.span):
            if name in evaluator.scope.doubtful:
                raise AlreadyReported
            if declaration.kind == "const":
                constants[name] = evaluator.named(name)
            elif declaration.kind == "let" and name not in evaluator.expanded and not maybe_shapes:
                evaluator.named(name)
    return constants


def _is_bare_word(node: Node, scope: Scope) -> bool:
    return bool(re.fullmatch(r"[a-z]+(-[a-z]+)?\d*", node.text)) and re.split("-", node.text)[0] not in (
        *scope.declarations,
        "pi",
    )


def _solver_settings(script: Script, evaluator: Evaluator, skips_unknown: bool) -> dict[str, object]:
    settings: dict[str, object] = {}
    for setting in (setting for statement in script.all("solver") for setting in statement.children):
        name, node = setting.children[0].text, setting.children[1]
        with evaluator.report.attempt(setting.span):
            if name in settings:
                raise Refusal(f"`{name}` is set twice")
            if _is_bare_word(node, evaluator.scope):
                raise Refusal("a word goes in double quotes", spelling.write(node.span, f'"{node.text}"'), node.span)
            try:
                settings[name] = getattr(Settings().updated({name: _plain_value(node, evaluator)}), name)
            except InputError as error:
                if skips_unknown:
                    continue
                message, _, help = str(error).partition("; ")
                raise Refusal(message, help) from None
    return settings


def _plain_value(node: Node, evaluator: Evaluator) -> object:
    if node.kind == "string":
        return node.text[1:-1]
    value = evaluator.scalar(node, {})
    if algebra.symbols_in(value):
        raise Refusal("a setting must be constant", span=node.span)
    return int(value) if value.is_Integer else algebra.as_float(value)
