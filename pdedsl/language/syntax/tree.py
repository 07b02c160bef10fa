"""Statements and expressions as trees of located nodes."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import lark

from pdedsl.language.syntax import limits, spelling
from pdedsl.language.syntax.diagnostics import Refusal, Report, nearest
from pdedsl.language.syntax.source import STATEMENT_WORDS, Source, Span
from pdedsl.support.resources import bundled_folder

_BRACKETED = {"group", "vector", "call", "magnitude", "indexed"}
_SELF_NESTING = {"signed", "applied", "power", "not"}


@dataclass(frozen=True, slots=True, eq=False)
class Node:
    """`kind` is a rule of the grammar, or a terminal in lower case."""

    kind: str
    span: Span
    children: tuple["Node", ...] = ()

    @property
    def text(self) -> str:
        return self.span.text

    def child(self, kind: str) -> "Node | None":
        return next((child for child in self.children if child.kind == kind), None)

    def walk(self) -> Iterator["Node"]:
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(reversed(node.children))

    def ungrouped(self) -> "Node":
        return self.children[0].ungrouped() if self.kind == "group" else self


@dataclass(frozen=True)
class Broken:
    """A statement that did not parse: the word it seems to mean, and the names it may have been declaring."""

    word: str
    names: tuple[str, ...]


@dataclass(frozen=True)
class Script:
    source: Source
    statements: tuple[Node, ...]
    broken: tuple[Broken, ...]

    def all(self, *kinds: str) -> list[Node]:
        return [statement for statement in self.statements if statement.kind in kinds]

    def has_broken(self, *words: str) -> bool:
        return any(broken.word in words for broken in self.broken)


@cache
def _parser() -> lark.Lark:
    # The contextual lexer would read `one` as `on e`.
    return lark.Lark(
        (bundled_folder("grammars") / "pde.lark").read_text(encoding="utf-8"),
        parser="lalr",
        lexer="basic",
        start=["statement", "relation", "expression"],
        propagate_positions=True,
        maybe_placeholders=False,
    )


def parse_script(source: Source, report: Report) -> Script:
    statements, broken = [], []
    _check_length(source, report)
    for span in source.statements():
        statement = None
        with report.attempt(span):
            statement = _parse_statement(span)
        if statement:
            statements.append(statement)
        if not statement or statement.kind == "relation":
            broken.append(_salvage(span))
    return Script(source, tuple(statements), tuple(broken))


def parse_expression(span: Span) -> Node:
    return _parse(span, "expression")


def _check_length(source: Source, report: Report) -> None:
    """Counting operators takes no time, where parsing that many would."""
    for count, operator in enumerate(re.finditer(r"[-+*/^=,(\[|·×]", source.code)):
        if count >= limits.TERMS:
            report.error(source.whole.part(*operator.span()), limits.too_many_terms().message)
            report.raise_errors()


def _parse_statement(span: Span) -> Node:
    """A line such as `u(0) = 1` is kept as a bare relation: the advice for it depends on what `u` is."""
    if _first_word(span) in STATEMENT_WORDS:
        return _parse(span, "statement")
    with suppress(Refusal):
        if not _intended_word(span):
            return _parse(span, "relation")
    raise spelling.missing_statement_word(span, _first_word(span), _intended_word(span))


def _first_word(span: Span) -> str:
    return re.split(r"\W", span.code, maxsplit=1)[0]


def _intended_word(span: Span) -> str | None:
    word = _first_word(span)
    if re.match(r"\w+ *=", span.code) and word not in STATEMENT_WORDS:
        return None
    return spelling.STATEMENT_SYNONYMS.get(word.lower()) or nearest(word, STATEMENT_WORDS, cutoff=0.7)


def _salvage(span: Span) -> Broken:
    word = _intended_word(span) or ""
    if word in ("const", "let", "infer"):
        return Broken(word, tuple(re.findall(r"(\w+) *(?:\([\w, ]*\) *)?=", span.code) + span.text.split()[1:2]))
    declares = word in ("", "domain", "time", "parameter", "unknown")
    return Broken(word, tuple(re.findall(r"[^\W\d]\w*", span.code.partition("=")[0])) if declares else ())


def _parse(span: Span, start: str) -> Node:
    parser = _parser().parse_interactive(span.code, start=start)
    tokens: list[lark.Token] = []
    try:
        for token in parser.iter_parse():
            tokens.append(token)
        tree = parser.feed_eof(tokens[-1] if tokens else None)
    except lark.UnexpectedCharacters as error:
        raise spelling.stray_character(span, error.pos_in_stream or 0) from None
    except lark.UnexpectedToken as error:
        read = tokens if error.token.type == "$END" else tokens[:-1]
        raise spelling.unexpected_token(span, read, error.token, _accepted_after(read, start)) from None
    return _node(tree, span, 0, "")


def _accepted_after(tokens: list[lark.Token], start: str) -> set[str]:
    """Replayed, because an LALR parser reduces before it notices an error and forgets what else could follow."""
    parser = _parser().parse_interactive("", start=start)
    for token in tokens:
        parser.feed_token(token)
    return parser.accepts()


def _node(tree: lark.Tree | lark.Token, statement: Span, depth: int, parent: str) -> Node:
    if isinstance(tree, lark.Token):
        return Node(tree.type.lower(), statement.part(tree.start_pos or 0, tree.end_pos or 0))
    kind, span = str(tree.data), statement.part(tree.meta.start_pos, tree.meta.end_pos)
    depth += kind in _BRACKETED or (kind in _SELF_NESTING and parent in _SELF_NESTING)
    if depth > limits.NESTING:
        raise Refusal(limits.too_deep().message, span=span)
    return Node(kind, span, tuple([_node(child, statement, depth, kind) for child in tree.children]))
