"""Characters beyond ASCII as commands that pdfLaTeX knows without any package."""

import re
import unicodedata

_GREEK_NAMES = """alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho varsigma sigma tau
    upsilon varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"""
GREEK = dict(zip("αβγδεζηθικλμνξπρςστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", _GREEK_NAMES.split(), strict=True))

_SIGNS = {"×": "times", "·": "cdot", "±": "pm", "≤": "le", "≥": "ge", "∈": "in", "∇": "nabla", "∞": "infty", "µ": "mu"}
_IN_MATHEMATICS = {character: f"\\{name}" for character, name in (GREEK | _SIGNS).items()}
_IN_MATHEMATICS |= {"−": "-"} | {raised: f"^{digit}" for digit, raised in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")}
_LETTERS = dict(zip("ßæÆœŒøØłŁı", ["ss", "ae", "AE", "oe", "OE", "o", "O", "l", "L", "i"], strict=True))
_IN_TEXT = {
    **{character: rf"\ensuremath{{{code}}}" for character, code in _IN_MATHEMATICS.items()},
    **{character: rf"\{name}{{}}" for character, name in _LETTERS.items()},
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),  # Greek letters that TeX leaves to their Latin twins
}
_MARKS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327"
_ACCENTS = dict(zip(_MARKS, "`'^~=u.\"rHvdc", strict=True))


def for_pdflatex(latex: str) -> str:
    """Such characters must be in text mode. One that the standard fonts lack is given by its number, as [U+0416]."""
    return re.sub(r"[^\0-\x7f]", lambda found: _command(found[0]), latex)


def _command(character: str) -> str:
    letter, *marks = list(unicodedata.normalize("NFD", character))
    command = letter if letter.isascii() and letter.isalpha() else _IN_TEXT.get(letter)
    if not command or not _ACCENTS.keys() >= set(marks):
        return f"{{[}}U+{ord(character):04X}]"
    for mark in marks:
        command = rf"\{_ACCENTS[mark]}{{{command}}}"
    return command
