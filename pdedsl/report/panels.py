"""The panels of a figure, in a grid with fixed margins, since automatic layout would draw it all once more."""

from typing import Any

import numpy as np

from pdedsl.problem import Problem
from pdedsl.report.drawing import Axes, AxesImage, Figure, MaxNLocator
from pdedsl.report.style import plain
from pdedsl.report.views import View

OUTSIDE = "#d9d9d9"  # of the domain; white is the colour of no error

# Inches, for tick labels and the axis label; the title; the last tick label; a colour bar and its labels.
_LEFT, _BELOW, _ABOVE, _RIGHT, _FOR_COLOUR_BAR = 0.54, 0.38, 0.28, 0.15, 0.58


def panel_grid(
    count: int, columns: int, width: float, shape: float, colour_bars: bool = False
) -> tuple[Figure, list[Axes]]:
    """`width` is that of a column, in inches, and `shape` the height of a panel over its width."""
    columns = min(columns, count)
    rows = -(-count // columns)
    inner_width = width - _LEFT - (_FOR_COLOUR_BAR if colour_bars else _RIGHT)
    height = _BELOW + shape * inner_width + _ABOVE
    figure = Figure(figsize=(columns * width, rows * height))
    panels = []
    for row, column in (divmod(index, columns) for index in range(count)):
        left, bottom = (column + _LEFT / width) / columns, (rows - 1 - row + _BELOW / height) / rows
        panel = figure.add_axes((left, bottom, inner_width / width / columns, shape * inner_width / height / rows))
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], min_n_ticks=3))
        # Left to itself, matplotlib measures every tick label to place these.
        panel.xaxis.set_label_coords(0.5, -0.21 / (shape * inner_width))
        panel.yaxis.set_label_coords(-0.39 / inner_width, 0.5)
        panels.append(panel)
    return figure, panels


def colour_bar_beside(panel: Axes) -> Axes:
    inch = 1 / (panel.get_position().width * panel.figure.bbox.width / panel.figure.dpi)
    return panel.inset_axes((1 + 0.06 * inch, 0, 0.07 * inch, 1))


def add_title(panel: Axes, title: str) -> None:
    panel.set_title(title, y=1, pad=4, parse_math=False)


def frame(panel: Axes, problem: Problem, view: View) -> None:
    """Gives a panel the view's limits and the names of its axes."""
    for letter, axis, low, high in zip("xy", view.axes, view.low, view.high, strict=False):
        panel.set(**{f"{letter}label": plain(problem.inputs[axis].name), f"{letter}lim": (low, high)})
    if view.to_scale:
        panel.set_aspect("equal")


def show_pixels(panel: Axes, view: View, values: np.ndarray, **colouring: Any) -> AxesImage:
    extent = (view.low[0], view.high[0], view.low[1], view.high[1])
    # With no interpolation the file gets the pixels as they are, which is quick.
    return panel.imshow(values, extent=extent, origin="lower", aspect="auto", interpolation="none", **colouring)
