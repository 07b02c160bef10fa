"""The one place where matplotlib is imported, since its import fails if MPLBACKEND names a missing backend.

A notebook hands its own backend down to every program that a cell starts. Figures here go to files and need none.
"""

import os
import sys
from contextlib import suppress

_backend = None if "matplotlib" in sys.modules else os.environ.pop("MPLBACKEND", None)
try:
    import matplotlib
    from matplotlib.axes import Axes
    from matplotlib.colors import ListedColormap
    from matplotlib.figure import Figure
    from matplotlib.image import AxesImage
    from matplotlib.ticker import MaxNLocator, NullLocator
finally:
    if _backend is not None:
        os.environ["MPLBACKEND"] = _backend
if _backend:
    with suppress(ValueError):
        matplotlib.rcParams["backend"] = _backend  # for the user's own figures

__all__ = ["Axes", "AxesImage", "Figure", "ListedColormap", "MaxNLocator", "NullLocator", "matplotlib"]
