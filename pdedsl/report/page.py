"""Writes `report.html`, one page that opens offline, and its figures as PDF files."""

import base64
import io
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2

from pdedsl.report.drawing import Figure
from pdedsl.report.fields import MOST_FIELDS, draw_fields, room_for_views
from pdedsl.report.history import draw_cross_entropy, draw_history
from pdedsl.report.leading import leading_history
from pdedsl.report.measurements import fit_on_fields, measurements
from pdedsl.report.points import MOST_POINTS, draw_points
from pdedsl.report.style import paper_style, save_figure
from pdedsl.report.views import View, choose_views, describe_slice

if TYPE_CHECKING:
    from pdedsl.result import Result

PAGE, FIGURES = "report.html", "figures"


@dataclass(frozen=True)
class _Picture:
    file: str
    svg_base64: str
    inches: float
    caption: str


def write_report(solution: "Result", folder: Path) -> Path:
    """Replaces an earlier report in the folder, and returns the path of the page."""
    solution = replace(solution, allow_failed=True)  # the page shows what went wrong, under its verdict
    (folder / FIGURES).mkdir(parents=True, exist_ok=True)
    pictures = {}
    with paper_style():
        for name, figure, caption in _figures(solution):
            file = f"{FIGURES}/{name}.pdf"
            if figure is None:
                (folder / file).unlink(missing_ok=True)
                continue
            save_figure(figure, folder / file)
            save_figure(figure, svg := io.BytesIO(), "svg")
            pictures[name] = _Picture(file, base64.b64encode(svg.getvalue()).decode(), figure.get_figwidth(), caption)
    page = _template().render(
        solution=solution,
        problem=solution.problem,
        mathematics=solution.mathematics(),
        pictures=pictures,
        settings=solution.recorded_settings(),
    )
    # A file name that is not valid UTF-8 arrives with lone surrogates.
    (folder / PAGE).write_text(page, encoding="utf-8", errors="replace")
    return folder / PAGE


def _figures(solution: "Result") -> Iterator[tuple[str, Figure | None, str]]:
    problem, views = solution.problem, choose_views(solution, room_for_views(solution.problem))
    yield "fields", draw_fields(solution, views), _fields_caption(solution, views)
    names = " and ".join(problem.inputs[axis].name for axis in views[0].axes)
    projected = f", projected onto {names}" if len(problem.inputs) > 2 else ""
    caption = f"Interior collocation points{projected}. At most {MOST_POINTS:,} of a stage are shown."
    yield "points", draw_points(solution, views[0]), caption
    caption = "The solution with the lowest residual after each stage, against optimiser steps and time."
    yield "history", draw_history(leading_history(solution)), caption
    caption = "From the density of the squared residual to the flow, in the stages that fitted one."
    yield "cross-entropy", draw_cross_entropy(solution.history), caption


def _fields_caption(solution: "Result", views: list[View]) -> str:
    problem = solution.problem
    has_exact = any(name in problem.exact for name in problem.unknowns)
    sentences = ["The error is computed minus exact." if has_exact else "The model states no exact solution."]
    if fixed := describe_slice(problem, views[0]):
        sentences.append(f"Slice at {fixed}.")
    if fit_on_fields(problem) and measurements(problem):
        sentences.append("Dots are the measurements.")
    if len(problem.unknowns) > MOST_FIELDS:
        sentences.append(f"These are the first {MOST_FIELDS} of {len(problem.unknowns)} unknowns.")
    return " ".join(sentences)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pdedsl.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = _number
    return environment.get_template("page.html.jinja")


def _number(value: float, format: str = ".2e", missing: str = "–") -> str:
    return missing if math.isnan(value) else "∞" if value == math.inf else f"{value:{format}}"
