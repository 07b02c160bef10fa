"""A picture of a solution: its values, its error where the exact solution is known, and the training points."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pdedsl.lowering import lower_exact
from pdedsl.regions import input_bounds

if TYPE_CHECKING:
    from pdedsl.solution import Solution

_MOST_FIELDS = 6
_PIXELS = 301


@dataclass(frozen=True)
class _View:
    """A line or plane through the domain."""

    axes: tuple[int, ...]
    labels: list[str]
    ticks: list[np.ndarray]
    points: np.ndarray
    caption: str
    to_scale: bool


def draw_solution(solution: "Solution") -> Figure:
    problem = solution.problem
    samples = solution.samples.cpu().double().numpy()
    view = _view(solution, samples)
    flat = view.points.reshape(-1, len(problem.inputs))
    values = solution(flat).reshape(len(flat), -1)
    exact = {name: column.numpy() for name, column in lower_exact(problem)(torch.from_numpy(flat)).items()}
    fields = problem.unknowns[:_MOST_FIELDS]
    panels = [(name, values[:, i], False) for i, name in enumerate(fields)]
    panels += [(f"error of {name}", values[:, i] - exact[name], True) for i, name in enumerate(fields) if name in exact]
    columns = min(len(panels) + 1, 3)
    rows = -(-(len(panels) + 1) // columns)
    figure = Figure(figsize=(4.6 * columns, 3.7 * rows + 0.4), dpi=110, layout="constrained")
    figure.suptitle(f"{problem.name} ({solution.status}){view.caption}", parse_math=False)
    for index, (title, field, is_error) in enumerate(panels, 1):
        _draw_field(_panel(figure, rows, columns, index, title, view), view, field, is_error)
    _draw_samples(_panel(figure, rows, columns, len(panels) + 1, "training points", view), view, samples)
    return figure


def _view(solution: "Solution", samples: np.ndarray) -> _View:
    """In more than two dimensions, the plane goes through the sample that stands out most from the others."""
    inputs = solution.problem.inputs
    axes = tuple(range(min(2, len(inputs))))
    low, high = input_bounds(solution.problem)
    ticks = [np.linspace(low[axis], high[axis], _PIXELS if len(axes) == 2 else 2001) for axis in axes]
    points = np.empty((*(len(tick) for tick in ticks), len(inputs)))
    caption = ""
    if len(inputs) > 2:
        candidates = samples if len(samples) else np.mean([low, high], 0, keepdims=True)
        first = solution(candidates).reshape(len(candidates), -1)[:, 0]
        points[...] = through = candidates[np.nan_to_num(np.abs(first - np.median(first))).argmax()]
        fixed = [f"{symbol.name} = {value:.2g}" for symbol, value in zip(inputs[2:], through[2:], strict=True)]
        caption = f", at {', '.join(fixed[:8])}{', ...' if fixed[8:] else ''}"
    points[..., : len(axes)] = np.stack(np.meshgrid(*ticks, indexing="ij"), -1)
    extents = [float(np.ptp(tick)) for tick in ticks]
    to_scale = len(solution.problem.space) > 1 and max(extents) < 6 * min(extents)
    return _View(axes, [inputs[axis].name for axis in axes], ticks, points, caption, to_scale)


def _panel(figure: Figure, rows: int, columns: int, index: int, title: str, view: _View) -> Axes:
    panel = figure.add_subplot(rows, columns, index, title=title, xlabel=view.labels[0])
    panel.set_xlim(view.ticks[0][0], view.ticks[0][-1])
    if len(view.axes) == 2:
        panel.set(ylabel=view.labels[1], ylim=(view.ticks[1][0], view.ticks[1][-1]))
        panel.set_aspect("equal" if view.to_scale else "auto")
    return panel


def _draw_field(panel: Axes, view: _View, field: np.ndarray, is_error: bool) -> None:
    field = np.ma.masked_invalid(field)
    if len(view.axes) == 1:
        panel.plot(view.ticks[0], field)
        return
    reach = np.abs(field).filled(0).max()
    image = panel.imshow(
        field.reshape(view.points.shape[:2]).T,
        extent=(*panel.get_xlim(), *panel.get_ylim()),
        origin="lower",
        aspect=panel.get_aspect(),
        **({"cmap": "RdBu_r", "clim": (-reach, reach)} if is_error and reach else {}),  # type: ignore[arg-type]
    )
    panel.figure.colorbar(image)


def _draw_samples(panel: Axes, view: _View, samples: np.ndarray) -> None:
    if len(view.axes) == 1:
        panel.hist(samples[:, 0], bins=60, range=panel.get_xlim())
    else:
        panel.scatter(samples[:5000, 0], samples[:5000, 1], s=2, linewidths=0, color="black")
