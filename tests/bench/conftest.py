from pathlib import Path

import pytest

from pdedsl.bench.plan import Case, Constant
from pdedsl.bench.results import Result
from pdedsl.engine.estimate.records import Stage

WAVE = """\
const k = 3
domain x in [0, 1]
unknown u
exact u = sin(k*x)
equation -u_xx = manufactured
boundary u = exact
measure mse on grid(9)
"""


@pytest.fixture
def wave(tmp_path):
    (path := tmp_path / "wave.pde").write_text(WAVE)
    return path


@pytest.fixture
def result():
    """Makes a result without a solve. `stages` are (steps, error); without `error` the model has no exact solution."""

    def result(error=None, *, model="bump", d=None, points=None, sampler="das-r", seed=0, stages=(), **other):
        known = {} if error is None else {"error": error, "stated": error**2}
        history = [
            Stage(index, steps, steps / 10, 2 * value, 9, 16, error=value if known else float("nan"))
            for index, (steps, value) in enumerate(stages)
        ]
        fields = {
            "case": Case(model, () if d is None else (Constant("d", str(d), d),), points),
            "status": "budget",
            "message": "",
            "figures": known | {"estimate": 0.5, "seconds": 1.0 + seed, "steps": 7, "most_points": points or 16},
            "measures": {"stated": "MSE of u on the 3^4 grid"} if known else {},
        }
        return Result(sampler=sampler, seed=seed, history=history, device="cpu", folder=Path("run"), **fields | other)

    return result
