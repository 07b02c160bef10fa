"""Where the training points lay, stage by stage."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from pdedsl.problem import Problem
from pdedsl.problem.regions import in_domain
from pdedsl.report.drawing import Figure, ListedColormap
from pdedsl.report.measurements import fit_on_fields, measurements
from pdedsl.report.panels import OUTSIDE, add_title, frame, panel_grid, show_pixels
from pdedsl.report.style import TEXT_WIDTH
from pdedsl.report.views import View

if TYPE_CHECKING:
    from pdedsl.result import Result

_MOST_STAGES = 6
_PIXELS = 161
_FEW_POINTS = 100
MOST_POINTS = 2000


def draw_points(solution: "Result", view: View) -> Figure | None:
    """Projected onto the view's axes. None if the run holds no points."""
    if not (stages := _chosen_stages(solution)):
        return None
    if not fit_on_fields(solution.problem) and (tables := measurements(solution.problem)):
        stages.append(("measurements", torch.from_numpy(np.vstack([table.points for table in tables.values()]))))
    is_line = len(view.axes) == 1
    columns = 2 if len(stages) in (1, 2, 4) else 3
    figure, panels = panel_grid(len(stages), columns, TEXT_WIDTH / 3, 0.65 if is_line else view.shape)
    outside = _outside(solution.problem, view)
    for panel, (title, samples) in zip(panels, stages, strict=True):
        # Evenly through the set, whose points may be in the order of their stages.
        kept = np.linspace(0, len(samples) - 1, min(len(samples), MOST_POINTS)).astype(int)
        points = samples.cpu().double().numpy()[kept][:, view.axes]
        if is_line:
            counts, edges = np.histogram(points, bins=40, range=(view.low[0], view.high[0]))
            panel.stairs(counts, edges, fill=True)
            panel.set_ylabel("points")
        else:
            # One path of strokes of no length with round ends: far quicker to write than a marker for each point.
            strokes = np.stack([points, points, np.full_like(points, np.nan)], 1).reshape(-1, 2)
            size = 1.1 if len(points) > _FEW_POINTS else 2.5
            (dots,) = panel.plot(*strokes.T, linewidth=size, solid_capstyle="round", snap=False)
            dots.get_path().should_simplify = False
        if outside.any():
            show_pixels(panel, view, outside, cmap=ListedColormap(["white", OUTSIDE]), clim=(0, 1))
        frame(panel, solution.problem, view)
        add_title(panel, title)
    return figure


def _outside(problem: Problem, view: View) -> np.ndarray:
    """The pixels beyond the domain. None in a projection, where points may lie in front of a hole."""
    if len(view.axes) != 2 or len(problem.space) > 2:
        return np.zeros(0, bool)
    grid = view.grid(_PIXELS)
    return ~in_domain(problem, grid.reshape(_PIXELS**2, -1)).reshape(_PIXELS, _PIXELS)


def _chosen_stages(solution: "Result") -> list[tuple[str, Tensor]]:
    """The first, the last, and more of the early ones between, when the points move most."""
    pairs = zip(solution.history, solution.stage_samples, strict=False)
    stages = [(f"stage {stage.index}", samples) for stage, samples in pairs if len(samples)]
    if not stages:
        return [("stage of the result", solution.samples)] if len(solution.samples) else []
    if len(stages) <= _MOST_STAGES:
        return stages
    skipped = np.geomspace(1, len(stages) - _MOST_STAGES + 1, _MOST_STAGES).round().astype(int) - 1
    return [stages[rank + skip] for rank, skip in enumerate(skipped)]
