"""Model text as people save it, reduced to one spelling and cut into statements."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

_RESERVED_STATEMENTS = (
    *("const", "let", "domain", "time", "parameter", "unknown", "equation", "boundary", "initial", "final"),
    *("periodic", "constraint", "exact", "reference", "infer", "data", "solver"),
)
STATEMENT_WORDS = (*_RESERVED_STATEMENTS, "measure")
RESERVED_WORDS = (*_RESERVED_STATEMENTS, "in", "on", "where", "at", "for", "and", "or", "not", "rest", "manufactured")
UNREADABLE = "\ufffd"

_LOOK_ALIKES = {
    "-": "−–—‐‑‒",
    "*": "∗",
    "/": "∕⁄",
    "^": "ˆ",
    "·": "⋅∙•",
    "×": "⨯",
    "|": "∣‖∥",
    "Δ": "∆△",
    "∈": "∊",
    "<=": "≤⩽",
    ">=": "≥⩾",
    '"': "“”„",
    "'": "′’‘",
}
_PLAIN_FORMS = {look: plain for plain, looks in _LOOK_ALIKES.items() for look in looks}
_COMMENT_OR_STRING = re.compile(r'("[^"\n]*")|#.*')
_STARTS_STATEMENT = re.compile(rf" *({'|'.join(_RESERVED_STATEMENTS)})\b")
_STARTS_WITH_OPERATOR = re.compile(r" +([-+*/^=<>·×]|(and|or|on|where|at)\b)")
_ENDS_WITH_OPERATOR = re.compile(r"([-+*/^=<>·×,]|\b(and|or|not|on|where|at|in))$")


@cache
def _plain(character: str) -> str:
    # NFKC would turn x² into x2, which is a valid coordinate.
    if unicodedata.decomposition(character).startswith(("<super>", "<fraction>")):
        return character
    if unicodedata.category(character) == "Cf":  # BOM, soft hyphen, zero-width space
        return ""
    if character.isspace():
        return " "
    if not character.isprintable():
        return UNREADABLE
    return "".join(_PLAIN_FORMS.get(part, part) for part in unicodedata.normalize("NFKC", character))


class Source:
    """`text` is what messages quote; `code` is the same with its comments blanked."""

    def __init__(self, text: str, filename: str) -> None:
        self.filename = filename
        self.typed = re.sub("\r\n?|[\u2028\u2029]", "\n", text)
        lines = unicodedata.normalize("NFC", self.typed)
        self.text = re.sub(r"[^\n -~]", lambda found: _plain(found[0]), lines)
        self.code = _COMMENT_OR_STRING.sub(lambda found: found[1] or " " * len(found[0]), self.text)

    @property
    def whole(self) -> "Span":
        return Span(self, 0, len(self.code))

    def statements(self) -> Iterator["Span"]:
        start = end = open_brackets = 0
        unfinished = False
        for line in re.finditer(r"(?m)^( *)\S(?:.*\S)?", self.code):
            # A statement word ends even an open bracket, so one slip does not swallow the rest of the file.
            begins = _STARTS_STATEMENT.match(line[0]) and not (
                unfinished and re.match(r" *exact( +(on|where|at)\b|$)", line[0])
            )
            if not end or begins or not (unfinished or open_brackets > 0 or _STARTS_WITH_OPERATOR.match(line[0])):
                if end:
                    yield Span(self, start, end)
                start, open_brackets = line.end(1), 0
            end = line.end()
            open_brackets += sum(map(line[0].count, "([")) - sum(map(line[0].count, ")]"))
            unfinished = bool(_ENDS_WITH_OPERATOR.search(line[0], max(0, len(line[0]) - 6)))
        if end:
            yield Span(self, start, end)


@dataclass(frozen=True, slots=True)
class Span:
    source: Source
    start: int
    end: int

    @property
    def code(self) -> str:
        return self.source.code[self.start : self.end]

    @property
    def text(self) -> str:
        """On one line and without comments."""
        return " ".join(self.code.split())

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    def quoted_as_typed(self) -> str:
        """The inside of the first string on this line. A file's name must keep its dashes and its spaces."""
        found = re.search('["“”„](.*?)["“”„]', self.source.typed.split("\n")[self.line - 1])
        return found[1] if found else self.code[1:-1]

    def part(self, start: int, end: int) -> "Span":
        return Span(self.source, self.start + start, self.start + end)

    def through(self, last: "Span") -> "Span":
        return Span(self.source, self.start, last.end)

    def lines(self) -> "Span":
        """Widened to whole lines."""
        text = self.source.text
        end = text.find("\n", self.end)
        return Span(self.source, text.rfind("\n", 0, self.start) + 1, len(text) if end < 0 else end)

    def corrected(self, replacement: str) -> str:
        """The line with this span replaced, to offer as a fix."""
        lines, code = self.lines(), self.source.code
        before, after = code[lines.start : self.start], code[self.end : lines.end].rstrip()
        before = before if len(before) <= 80 else "... " + before[-40:]
        after = after if len(after) <= 80 else after[:40] + " ..."
        return " ".join((before + replacement + after).split())
