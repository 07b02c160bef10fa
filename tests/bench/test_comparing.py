"""Whole comparisons of tiny solves, from Python, from the command line and on two ranks."""

import csv
import math
import os
import socket
import subprocess
import sys
from dataclasses import replace

import pytest

import pdedsl
from pdedsl.bench import comparing, plan
from pdedsl.cli import main

TINY = {"stages": 1, "width": 4, "depth": 1, "network": "plain", "device": "cpu"}
TINY_OPTIONS = [f"--{name}={value}" for name, value in TINY.items()]


@pytest.fixture
def solved(monkeypatch):
    """The settings of every solve that is begun."""
    calls, solve = [], comparing.solve

    def noted(problem, **settings):
        calls.append(settings)
        return solve(problem, **settings)

    monkeypatch.setattr(comparing, "solve", noted)
    return calls


@pytest.fixture
def without_plots(monkeypatch):
    """Drawing takes longer than these solves."""
    monkeypatch.setattr("pdedsl.report.page.write_report", lambda solution, folder: None)
    monkeypatch.setattr(comparing, "write_plots", lambda rows, folder: [])


@pytest.fixture
def bench(wave, monkeypatch, capsys):
    monkeypatch.chdir(wave.parent)

    def bench(*arguments):
        monkeypatch.setattr(sys, "argv", ["pdedsl", "bench", *TINY_OPTIONS, *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return bench


def compare(wave, **changes):
    return pdedsl.compare([wave], wave.parent / "out", **{"samplers": ["uniform"], "seeds": [0]} | TINY | changes)


def stored_runs(folder):
    with (folder / "runs.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_command_tabulates_what_the_stored_runs_hold(bench, wave, without_plots):
    code, output, _ = bench("wave.pde", "--sampler", "das-g", "--seed", "5", "--points", "32", "--set", "k=1,max(1, 2)")
    folder = wave.parent / "runs" / "bench"
    runs = stored_runs(folder)
    assert code == 0
    assert " ".join(output.split("\n")[0].split()) == "model k points sampler runs error stated estimate seconds"
    assert [run["const_k"] for run in runs] == ["1", "max(1, 2)"]
    solution = pdedsl.open_run(folder / runs[1]["folder"])
    settings = solution.settings
    assert solution.problem.constants["k"] == 2
    assert (settings.sampler, settings.seed, settings.points, settings.width) == ("das-g", 5, 32, 4)
    assert float(runs[1]["error"]) == solution.errors["u"].relative_l2
    assert runs[1]["stated_measure"] == "MSE of u on the 9-node grid"
    assert {runs[1]["stated_measure"]: float(runs[1]["stated"])} == solution.measures


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--sampler", "uniform,best"], "sampler must be one of"),
        (["--points", "32,many"], "--points needs whole numbers"),
        (["--seeds", "2", "--seed", "1"], "either --seeds"),
        (["--set", "k"], "NAME=VALUES"),
        (["--set", "k=1,"], "expected an expression"),
        (["--epochs", "5"], "settings of Adam"),
        (["missing.pde"], "no file or bundled model missing.pde"),
        (["idle.pde"], "says anything about `v`"),
    ],
)
def test_bad_input_is_refused_before_any_solve(bench, wave, solved, arguments, message):
    wave.with_name("idle.pde").write_text(wave.read_text() + "unknown v\n")
    code, output, errors = bench("wave.pde", *arguments)
    assert (code, output, solved) == (2, "", [])
    assert message in errors
    assert not (wave.parent / "runs").exists()


def test_a_problem_that_suits_patches_is_still_compared_on_the_network(wave, without_plots):
    pdedsl.compare([wave], wave.parent / "out", samplers=["das-r"], seeds=[0], stages=1, device="cpu")
    (run,) = (wave.parent / "out" / "solves").iterdir()
    assert pdedsl.open_run(run).ansatz.kind == "network"


def test_only_a_run_of_the_same_model_and_settings_is_skipped(wave, solved, without_plots):
    first = compare(wave)
    assert str(compare(wave)) == str(first)
    assert len(solved) == 1
    compare(wave, width=3)
    wave.write_text(wave.read_text().replace("k = 3", "k = 2"))
    assert compare(wave).rows[0].spread("error") != first.rows[0].spread("error")
    assert len(solved) == 3


def test_a_run_from_other_code_is_kept_but_not_used(wave, solved, without_plots, monkeypatch):
    compare(wave)
    monkeypatch.setattr(plan, "code_digest", lambda: "0" * 64)
    compare(wave, progress=(lines := []).append)
    assert len(solved) == len(list((wave.parent / "out" / "solves").iterdir())) == 2
    assert "1 of 1 runs are from another version" in lines[0]


def test_an_interrupted_run_is_left_out_and_then_finished(wave, solved, without_plots):
    stopped = compare(wave, seeds=[0, 1, 2], interrupted=lambda: len(solved) > 1)
    assert (stopped.unfinished, [run["seed"] for run in stored_runs(wave.parent / "out")]) == (2, ["0"])
    continued = compare(wave, seeds=[0, 1])
    assert [settings["seed"] for settings in solved] == [0, 1, 1]
    assert continued.unfinished == 0
    assert continued.rows[0].results[1].figures["steps"] > 0


def test_a_failed_run_is_tabulated_and_not_repeated(wave, solved, without_plots):
    wave.write_text(wave.read_text().replace("k = 3", "k = 300"))
    (row,) = compare(wave).rows
    assert (row.failed, compare(wave).rows[0].failed, len(solved)) == (1, 1, 1)
    assert row.spread("error").median > 0.1


def test_an_error_that_is_not_a_number_counts_as_the_worst(wave, monkeypatch, without_plots):
    solve = comparing.solve
    monkeypatch.setattr(comparing, "solve", lambda *a, **k: replace(solve(*a, **k), estimated_error=math.nan))
    assert compare(wave).rows[0].spread("estimate") == (math.inf,) * 3


@pytest.mark.slow
def test_two_ranks_with_a_disk_each_share_the_runs_that_are_left(wave, without_plots):
    disks = [wave.parent / "first", wave.parent / "second"]
    pdedsl.compare([wave], disks[1], samplers=["uniform"], seeds=[0], **TINY)
    with socket.create_server(("127.0.0.1", 0)) as free:
        launch = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1]), "WORLD_SIZE": "2"}
    command = [sys.executable, "-m", "pdedsl", "bench", wave, "--sampler=uniform", "--seeds=3", *TINY_OPTIONS]
    ranks = [
        subprocess.Popen(
            [*command, "--out", disk],
            env=os.environ | launch | {"RANK": str(rank), "LOCAL_RANK": str(rank), "OMP_NUM_THREADS": "1"},
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank, disk in enumerate(disks)
    ]
    try:
        outputs = [rank.communicate(timeout=300)[0] for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    assert [rank.returncode for rank in ranks] == [0, 0]
    assert ["tables and plots" in output for output in outputs] == [True, False]
    held = [sorted(pdedsl.open_run(run).settings.seed for run in (disk / "solves").iterdir()) for disk in disks]
    assert held == [[1], [0, 2]]
    assert [[run["seed"] for run in stored_runs(disk)] for disk in disks] == [["0", "1", "2"], ["0"]]
    assert (disks[0] / "plots" / "wave-error-vs-steps.pdf").is_file()
