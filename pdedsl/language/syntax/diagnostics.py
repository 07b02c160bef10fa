"""Located errors and warnings: raising, collecting and rendering them."""

import difflib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from pdedsl.errors import InputError
from pdedsl.language.syntax.source import UNREADABLE, Span

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_ERRORS = 25
_QUOTED_WIDTH = 120
_PROSE_WIDTH = 400


class ModelError(InputError):
    """Every independent error of a model, rendered."""

    def for_terminal(self) -> str:
        return str(self)


class Refusal(Exception):
    """One error. Code that knows no position leaves out `span`, and the enclosing `Report.at` supplies it."""

    def __init__(self, message: str, help: str = "", span: Span | None = None) -> None:
        super().__init__(message)
        self.message, self.help, self.span = message, help, span


class PastLimit(Refusal):
    """Too large to work out, which need not mean wrong."""


class Exhausted(PastLimit):
    """The whole model has used up a limit. Everything after fails too, so only the first is reported."""


class AlreadyReported(Exception):
    """Abandons work that depends on something refused, so that there are no follow-on errors."""


@dataclass(frozen=True)
class Diagnostic:
    severity: str
    span: Span
    message: str
    help: str

    def rendered(self) -> str:
        span = self.span
        start = span.lines().start
        line = span.source.text[start : span.lines().end].partition("\n")[0].rstrip()
        column = span.start - start
        skipped = max(0, column - _QUOTED_WIDTH // 2) if len(line) > _QUOTED_WIDTH else 0
        quoted = line[skipped : skipped + _QUOTED_WIDTH]
        carets = "^" * max(1, min(span.end - span.start, len(quoted) + skipped - column))
        before, after = "... " * bool(skipped), " ..." * (len(line) > skipped + _QUOTED_WIDTH)
        gutter = " " * len(str(span.line))
        place = f"{span.source.filename}:{span.line}:{column + 1}"
        rows = [
            f"{place}: {self.severity}: {shortened(self.message, _PROSE_WIDTH)}",
            f" {span.line} | {before}{quoted}{after}".rstrip(),
            f" {gutter} | {' ' * (len(before) + column - skipped)}{carets}",
        ]
        text = "\n".join([*rows, f"help: {shortened(self.help, _PROSE_WIDTH)}"] if self.help else rows)
        # A file's name may hold control characters, which a terminal would obey.
        return "".join(letter if letter.isprintable() or letter == "\n" else UNREADABLE for letter in text)


class Report:
    def __init__(self) -> None:
        self._errors: dict[Span, Diagnostic] = {}
        self._warnings: dict[Diagnostic, None] = {}  # an ordered set
        self._exhausted = False
        self._abandoned: Span | None = None

    @property
    def failed(self) -> bool:
        return bool(self._errors)

    def error(self, span: Span, message: str, help: str = "") -> None:
        self._errors.setdefault(span, Diagnostic("error", span, message, help))
        if len(self._errors) >= MOST_ERRORS:
            raise ModelError(f"{self._rendered_errors()}\n\nstopped after {MOST_ERRORS} errors")

    def warn(self, span: Span, message: str, help: str = "") -> None:
        self._warnings[Diagnostic("warning", span, message, help)] = None

    @contextmanager
    def at(self, span: Span) -> Iterator[None]:
        """Records a refusal from the block, and abandons whatever was waiting for its result."""
        try:
            yield
        except Refusal as refusal:
            if not (self._exhausted and isinstance(refusal, Exhausted)):
                self.error(refusal.span or span, refusal.message, refusal.help)
            self._exhausted |= isinstance(refusal, Exhausted)
            raise AlreadyReported from None

    @contextmanager
    def attempt(self, span: Span) -> Iterator[None]:
        """Records a refusal from the block, and goes on after it."""
        try:
            with self.at(span):
                yield
        except AlreadyReported:
            self._abandoned = self._abandoned or span
        except RecursionError:
            self.error(span, "definitions are nested too deeply here", "the limit is 100 levels")

    @contextmanager
    def checking(self, span: Span, subject: str) -> Iterator[None]:
        """A check that cannot be made refuses nothing, but one that a limit stops is not passed over in silence."""
        try:
            yield
        except PastLimit as limit:
            self.warn(span, f"{subject} could not be checked in full: {limit.message}", "check it yourself")
        except Refusal:
            pass  # a formula may be singular where it is tested

    def raise_errors(self) -> None:
        if self._abandoned and not self._errors:  # a statement must never be dropped in silence
            self.error(self._abandoned, "this could not be understood")
        if self._errors:
            raise ModelError(self._rendered_errors())

    def warnings(self) -> tuple[str, ...]:
        warnings = _in_file_order(self._warnings)
        if (left_out := len(warnings) - MOST_ERRORS) > 0:
            return (*warnings[:MOST_ERRORS], f"and {counted(left_out, 'more warning')}, not shown")
        return tuple(warnings)

    def _rendered_errors(self) -> str:
        return "\n\n".join(_in_file_order(self._errors.values()))


def _in_file_order(diagnostics: Iterable[Diagnostic]) -> list[str]:
    return [diagnostic.rendered() for diagnostic in sorted(diagnostics, key=lambda each: each.span.start)]


def independently(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Maps over all the items even when some fail, so that each reports its own error."""
    results, failed = [], False
    for item in items:
        try:
            results.append(work(item))
        except AlreadyReported:
            failed = True
    if failed:
        raise AlreadyReported
    return results


def nearest(name: str, candidates: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_lower_case = {candidate.lower(): candidate for candidate in candidates}
    close = difflib.get_close_matches(name.lower()[:100], by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[close[0]] if close else None


def shortened(text: str, width: int = 60) -> str:
    return text if len(text) <= width else text[: width - 4] + " ..."


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def first_of(items: Sequence[str], most: int, separator: str = ", ") -> str:
    return separator.join(items[:most]) + f" and {len(items) - most} more" * (len(items) > most)
