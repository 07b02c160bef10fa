"""The course of training: error, loss, residual variance and the flow's cross-entropy."""

from collections.abc import Sequence

import numpy as np

from pdedsl.engine import Stage
from pdedsl.report.drawing import Axes, Figure, NullLocator
from pdedsl.report.panels import add_title, panel_grid
from pdedsl.report.style import TEXT_WIDTH

_Curve = tuple[str, str]  # a field of `Stage`, and its label

_PANELS: list[list[_Curve]] = [
    [("error", "relative error"), ("residual", "relative residual")],
    [("loss", "loss")],
    [("variance", "variance of residual²")],
]
_MOST_MARKERS = 40
_LARGEST = 1e100  # matplotlib overflows in the margins of much larger values
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def draw_history(history: Sequence[Stage]) -> Figure | None:
    """Against steps above and against time below. What was never recorded gets no panel."""
    recorded = [[curve for curve in curves if _positive(history, curve[0]).count()] for curves in _PANELS]
    if not (columns := [curves for curves in recorded if curves]):
        return None
    figure, panels = panel_grid(2 * len(columns), max(2, len(columns)), TEXT_WIDTH / max(2, len(columns)), 0.8)
    plots = [(against, curves) for against in ("steps", "seconds") for curves in columns]
    for panel, (against, curves) in zip(panels, plots, strict=True):
        values = [_positive(history, name) for name, _ in curves]
        _whole_decades(panel, np.ma.concatenate(values))
        for (name, _), curve in zip(curves, values, strict=True):
            _plot(panel, history, against, curve, name)
        add_title(panel, curves[0][1] if len(curves) == 1 else "relative error and residual")
        if len(curves) > 1:
            panel.legend(loc="upper right", handlelength=1.2)
    return figure


def draw_cross_entropy(history: Sequence[Stage]) -> Figure | None:
    values = _column(history, "cross_entropy")
    if not values.count():
        return None
    figure, (panel,) = panel_grid(1, 1, TEXT_WIDTH / 2, 0.6)
    _plot(panel, history, "index", values, "cross-entropy")
    panel.set_xlabel("stage")
    panel.locator_params("x", integer=True, min_n_ticks=1)
    add_title(panel, "cross-entropy of the flow")
    return figure


def _column(history: Sequence[Stage], name: str) -> np.ma.MaskedArray:
    values = np.array([getattr(stage, name) for stage in history], dtype=float)
    return np.ma.array(values, mask=~(np.abs(values) < _LARGEST))


def _positive(history: Sequence[Stage], name: str) -> np.ma.MaskedArray:
    return np.ma.masked_less(_column(history, name), 1 / _LARGEST)


def _plot(panel: Axes, history: Sequence[Stage], against: str, values: np.ma.MaskedArray, label: str) -> None:
    """The line runs on across the stages that have no value."""
    places = _column(history, against)[~np.ma.getmaskarray(values)]
    panel.plot(places, values.compressed(), marker="o" if len(places) <= _MOST_MARKERS else "", label=label)
    panel.set_xlabel(against)
    panel.grid(True)


def _whole_decades(panel: Axes, values: np.ma.MaskedArray) -> None:
    """A logarithmic axis without minor ticks or mathtext, which are most of the time that one takes to draw."""
    first, last = int(np.floor(np.log10(values.min()) - 0.05)), int(np.ceil(np.log10(values.max()) + 0.05))
    step = -(-(last - first) // 6)
    powers = [power for power in range(first, last + 1) if power % step == 0]
    panel.set(yscale="log", ylim=(10.0**first, 10.0**last))
    panel.set_yticks(
        [10.0**power for power in powers], ["10" + str(power).translate(_SUPERSCRIPTS) for power in powers]
    )
    panel.yaxis.set_minor_locator(NullLocator())
