"""How often one standard error of an inferred constant covers the truth, over many draws of the noise.

python tests/benchmarks/coverage.py [DRAWS]. Beside it is an ordinary least-squares fit of the closed-form solution.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.optimize import curve_fit

import pdedsl

TRUE = 0.7
DECAY = "time t in [0, 3]\nunknown a\ninfer k = 1\nequation a_t = -k*a\ninitial a = 1\n"
CHAIN = DECAY + "unknown b\nequation b_t = k*a - b/4\ninitial b = 0\n"
COLUMNS = {"a": lambda t, k: np.exp(-k * t), "b": lambda t, k: k * (np.exp(-t / 4) - np.exp(-k * t)) / (k - 1 / 4)}
CASES = {
    "one column, 30 rows": (DECAY, 30, {"a": 0.01}),
    "one column, 8 rows": (DECAY, 8, {"a": 0.005}),
    "two columns of unlike noise, 20 rows": (CHAIN, 20, {"a": 0.02, "b": 0.002}),
}


def draw(model, rows, noise, seed, path):
    """The error and standard error of pdedsl's fit, and of the ordinary one."""
    rng, t = np.random.default_rng(seed), np.linspace(0.1, 3, rows)
    measured = [COLUMNS[name](t, TRUE) + size * rng.normal(size=rows) for name, size in noise.items()]
    np.savetxt(path, np.column_stack([t, *measured]), delimiter=",", header=",".join(["t", *noise]), comments="")
    found = pdedsl.solve(pdedsl.parse(f'{model}data "{path.as_posix()}"\n'), allow_failed=True).inferred["k"]
    (value,), ((variance,),) = curve_fit(
        lambda _, k: np.concatenate([COLUMNS[name](t, k) for name in noise]),
        None,
        np.concatenate(measured),
        p0=[1],
        sigma=np.repeat(list(noise.values()), rows),
    )
    return found.value - TRUE, found.standard_error, value - TRUE, variance**0.5


def main(draws):
    print(
        "| Data | Covered | Covered by the ordinary fit | Median ratio of standard errors (range) |\n|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        for name, case in CASES.items():
            error, stated, plain_error, plain = np.array(
                [draw(*case, seed, Path(scratch) / "rows.csv") for seed in range(draws)]
            ).T
            covered, ratios = [np.mean(abs(error) < stated), np.mean(abs(plain_error) < plain)], stated / plain
            spread = f"{np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})"
            print(f"| {name} | {covered[0]:.0%} | {covered[1]:.0%} | {spread} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 50)
