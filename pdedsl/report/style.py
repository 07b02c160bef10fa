"""One look for every figure, sized for the text width of a paper."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from pdedsl.report.drawing import Figure, matplotlib

TEXT_WIDTH = 6.5  # inches
# Okabe and Ito's, which colour-blind readers can tell apart, and a grey.
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999"]

_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.linewidth": 0.6,
    "axes.formatter.limits": (-3, 4),
    "axes.prop_cycle": f"cycler(color={_COLOURS})",
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "grid.color": "#e4e4e4",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.2,
    "lines.markersize": 3,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "savefig.dpi": 300,
    "pdf.fonttype": 42,  # publishers refuse matplotlib's default, Type 3
    "svg.fonttype": "none",
}


@contextmanager
def paper_style() -> Iterator[None]:
    """Build and save figures inside this, or decorate a function with it. The user's own settings come back after."""
    defaults = {name: value for name, value in matplotlib.rcParamsDefault.items() if name != "backend"}
    with matplotlib.rc_context(defaults | _STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def new_figure(width: float = TEXT_WIDTH / 2, height: float = 2.5) -> Figure:
    """In inches, and laid out automatically. It belongs to no window, so it needs no closing."""
    return Figure(figsize=(width, height), layout="constrained")


def save_figure(figure: Figure, target: Path | IO[bytes], format: str | None = None) -> None:
    """The format is that of the path's extension unless it is given."""
    with paper_style():
        figure.savefig(target, format=format)


def plain(text: str) -> str:
    """Text that matplotlib shows as it is, where a pair of dollar signs would start mathematics."""
    return text.replace("$", r"\$")
