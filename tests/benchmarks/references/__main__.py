"""Computes the reference tables of the bundled models that have no closed form.

    python tests/benchmarks/references [--write] [MODEL...]

Each model has a module here, with a classical method that shares no code with the solver. For each resolution this
prints the relative L2 distance, in the worst field, from the finest one, which is what `--write` stores.
"""

import argparse
import importlib
from pathlib import Path

import numpy as np
from scipy.stats import qmc

HERE = Path(__file__).resolve().parent
MODELS = sorted(path.stem for path in HERE.glob("[a-z]*.py"))


def points_of(method):
    """Evenly scattered, so that the error over the rows stands for that over the domain."""
    low, high = zip(*method.INPUTS.values(), strict=True)
    unit = qmc.Halton(len(low), scramble=False).random(method.POINTS + 1)[1:]
    points = qmc.scale(unit, low, high).round(4)
    return points[method.inside(points)] if hasattr(method, "inside") else points


def tabulate(model, write):
    method = importlib.import_module(model)
    points = points_of(method)
    *coarser, finest = (method.solution(points, each).reshape(len(points), -1) for each in method.RESOLUTIONS)
    for resolution, values in zip(method.RESOLUTIONS, coarser, strict=False):
        distance = max(np.linalg.norm(values - finest, axis=0) / np.linalg.norm(finest, axis=0))
        print(f"{model}: {resolution} against {method.RESOLUTIONS[-1]}: {distance:.0e}", flush=True)
    if write:
        origin = f"# Made by tests/benchmarks/references/{model}.py; refining it last changed it by {distance:.0e}"
        np.savetxt(
            HERE.parents[2] / "models" / f"{model}.reference.csv",
            np.column_stack([points, finest]),
            fmt=["%.4f"] * len(method.INPUTS) + ["%.13g"] * len(method.FIELDS),
            delimiter=",",
            header=f"{origin}\n{','.join([*method.INPUTS, *method.FIELDS])}",
            comments="",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(MODELS):
        parser.error(f"there is no method for {', '.join(sorted(unknown))}")
    for name in arguments.models:
        tabulate(name, arguments.write)
