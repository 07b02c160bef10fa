"""Problems and solutions as a notebook shows them, built from the parts of the report."""

import base64
import io
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from markupsafe import Markup

from pdedsl.language.mathematics import typeset
from pdedsl.problem import Problem

if TYPE_CHECKING:
    from pdedsl.solution import Solution

_CELL = Markup('<td style="text-align: left">{}</td>')
_PICTURE = Markup('<img alt="the fields" style="max-width: 100%" src="data:image/png;base64,{}"><p>{}</p>')


def problem_html(problem: Problem) -> Markup:
    """In MathML, which needs no script, so it shows in every front end and in an exported page."""
    return _table([(row.kind, row.formula, row.place, row.note) for row in typeset(problem)])


def solution_html(solution: "Solution") -> Markup:
    solution = replace(solution, allow_failed=True)  # it shows what went wrong, under its status
    rows = [
        ("status", ": ".join(filter(None, [solution.status, solution.message]))),
        *((name, str(found)) for name, found in solution.inferred.items()),
        *((f"noise in {label}", f"{noise:.2g}") for label, noise in solution.noise.items()),
        ("estimated relative L2 error", f"{solution.estimated_error:.1e}"),
        *((f"relative L2 error of {name}", f"{error.relative_l2:.1e}") for name, error in solution.errors.items()),
        *((name, f"{value:.1e}") for name, value in solution.measures.items()),
    ]
    return problem_html(solution.problem) + _table(rows) + _picture(solution)


def _picture(solution: "Solution") -> Markup:
    # Here, so that showing a problem loads neither torch nor matplotlib.
    from pdedsl.report.fields import draw_fields, room_for_views
    from pdedsl.report.style import paper_style
    from pdedsl.report.views import choose_views, describe_slice

    views = choose_views(solution, room_for_views(solution.problem))
    with paper_style():
        draw_fields(solution, views).savefig(png := io.BytesIO(), format="png", dpi=120)
    fixed = describe_slice(solution.problem, views[0])
    return _PICTURE.format(base64.b64encode(png.getvalue()).decode(), f"Slice at {fixed}." if fixed else "")


def _table(rows: Sequence[Sequence[str]]) -> Markup:
    lines = (Markup("<tr>{}</tr>").format(Markup().join(map(_CELL.format, row))) for row in rows)
    return Markup("<table>{}</table>").format(Markup().join(lines))
