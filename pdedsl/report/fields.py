"""The exact, computed and error fields: curves over one input, maps over two."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from pdedsl.lowering import lower_exact
from pdedsl.problem import AtRows, Problem
from pdedsl.problem.regions import in_domain
from pdedsl.report.drawing import Axes, Figure, MaxNLocator
from pdedsl.report.measurements import fit_on_fields, measurements
from pdedsl.report.panels import OUTSIDE, add_title, colour_bar_beside, frame, panel_grid, show_pixels
from pdedsl.report.style import TEXT_WIDTH
from pdedsl.report.views import View, affordable_points

if TYPE_CHECKING:
    from pdedsl.result import Result

# These bound the time that a figure takes.
MOST_FIELDS = 6
_CURVE_POINTS, _MOST_PIXELS, _FEWEST_PIXELS = 1000, 241, 25

_ROUNDING = 1e-12
_LARGEST = 1e150  # matplotlib overflows on larger values
# Rings, which show on any colour of a map.
_DOTS: dict[str, Any] = {"markersize": 2, "markerfacecolor": "white", "color": "black", "markeredgewidth": 0.5}


@dataclass(frozen=True)
class _Sampled:
    name: str
    view: View
    computed: np.ma.MaskedArray
    exact: np.ma.MaskedArray | None
    measured: AtRows | None

    def title(self, kind: str) -> str:
        return f"{kind} {self.name}".strip() + (f", {self.view.note}" if self.view.note else "")


def room_for_views(problem: Problem) -> int:
    return max(1, MOST_FIELDS // len(problem.unknowns))


def draw_fields(solution: "Result", views: Sequence[View]) -> Figure:
    problem = solution.problem
    # Fields with an exact solution fill whole rows, so they go first.
    names = sorted(problem.unknowns[:MOST_FIELDS], key=lambda name: name not in problem.exact)
    count = _CURVE_POINTS if len(problem.inputs) == 1 else _affordable_pixels(solution, len(views))
    by_view = [_sample(solution, view, names, count) for view in views]
    fields = [field for of_one_name in zip(*by_view, strict=True) for field in of_one_name]
    return _curves(problem, fields) if len(problem.inputs) == 1 else _maps(problem, fields)


def _affordable_pixels(solution: "Result", views: int) -> int:
    # Odd, so that the middle of a view is the middle of a pixel.
    return int(np.clip(np.sqrt(affordable_points(solution) / views), _FEWEST_PIXELS, _MOST_PIXELS)) | 1


def _sample(solution: "Result", view: View, names: Sequence[str], count: int) -> list[_Sampled]:
    problem, grid = solution.problem, view.grid(count)
    points = grid.reshape(-1, grid.shape[-1])
    outside = ~in_domain(problem, points)

    def masked(values: np.ndarray) -> np.ma.MaskedArray:
        hidden = outside | ~(np.abs(values) < _LARGEST)
        return np.ma.array(np.where(hidden, 0, values), mask=hidden).reshape(grid.shape[:-1])

    computed = dict(zip(problem.unknowns, solution(points).reshape(len(points), -1).T, strict=True))
    exact = {name: masked(values.numpy()) for name, values in lower_exact(problem)(torch.from_numpy(points)).items()}
    measured = measurements(problem) if fit_on_fields(problem) else {}
    return [_Sampled(name, view, masked(computed[name]), exact.get(name), measured.get(name)) for name in names]


def _curves(problem: Problem, fields: Sequence[_Sampled]) -> Figure:
    count = sum(1 if field.exact is None else 2 for field in fields)
    figure, panels = panel_grid(count, 2, TEXT_WIDTH / 2, 0.6)
    unused = iter(panels)

    def curve(field: _Sampled, kind: str, values: np.ndarray) -> Axes:
        panel = next(unused)
        frame(panel, problem, field.view)
        add_title(panel, field.title(kind))
        panel.plot(field.view.grid(len(values)), values, label="computed")
        panel.grid()
        _say_if_empty(panel, values)
        return panel

    for field in fields:
        panel = curve(field, "computed" if field.exact is None else "", field.computed)
        if field.measured is not None:
            panel.plot(field.measured.points, field.measured.values, "o", **_DOTS)
        if field.exact is not None:
            panel.plot(field.view.grid(len(field.exact)), field.exact, "--", label="exact")
            panel.legend(loc="best")
            curve(field, "error of", field.computed - field.exact)
    return figure


def _maps(problem: Problem, fields: Sequence[_Sampled]) -> Figure:
    maps: list[tuple[_Sampled, str, np.ma.MaskedArray]] = []
    for field in fields:
        if field.exact is None:
            maps.append((field, "computed", field.computed))
        else:
            maps += [(field, "exact", field.exact), (field, "computed", field.computed)]
            maps.append((field, "error of", field.computed - field.exact))
    columns = 2 if len(maps) in (1, 2, 4) else 3
    shape = max(field.view.shape for field in fields)
    figure, panels = panel_grid(len(maps), columns, TEXT_WIDTH / 2 if columns == 2 else 2.5, shape, colour_bars=True)
    for panel, (field, kind, values) in zip(panels, maps, strict=True):
        panel.set_facecolor(OUTSIDE)
        if values.count() and kind == "error of":
            reach = float(np.abs(values).max()) or 1.0
            _draw_map(panel, field.view, values, "RdBu_r", (-reach, reach))
        elif values.count():
            _draw_map(panel, field.view, values, "viridis", _colour_limits(field, values))
        if field.measured is not None and kind == "computed":
            panel.plot(*field.measured.points.T, "o", **_DOTS)
        _say_if_empty(panel, values)
        frame(panel, problem, field.view)
        add_title(panel, field.title(kind))
    return figure


def _colour_limits(field: _Sampled, values: np.ma.MaskedArray) -> tuple[float, float]:
    """The same for exact and computed, unless that would flatten one of them."""
    if field.exact is not None and field.exact.count() and field.computed.count():
        both = np.ma.concatenate([field.exact, field.computed])
        if both.ptp() < 2 * min(field.exact.ptp(), field.computed.ptp()):
            values = both
    low, high = float(values.min()), float(values.max())
    # A field that is level, as at its start, is not to be drawn as the pattern of its rounding.
    return (low - abs(low) / 100, high + abs(high) / 100) if high - low < _ROUNDING * abs(high) else (low, high)


def _draw_map(panel: Axes, view: View, values: np.ndarray, colours: str, limits: tuple[float, float]) -> None:
    image = show_pixels(panel, view, values, cmap=colours, clim=limits)
    bar = panel.figure.colorbar(image, cax=colour_bar_beside(panel), ticks=MaxNLocator(4))
    bar.ax.yaxis.set_offset_position("left")


def _say_if_empty(panel: Axes, values: np.ndarray) -> None:
    if not np.ma.count(values):
        panel.text(0.5, 0.5, "no finite values", ha="center", va="center", transform=panel.transAxes)
