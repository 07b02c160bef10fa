import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from pdedsl.cli.verify import command

HEAT = """const k = 2
domain x in [0, 1]
time t in [0, 1]
unknown u
equation u_t = k*u_xx + sin(u)
initial u = 0
boundary u = t
"""


@pytest.fixture
def verify(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("heat.pde").write_text(HEAT)
    app = typer.Typer()
    app.command()(command)
    return lambda *arguments: CliRunner().invoke(app, [*arguments, "--examples", "4"], catch_exceptions=False)


def test_a_sound_model_passes_and_leaves_no_files(tmp_path):
    (tmp_path / "heat.pde").write_text(HEAT)
    script = "import typer, pdedsl.cli.verify as verify; typer.run(verify.command)"
    done = subprocess.run([sys.executable, "-c", script, "heat.pde"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("line 5: equation u_t = k*u_xx + sin(u)\n  ok ")
    assert done.stdout.endswith("heat.pde: 9 ok\n")
    assert [path.name for path in tmp_path.iterdir()] == ["heat.pde"]


def test_a_fault_gives_a_shrunk_counterexample(verify, plant):
    plant("equation_1", r"torch\.sin", "torch.cos")
    result = verify("heat.pde", "--seed", "7")
    assert result.exit_code == 3
    lines = r"fields +u = sin\(1 [^()]*\)\s+point +x = \S+, t = \S+\s+generated +\S+\s+expected +\S+, to within"
    assert re.search(lines, result.stdout)
    assert result.stdout.endswith("heat.pde: 7 ok, 2 failed\n")


def test_code_that_raises_is_a_failure_and_no_traceback(verify, plant):
    plant("equation_1", r"torch\.sin", "sine")
    result = verify("heat.pde")
    assert result.exit_code == 3
    assert "NameError" in result.stdout


@pytest.mark.parametrize("arguments", [["missing.pde"], ["heat.pde", "--set", "c=1"], ["heat.pde", "--seed", "-1"]])
def test_bad_input_is_refused(verify, arguments):
    assert verify(*arguments).exit_code == 2


def test_the_models_after_a_bad_one_are_still_verified(verify):
    result = verify("missing.pde", "heat.pde", "--set", "k=3")
    assert result.exit_code == 2
    assert "heat.pde: 9 ok" in result.stdout


def test_a_term_without_values_is_skipped_rather_than_passed(verify):
    Path("root.pde").write_text("domain x in [0, 1]\nunknown u\nequation u_xx = sqrt(sin(u) - 2)\nboundary u = 0")
    assert "skipped  equals the reference on smooth fields" in verify("root.pde").stdout


def test_the_example_in_the_documentation_runs():
    page = (Path(__file__).parents[2] / "docs" / "verifying.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    names = {}
    exec(example, names)
    tests = [value for name, value in names.items() if name.startswith("test_")]
    assert tests
    for test in tests:
        test()
