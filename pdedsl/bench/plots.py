"""The comparison plots: for each sampler a line at the median over the seeds, in a band that shows their range."""

import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pdedsl.bench.plan import Case
from pdedsl.bench.results import Row, error_columns, grouped
from pdedsl.report.drawing import Figure
from pdedsl.report.style import new_figure, paper_style, plain, save_figure
from pdedsl.settings import OPTIONS
from pdedsl.support.escaping import for_file_name, printable

_FORMATS = ("pdf", "png")
_MARKERS = "os^vDPX*"
_AXIS_LABELS = {
    "error": "relative L2 error",
    "estimate": "estimated relative L2 error",
    "residual": "relative residual",
    "variance": "variance of the squared residual",
    "loss": "loss at fresh points",
}


class Curve(NamedTuple):
    x: np.ndarray
    median: np.ndarray
    low: np.ndarray
    high: np.ndarray


class Plot(NamedTuple):
    name: str  # such as error-vs-steps
    case: Case  # without what runs along the x axis
    x_label: str
    y_label: str
    curves: Mapping[str, Curve]  # by sampler
    ticks: Sequence[float] = ()  # the values of a sweep


def write_plots(rows: Sequence[Row], folder: Path) -> list[Path]:
    """Replaces the plots of an earlier comparison, which would no longer match the tables."""
    folder.mkdir(exist_ok=True)
    for stale in [path for format in _FORMATS for path in folder.glob(f"*-vs-*.{format}")]:
        stale.unlink()
    paths = []
    for plot in plots_of(rows):
        figure, stem = draw(plot), _unused_stem(folder, f"{for_file_name(str(plot.case))}-{plot.name}")
        for path in (folder / f"{stem}.{format}" for format in _FORMATS):
            save_figure(figure, path)
            paths.append(path)
    return paths


def plots_of(rows: Sequence[Row]) -> list[Plot]:
    """Only those with something to show on a logarithmic axis."""
    plots = [*_against_points(rows), *_against_constants(rows), *_histories(rows)]
    return [plot for plot in plots if any(_can_be_shown(curve.median).any() for curve in plot.curves.values())]


@paper_style()
def draw(plot: Plot) -> Figure:
    figure = new_figure()
    axes = figure.add_subplot(yscale="log")
    for sampler, (x, *values) in plot.curves.items():
        median, low, high = (np.where(_can_be_shown(each), each, np.nan) for each in values)
        index = OPTIONS["sampler"].choices.index(sampler)  # a sampler looks the same in every plot
        marker = _MARKERS[index % len(_MARKERS)]
        axes.plot(x, median, color=f"C{index}", label=sampler, marker=marker, markevery=1 + len(x) // 12)
        axes.fill_between(x, low, high, color=f"C{index}", alpha=0.15, linewidth=0)
    if plot.ticks and min(plot.ticks) > 0 and max(plot.ticks) >= 8 * min(plot.ticks):
        axes.set_xscale("log")
    if 0 < len(plot.ticks) <= 6:
        axes.set_xticks(plot.ticks, [f"{tick:.4g}" if tick % 1 else f"{tick:g}" for tick in plot.ticks])
        axes.set_xticks([], minor=True)
    axes.set_title(_text(str(plot.case), 45))
    axes.set(xlabel=_text(plot.x_label, 45), ylabel=_text(plot.y_label, 34))
    axes.grid()
    columns = 5 if len(plot.curves) <= 5 else 3
    figure.legend(loc="outside lower center", ncols=columns, columnspacing=0.9, handlelength=1.3, handletextpad=0.4)
    return figure


def _against_points(rows: Sequence[Row]) -> Iterator[Plot]:
    """A growing sampler ends with more points than it was given, so the axis shows those that were used."""
    for case, group in grouped(rows, lambda row: row.case._replace(points=None)).items():
        if len(asked := sorted({row.case.points for row in group if row.case.points})) > 1:
            for plot in _sweeps(case, group, "points", "interior training points, at most", _points_used):
                yield plot._replace(ticks=asked)


def _points_used(row: Row) -> float:
    return float(np.median([result.figures["most_points"] for result in row.results]))


def _against_constants(rows: Sequence[Row]) -> Iterator[Plot]:
    for name in dict.fromkeys(constant.name for row in rows for constant in row.case.constants):
        having = [row for row in rows if any(constant.name == name for constant in row.case.constants)]
        value_in = partial(_value_of, name)
        for case, group in grouped(having, partial(_case_without, name)).items():
            if len(values := sorted(set(map(value_in, group)))) > 1:
                for plot in _sweeps(case, group, for_file_name(name), name, value_in):
                    yield plot._replace(ticks=values)


def _value_of(name: str, row: Row) -> float:
    return next(constant.value for constant in row.case.constants if constant.name == name)


def _case_without(name: str, row: Row) -> Case:
    return row.case._replace(constants=tuple(constant for constant in row.case.constants if constant.name != name))


def _sweeps(case: Case, rows: Sequence[Row], axis: str, x_label: str, x_of: Callable[[Row], float]) -> Iterator[Plot]:
    """The estimate is drawn only where the true error is not known."""
    columns = error_columns(rows)
    for column in columns[:-1] or columns:
        having = [(row, spread) for row in rows if (spread := row.spread(column))]
        curves = {
            sampler: Curve(*np.array(sorted((x_of(row), *spread) for row, spread in group)).T)
            for sampler, group in grouped(having, lambda pair: pair[0].sampler).items()
        }
        labels = {row.measures.get(column) or _AXIS_LABELS[column] for row, _ in having}
        y_label = labels.pop() if len(labels) == 1 else "error in the stated measure"
        yield Plot(f"{column}-vs-{axis}", case, x_label, y_label, curves)


def _histories(rows: Sequence[Row]) -> Iterator[Plot]:
    for case, group in grouped(rows, lambda row: row.case).items():
        # An error against a `reference` table is measured only at the end.
        error = "error" if any(_history(row, "error", "steps") for row in group) else "residual"
        for quantity, clock in ((error, "steps"), (error, "seconds"), ("variance", "steps"), ("loss", "steps")):
            curves = {row.sampler: curve for row in group if (curve := _history(row, quantity, clock))}
            yield Plot(f"{quantity}-vs-{clock}", case, clock, _AXIS_LABELS[quantity], curves)


def _history(row: Row, quantity: str, clock: str) -> Curve | None:
    """Stages end at other times for each seed. Between them a run is interpolated, and after the last it stays."""
    series = []
    for result in row.results:
        x, y = (np.array([getattr(stage, name) for stage in result.history], float) for name in (clock, quantity))
        if (shown := _can_be_shown(y)).any():
            series.append((x[shown], np.log(y[shown])))
    if not series:
        return None
    times = np.unique(np.concatenate([x for x, _ in series]))
    times = times[times >= max(x[0] for x, _ in series)]
    values = np.exp([np.interp(times, x, y) for x, y in series])
    return Curve(times, np.median(values, 0), values.min(0), values.max(0))


def _can_be_shown(values: np.ndarray) -> np.ndarray:
    return (values > 1e-300) & (values < 1e300)


def _text(text: str, width: int) -> str:
    return plain(textwrap.fill(printable(text), width, max_lines=3))


def _unused_stem(folder: Path, stem: str) -> str:
    """`k=1/2` and `k=1*2` make the same file name."""
    stems = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(each for each in stems if not (folder / f"{each}.{_FORMATS[0]}").exists())
