"""Names for the long parts of formulas. LaTeX breaks no row by itself, and stops at one that is 5.7 m wide."""

from collections.abc import Sequence

LONGEST_PART = 400  # characters of LaTeX
_ROW = 160


class Abbreviations:
    def __init__(self) -> None:
        self._names: dict[tuple[str, ...], str] = {}

    def name(self, pieces: Sequence[str]) -> str:
        """Of the formula that is these pieces in a row. Each but the first starts with its operator."""
        return self._names.setdefault(tuple(pieces), rf"\mathcal{{S}}_{{{len(self._names) + 1}}}")

    def rows(self) -> list[str]:
        """The definitions, for an `align*` environment."""
        rows = []
        for (first, *others), name in self._names.items():
            rows.append(f"{name} &= {first}")
            for piece in others:
                if len(rows[-1]) + len(piece) > _ROW:
                    rows.append(r"&\quad")
                rows[-1] += f" {piece}"
        return rows
