import csv
import json
import math
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

import pdedsl
from pdedsl.cli import main
from pdedsl.lowering import lower
from pdedsl.result import Inferred
from pdedsl.settings import OPTIONS
from pdedsl.support.resources import bundled_models

MODEL = """\
const k = 3
domain x in [0, 1]
unknown u
exact u = sin(k*x)
equation -u_xx = manufactured
boundary u = exact
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds wave.pde, and returns its exit code, output and errors."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wave.pde").write_text(MODEL)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["pdedsl", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_solve_prints_one_json_object_and_progress_apart(run, tmp_path):
    code, out, err = run("solve", "wave.pde", "--json", "--set", "k=pi/2", "--seed", 3)
    summary = json.loads(out)
    assert (code, summary["status"], summary["run"]) == (0, "converged", "runs/wave-1")
    assert summary["errors"]["u"]["relative_l2"] < 1e-6
    assert summary["estimated_error"] <= 1e-7
    assert "stage   0  residual" in err
    assert "<math" in (tmp_path / "runs/wave-1/report.html").read_text(encoding="utf-8")
    opened = pdedsl.open_run("runs/wave-1")
    assert (opened.settings.seed, opened(1.0)) == (3, pytest.approx(1))


def test_a_failed_solve_exits_3_and_so_does_eval_after_writing_its_file(run, tmp_path):
    code, out, err = run("solve", "wave.pde", "--set", "k=300", "--max-time", 0, "--out", "a")
    assert code == 3
    assert "status failed" in out
    assert "time limit" in err
    (tmp_path / "x.csv").write_text("x\n0.5\n")
    code, _, err = run("eval", "a", "--at", "x.csv", "--out", "u.csv")
    assert (code, "must not be used" in err, "time limit" in err) == (3, True, True)
    assert (tmp_path / "u.csv").read_text().splitlines()[1].startswith("0.5,")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["solve", "missing.pde"], "missing.pde"),
        (["solve", "wave.pde", "--set", "k"], "NAME=VALUE"),
        (["solve", "wave.pde", "--set", "kk=2"], "kk"),
        (["solve", "wave.pde", "--sampler", "best"], "one of das-r"),
        (["solve", "wave.pde", "--width", "512"], "GB"),
        (["solve", "wave.pde", "--out", "."], "exists already"),
        (["solve", "wave.pde", "--out", "wave.pde/run"], "cannot write"),
        (["eval", ".", "--at", "x.csv"], "not a finished run"),
        (["show", "wave.pde", "--code", "--latex"], "either"),
    ],
    ids=str,
)
def test_bad_input_exits_2_and_leaves_no_run(run, tmp_path, arguments, message):
    code, out, err = run(*arguments)
    assert (code, out) == (2, "")
    assert message in err
    assert not list(tmp_path.glob("runs/*"))


def test_eval_keeps_the_rows_and_leaves_outside_points_empty(run, tmp_path, plate, plate_run):
    (tmp_path / "at.csv").write_text("y,x\n0.25,1.5\n0.5,1\n0,0\n")
    code, out, err = run("eval", plate_run, "--at", "at.csv", "--expr=u", "--expr=grad(v)", "--out", "out.csv")
    header, first, in_hole, corner = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert (code, out) == (0, "")
    assert "1 of 3 points" in err
    assert header == ["x", "y", "u", "grad(v)[1]", "grad(v)[2]"]
    assert float(first[2]) == pytest.approx(plate([1.5, 0.25])[0], rel=1e-13)
    assert in_hole == ["1", "0.5", "", "", ""]
    assert all(corner)
    assert run("eval", plate_run, "--at", "at.csv")[1].startswith("x,y,u,v\n1.5,0.25,")


@pytest.mark.parametrize("arguments", [["--expr", "w"], ["--out", "at.csv"], ["--out", "a.xls"], ["--out", "no/a.csv"]])
def test_eval_refuses_without_harm(run, tmp_path, plate_run, arguments):
    (tmp_path / "at.csv").write_text("x,y\n0,0\n")
    assert run("eval", plate_run, "--at", "at.csv", *arguments)[0] == 2
    assert (tmp_path / "at.csv").read_text() == "x,y\n0,0\n"


def test_check_reports_on_every_file(run, tmp_path):
    (tmp_path / "bad.pde").write_text(MODEL.replace("k*x", "2x"))
    code, out, err = run("check", "bad.pde", "wave.pde")
    assert (code, out) == (2, "wave.pde: ok\n")
    assert err.startswith("bad.pde:4:")


def test_show_gives_the_source_term_the_code_and_the_equations(run):
    assert "9*sin(3*x)" in run("show", "wave.pde")[1]
    assert run("show", "wave.pde", "--code")[1] == lower(pdedsl.load("wave.pde")).source
    assert r"\sin" in run("show", "wave.pde", "--latex")[1]


def test_a_standard_error_that_is_not_known_is_said_to_be(run, plate, monkeypatch):
    inferred = {"k": Inferred(0.5, math.nan), "c": Inferred(2.0, 0.25)}
    monkeypatch.setattr(pdedsl, "solve", lambda *a, **k: replace(plate, _inferred=inferred))
    assert "k = 0.5, standard error unknown\nc = 2 ± 0.25\n" in run("solve", "wave.pde")[1]


def test_models_and_settings_are_all_listed(run):
    assert [line.split()[0] for line in run("models")[1].splitlines()] == list(bundled_models())
    usage = run("solve", "--help")[1]
    assert all(f"--{name.replace('_', '-')}" in usage for name in OPTIONS)


@pytest.mark.parametrize(("arguments", "absent"), [(["check", "peak2d"], "torch"), (["--help"], "sympy")])
def test_light_commands_do_without_heavy_imports(arguments, absent):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "pdedsl", *arguments], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "typer" in imported
    assert absent not in imported


def test_ctrl_c_keeps_the_best_solution_so_far(tmp_path):
    command = [sys.executable, "-m", "pdedsl", "solve", "helmholtz", "--out", tmp_path / "run"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("stage   2"))
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert pdedsl.open_run(tmp_path / "run").residual < 0.1
