"""Names and messages come from models, and must stay plain text wherever they are written."""

import re
from collections.abc import Sequence

from markupsafe import Markup

from pdedsl.support.tex import for_pdflatex

_LONGEST_FILE_NAME = 100  # bytes
_LATEX = {
    **{character: "\\" + character for character in "{}$&#_%"},
    # Bare, these would be read as an argument of the line break before them.
    **{character: f"{{{character}}}" for character in "[]*"},
    **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
}


def printable(text: str) -> str:
    """On one line, and without the control characters that steer a terminal."""
    return "".join(character if character.isprintable() else "?" for character in " ".join(text.split()))


def for_file_name(text: str) -> str:
    words = "-".join(re.findall(r"\w[\w.=]*(?:(?<==)-[\w.]+)?", text))
    return words.encode()[:_LONGEST_FILE_NAME].decode(errors="ignore") or "model"


def for_csv(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, even in quotes, unless an apostrophe comes first."""
    text = printable(text)
    if re.fullmatch(r"[-+][\d.]+(e[-+]?\d+)?", text):
        return text
    # Where the list separator is a semicolon, a new cell starts after each.
    return re.sub(r'(^|;)(?=[ "]*[-+=@])', r"\1'", text)


def for_markdown(text: str) -> str:
    return re.sub(r"[][\\`*<>|&$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def for_latex(text: str) -> str:
    return for_pdflatex("".join(_LATEX.get(character, character) for character in printable(text)))


def html_table(rows: Sequence[Sequence[str]]) -> Markup:
    cell = Markup('<td style="text-align: left">{}</td>')
    lines = (Markup("<tr>{}</tr>").format(Markup().join(map(cell.format, row))) for row in rows)
    return Markup("<table>{}</table>").format(Markup().join(lines))
