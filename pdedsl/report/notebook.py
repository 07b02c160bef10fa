"""A solution as a notebook shows it, built from the parts of the report."""

import base64
import io
from dataclasses import replace
from typing import TYPE_CHECKING

from markupsafe import Markup

from pdedsl.support.escaping import html_table

if TYPE_CHECKING:
    from pdedsl.result import Result

_PICTURE = Markup('<img alt="the fields" style="max-width: 100%" src="data:image/png;base64,{}"><p>{}</p>')


def solution_html(solution: "Result") -> Markup:
    solution = replace(solution, allow_failed=True)  # it shows what went wrong, under its status
    rows = [
        ("status", ": ".join(filter(None, [solution.status, solution.message]))),
        *((name, str(found)) for name, found in solution.inferred.items()),
        *((f"noise in {label}", f"{noise:.2g}") for label, noise in solution.noise.items()),
        ("estimated relative L2 error", f"{solution.estimated_error:.1e}"),
        *((f"relative L2 error of {name}", f"{error.relative_l2:.1e}") for name, error in solution.errors.items()),
        *((name, f"{value:.1e}") for name, value in solution.measures.items()),
    ]
    return Markup(solution.problem._repr_html_()) + html_table(rows) + _picture(solution)


def _picture(solution: "Result") -> Markup:
    # Here, since matplotlib is slow to import.
    from pdedsl.report.fields import draw_fields, room_for_views
    from pdedsl.report.style import paper_style
    from pdedsl.report.views import choose_views, describe_slice

    views = choose_views(solution, room_for_views(solution.problem))
    with paper_style():
        draw_fields(solution, views).savefig(png := io.BytesIO(), format="png", dpi=120)
    fixed = describe_slice(solution.problem, views[0])
    return _PICTURE.format(base64.b64encode(png.getvalue()).decode(), f"Slice at {fixed}." if fixed else "")
