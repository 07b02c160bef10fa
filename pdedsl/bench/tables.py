"""The rows of a comparison as plain text, Markdown, LaTeX and CSV."""

import csv
import io
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from pdedsl.bench.plan import Case
from pdedsl.bench.results import Row, Spread, error_columns, grouped
from pdedsl.support.escaping import for_csv, for_latex, for_markdown, printable

_WORK = ("seconds", "steps", "most_points")
_MEANINGS = {
    "error": "relative L2 error over the whole domain, of the worst field",
    "estimate": "the solver's estimate of its relative L2 error, made without the exact solution",
}


def write_tables(rows: Sequence[Row], folder: Path) -> None:
    writers = {"table.md": as_markdown, "table.tex": as_latex, "table.csv": as_csv, "runs.csv": runs_as_csv}
    for name, writer in writers.items():
        (folder / name).write_text(writer(rows), encoding="utf-8")


def as_text(rows: Sequence[Row]) -> str:
    lines = ["  ".join(line).rstrip() for line in _aligned(_cells(rows, printable, _plain_number))]
    return "\n".join([*lines, "", *map(printable, _notes(rows)), ""])


def as_markdown(rows: Sequence[Row]) -> str:
    header, *body = _aligned(_cells(rows, for_markdown, _plain_number))
    lines = [f"| {' | '.join(line)} |" for line in (header, ["-" * len(cell) for cell in header], *body)]
    return "\n".join([*lines, "", *(f"- {for_markdown(note)}" for note in _notes(rows)), ""])


def as_latex(rows: Sequence[Row]) -> str:
    """A tabular for booktabs. A range goes under its median, to keep the table narrow."""
    medians = _cells(rows, for_latex, _latex_number, "{0}")
    ranges = _cells(rows, lambda text: "", _latex_number, r"{{\scriptsize {1}--{2}}}", alone="")
    lines = [r"\begin{tabular}{" + "l" * len(medians[0]) + "}", r"\toprule", " & ".join(medians[0]) + r" \\"]
    for index, row in enumerate(rows, 1):
        lines += [r"\midrule"] * (index == 1 or row.case != rows[index - 2].case)
        lines += [" & ".join(cells) + r" \\" for cells in (medians[index], ranges[index]) if any(cells)]
    notes = [f"% {for_latex(note)}" for note in _notes(rows)]  # for the caption
    return "\n".join([r"% Needs \usepackage{booktabs}.", *notes, *lines, r"\bottomrule", r"\end{tabular}", ""])


def as_csv(rows: Sequence[Row]) -> str:
    return _csv(
        _identity(row, rows)
        | {"runs": len(row.results), "failed": row.failed}
        | {
            f"{figure}_{part}": value
            for figure in (*error_columns(rows), *_WORK)
            for part, value in zip(Spread._fields, row.spread(figure) or [None] * 3, strict=True)
        }
        | _measure_labels(row, rows)
        for row in rows
    )


def runs_as_csv(rows: Sequence[Row]) -> str:
    return _csv(
        _identity(row, rows)
        | {"seed": result.seed, "status": result.status}
        | {figure: result.figures.get(figure) for figure in (*error_columns(rows), *_WORK)}
        | _measure_labels(row, rows)
        | {"device": result.device, "message": result.message, "folder": result.folder.as_posix()}
        for row in rows
        for result in row.results
    )


def _cells(
    rows: Sequence[Row],
    text: Callable[[str], str],
    number: Callable[[float], str],
    spread_form: str = "{0} ({1} to {2})",
    alone: str = "{0}",
) -> list[list[str]]:
    """The header, then each row. `alone` is the form of a figure that comes from a single run."""
    constants, errors = _constant_names(rows), error_columns(rows)
    has_points = any(row.case.points for row in rows)

    def figure(row: Row, column: str) -> str:
        if not (spread := row.spread(column)):
            return ""
        numbers = map(_seconds if column == "seconds" else number, spread)
        return (spread_form if len(row.results) > 1 else alone).format(*numbers)

    def line(row: Row) -> list[str]:
        runs = f"{len(row.results)}" + f", {row.failed} failed" * bool(row.failed)
        settings = [_constant_text(row.case, name) for name in constants] + [str(row.case.points)] * has_points
        words = [row.case.model, *settings, row.sampler, runs]
        return [*map(text, words), *(figure(row, column) for column in (*errors, "seconds"))]

    header = ["model", *constants, *["points"] * has_points, "sampler", "runs", *errors, "seconds"]
    return [list(map(text, header)), *map(line, rows)]


def _notes(rows: Sequence[Row]) -> list[str]:
    notes = ["Median (and range) over the seeds; failed runs are included."]
    for column in error_columns(rows):
        if column in _MEANINGS:
            notes.append(f"{column}: {_MEANINGS[column]}")
        stating = grouped((row for row in rows if column in row.measures), lambda row: row.case._replace(points=None))
        notes += [f"{column}, for {case}: {group[0].measures[column]}" for case, group in stating.items()]
    return notes


def _aligned(lines: list[list[str]]) -> list[list[str]]:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return [list(map(str.ljust, line, widths)) for line in lines]


def _plain_number(value: float) -> str:
    return f"{value:.1e}".replace("e-0", "e-").replace("e+0", "e")


def _latex_number(value: float) -> str:
    if math.isinf(value):
        return r"$\infty$"
    digits, exponent = f"{value:.1e}".split("e")
    return rf"${digits}{{\cdot}}10^{{{int(exponent)}}}$" if int(exponent) else f"${digits}$"


def _seconds(value: float) -> str:
    return f"{value:.1f}" if value < 10 else f"{value:.0f}"


def _constant_names(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(constant.name for row in rows for constant in row.case.constants))


def _constant_text(case: Case, name: str) -> str:
    return next((constant.text for constant in case.constants if constant.name == name), "")


def _identity(row: Row, rows: Sequence[Row]) -> dict[str, object]:
    """A prefix keeps a constant named `seed` apart from the seed."""
    constants = {f"const_{name}": _constant_text(row.case, name) for name in _constant_names(rows)}
    return {"model": row.case.model, **constants, "points": row.case.points, "sampler": row.sampler}


def _measure_labels(row: Row, rows: Sequence[Row]) -> dict[str, object]:
    return {f"{column}_measure": row.measures.get(column) for each in rows for column in each.measures}


def _csv(records: Iterable[Mapping[str, object]]) -> str:
    """At full precision. The records all have the same keys."""
    listed = list(records)
    lines: list[Iterable[object]] = [listed[0].keys(), *(record.values() for record in listed)]
    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerows([for_csv(cell) if isinstance(cell, str) else cell for cell in line] for line in lines)
    return file.getvalue()
