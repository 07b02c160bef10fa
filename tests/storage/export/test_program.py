import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from pdedsl.engine.ansatz.network import Network
from pdedsl.problem.regions import input_bounds
from pdedsl.settings import OPTIONS
from pdedsl.storage.export.program import DESCRIPTION, write_program

SYSTEM = "time t in [0, 1]\nunknown u, v\nequation u_t = v\nequation v_t = -u\ninitial u = 0\ninitial v = 1\n"

WITHOUT_PDEDSL = """
import sys
from pathlib import Path

sys.modules["pdedsl"] = None  # which makes importing it an error
import numpy as np
import torch

for path in Path().glob("*.pt2"):
    module, points = torch.export.load(path).module(), torch.from_numpy(np.load(f"{path.stem}.npy"))
    np.savez(path.stem, *(module(points[:count]) for count in (0, 1, len(points))))
"""


def test_programs_run_without_pdedsl_on_any_number_of_points(run, stored, untrained, tmp_path):
    solutions = {name: stored(name) for name in ("corners_and_creases", "periodic_sine", "projection")}
    for name, solution in solutions.items():
        assert run("export", name)[0] == (3 if solution.status == "failed" else 0)
    for kind in set(OPTIONS["network"].choices) - {"auto"}:
        solutions[kind] = untrained(SYSTEM, kind)
        write_program(solutions[kind], tmp_path / f"{kind}.pt2")
    expected = {}
    for name, solution in solutions.items():
        points = np.random.default_rng(0).uniform(*input_bounds(solution.problem), (50, len(solution.problem.inputs)))
        points[1::10] += 1
        np.save(f"{name}.npy", points)
        expected[name] = solution(points)
    subprocess.run([sys.executable, "-c", WITHOUT_PDEDSL], check=True)
    for name, values in expected.items():
        for found, count in zip(np.load(f"{name}.npz").values(), (0, 1, 50), strict=True):
            assert found == pytest.approx(values[:count], rel=1e-10, abs=1e-13, nan_ok=True), name


ZIGZAG = ", ".join(f"[{step / 20}, {1 - step % 2 / 4}]" for step in range(21))
DOMAINS = {
    "interval": "domain x in [0, 1]",
    "time alone": "time t in [0.1, 0.9]",
    "ball": "domain x in ball([0.5, 0.5, 0.5], 0.5)",
    "polygon": f"domain x in polygon([1, 0], [0, 0], {ZIGZAG})",
    "seam": "domain x in box([0, 0], [0.5, 1]) + box([0.5, 0], [1, 0.3])",
    "removed faces": "domain x in box([0, 0], [1, 1]) - box([0.3, 0.3], [1, 1]) - ball([0, 0], 0.2)",
    "intersection": "domain x in intersection(ball([0.3, 0.5], 0.5), ball([0.7, 0.5], 0.5))",
    "product": "domain x in (box([0, 0], [1, 1]) - box([0.3, 0.3], [1, 1])) * [0, 0.7]",
    "family": "domain x in [0, 1]\ntime t in [0, 0.7]\nparameter k in [0.1, 0.3]",
}


@pytest.mark.parametrize("domain", DOMAINS.values(), ids=DOMAINS)
def test_a_program_gives_nan_exactly_where_the_solution_does(untrained, tmp_path, domain):
    solution = untrained(f"{domain}\nunknown u\nequation u = 1\n")
    write_program(solution, tmp_path / "u.pt2")
    module = torch.export.load(tmp_path / "u.pt2").module()
    ticks = torch.arange(-1, 12, dtype=torch.float64) / 10
    nodes = torch.cartesian_prod(*[ticks] * len(solution.problem.inputs)).reshape(-1, len(solution.problem.inputs))
    # On the faces, a rounding away from them in each precision, and further.
    points = torch.cat([nodes + shift for shift in (0, 1e-12, 1e-7, -1e-5, torch.nan)])
    for given in points, points.float():
        outside = solution(given).isnan()
        assert 0 < outside[: len(nodes)].sum() < len(nodes)
        assert module(given).isnan().equal(outside)
    assert not solution(points).isnan().equal(solution(points.float()).isnan())


def test_an_expression_is_exported_with_a_description_and_can_be_differentiated(run, stored):
    code, out, err = run("export", "periodic_sine", "--expr", "[u_x, t]", "--out", "slope.pt2")
    assert code == 3 and "columns x, t" in out and "must not be used" in err
    module = torch.export.load("slope.pt2", extra_files=(files := {DESCRIPTION: ""})).module()
    assert json.loads(files[DESCRIPTION])["inputs"] == ["x", "t"]
    points = torch.tensor([[0.125, 0.5], [0.5, 0.25], [0.75, 1]], requires_grad=True)  # in single precision
    (gradient,) = torch.autograd.grad(module(points)[:, 0].sum(), points)
    expected = stored("periodic_sine").evaluate("[u_x, t, u_xx, u_xt]", points.tolist())
    assert torch.cat([module(points), gradient], -1).detach().numpy() == pytest.approx(expected, rel=1e-6)


def test_a_network_in_single_precision_gives_single_precision(stored, tmp_path):
    network = stored("projection").ansatz
    single = Network.restored(network.architecture(), {name: t.float() for name, t in network.tensors().items()})
    write_program(replace(stored("projection"), ansatz=single), tmp_path / "a.pt2")
    values = torch.export.load(tmp_path / "a.pt2").module()(torch.zeros(3, 5, dtype=torch.float64))
    assert values.dtype == torch.float32
    assert values.numpy() == pytest.approx(stored("projection")(np.zeros((3, 5))), rel=1e-4)


@pytest.mark.parametrize("arguments", [["--out", "run.json"], ["--out", "no/a.pt2"], ["--expr", "w"]])
def test_bad_requests_write_nothing(run, tmp_path, arguments):
    assert run("export", "projection", *arguments)[0] == 2
    assert not list(tmp_path.iterdir())
