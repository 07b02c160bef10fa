"""A model's names as LaTeX. SymPy's own rules would read `Tabs` as |T| and `xdot` as a derivative."""

import re

from pdedsl.support.tex import GREEK

_LETTERS = {key: f"\\{name}" for letter, name in GREEK.items() for key in (letter, name)}
_LETTERS |= {"epsilon": r"\epsilon", "phi": r"\phi"}


def name_latex(name: str) -> str:
    """Only a Greek letter's name, final digits and one inner underscore are read as mathematics."""
    if parts := re.fullmatch(r"([^_]+)_([^_]+)", name) or re.fullmatch(r"([^\d_]+)([0-9]+)", name):
        return f"{_word(parts[1])}_{{{_word(parts[2])}}}"
    return _word(name)


def _word(word: str) -> str:
    if re.fullmatch(r"[A-Za-z]|[0-9]+", word):
        return word
    return _LETTERS.get(word) or r"\text{" + word.replace("_", r"\_") + "}"
