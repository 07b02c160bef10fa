"""Solves bundled models with default settings, one at a time, and holds their errors against bounds.

    python tests/benchmarks/accuracy.py [MODEL...] [--seed N]

Prints a Markdown table, with the error that is nearest to its bound. Exits with 1 if a solve fails, or if an error
passes its bound or ten times the solver's own estimate. Time and peak memory are those of the whole command, imports
and report included. Needs Linux.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time

CORE = "relative L2 of u on the 3^10 grid in [-0.1, 0.1]^10"
RADIAL = "q: relative L2 error, uniform in the distance from a centre"
# On the relative L2 error of each field, and on measures by their labels. They leave room for another seed.
BOUNDS = {
    "allen_cahn": {"u": 1e-4},
    "beam_mm": {"w": 1e-6},
    "burgers": {"u": 2e-6},
    "cavity": {"w1": 1e-3, "w2": 1e-3, "p": 1e-2},  # the pressure is unbounded at the corners of the lid
    "clamped_plate": {"w": 1e-6},
    "committor20d": {"q": 3e-5, RADIAL: 3e-5},  # its layer has almost no volume
    "cylinder_flow": {"u": 1e-6},
    "fokker_planck": {"p": 5e-5},
    "four_holes": {"u": 1e-5},
    "heat_robin": {"u": 2e-4},
    "helmholtz": {"u": 1e-5},
    "infer_conductivity": {"u": 3e-5, "a": 3e-5},
    "infer_diffusivity": {"u": 5e-3, "k": 5e-3},
    "kovasznay": {"u": 2e-6, "v": 2e-6, "p": 2e-6},
    "l_shape": {"u": 1e-6},
    "linear10d": {"u": 5e-6, CORE: 1e-6},
    "moving_peak": {"u": 1e-6},
    "nonlinear10d": {"u": 3e-6, CORE: 1e-6},
    "peak2d": {"u": 1e-6},
    "periodic_strip": {"u": 1e-6},
    "poisson5d": {"u": 1e-6},
    "surrogate8p": {"u": 5e-3},
    "tilted10d": {"u": 3e-5},
    "two_materials": {"T": 1e-6},
    "two_peaks2d": {"u": 1e-6},
    "wave_velocity": {"u": 1e-6},
}
OVERCONFIDENT = 10  # the error over the estimate
ROUNDING = 1e-11  # below it, no estimate is called overconfident


def number(value):
    """JSON has null for what is not finite."""
    return math.inf if value is None or math.isnan(value) else value


def errors_of(model, summary):
    """One that is bounded and not reported counts as infinite."""
    fields = {name: error["relative_l2"] for name, error in summary.get("errors", {}).items()}
    reported = summary.get("measures", {}) | fields
    return {name: number(reported.get(name)) for name in BOUNDS[model]}


def faults(model, summary):
    found, estimate = ["the solve failed"] * (summary["status"] == "failed"), number(summary["estimated_error"])
    for name, error in errors_of(model, summary).items():
        if error > BOUNDS[model][name]:
            found.append(f"{name}: {error:.1e} is over its bound of {BOUNDS[model][name]:.0e}")
        if error > max(OVERCONFIDENT * estimate, ROUNDING):
            found.append(f"{name}: {error:.1e} is over {OVERCONFIDENT} times the estimate of {estimate:.1e}")
    return found


def solved(model, seed):
    """The summary, and the command's seconds and peak gigabytes."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        command = [sys.executable, "-m", "pdedsl", "solve", model, "--seed", str(seed), "--out", folder, "--json"]
        start = time.monotonic()
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log)
        printed = process.stdout.read()
        kilobytes, seconds = os.wait4(process.pid, 0)[2].ru_maxrss, time.monotonic() - start
        if not printed:
            log.seek(0)
            sys.stderr.write(log.read())
    return {"status": "failed", "estimated_error": None} | json.loads(printed or "{}"), seconds, kilobytes / 1e6


def row(model, summary, seconds, gigabytes):
    pairs = [(error, BOUNDS[model][name]) for name, error in errors_of(model, summary).items()]
    error, bound = max(pairs, key=lambda pair: pair[0] / pair[1])
    cells = [f"`{model}`", f"{error:.1e}", f"{bound:.0e}", f"{number(summary['estimated_error']):.1e}"]
    return f"| {' | '.join(cells)} | {summary['status']} | {seconds:.0f} | {gigabytes:.1f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", default=list(BOUNDS))
    parser.add_argument("--seed", type=int, default=0)
    arguments, found = parser.parse_args(), []
    if unknown := set(arguments.models) - set(BOUNDS):
        parser.error(f"there is no bound for {', '.join(sorted(unknown))}")
    print("| Model | Error | Bound | Estimate | Status | Seconds | GB |\n" + "|---" * 7 + "|")
    for model in arguments.models:
        summary, *cost = solved(model, arguments.seed)
        print(row(model, summary, *cost), flush=True)
        found += [f"{model}: {fault}" for fault in faults(model, summary)]
    return "\n".join(found) or None


if __name__ == "__main__":
    sys.exit(main())
