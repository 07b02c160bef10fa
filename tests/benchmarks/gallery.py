"""Solves bundled models with default settings, one at a time, and prints a Markdown table.

    python tests/benchmarks/gallery.py [MODEL...] [--seed N]

Time and peak memory are those of the whole command, imports and report included. Needs Linux.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time

from pdedsl.support.resources import bundled_models


def row(model, seed):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pdedsl", "solve", model, "--seed", str(seed), "--out", folder, "--json"]
        start = time.monotonic()
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        summary = json.load(process.stdout)
        kilobytes, seconds = os.wait4(process.pid, 0)[2].ru_maxrss, time.monotonic() - start
    errors = [field["relative_l2"] for field in summary.get("errors", {}).values()]
    error = f"{max(errors):.1e}" if errors else ""
    return f"| `{model}` | {error} | {summary['estimated_error']:.1e} | {seconds:.0f} | {kilobytes / 1e6:.1f} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", default=list(bundled_models()))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print("| Model | Error | Estimate | Seconds | GB |\n|---|---|---|---|---|")
    for name in arguments.models:
        print(row(name, arguments.seed), flush=True)
