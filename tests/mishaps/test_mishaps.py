"""Signals, kills, full disks, closed pipes, shortages of memory and rival solves lose no work."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import pdedsl
from pdedsl.cli import main
from pdedsl.report import page
from pdedsl.storage import folders, runs

WAVE = "domain x in [0, 1]\nunknown u\nexact u = sin(3*x)\nequation -u_xx = manufactured\nboundary u = exact\n"
SOLVE = ["solve", "wave.pde", "--stages=2", "--width=3", "--depth=1", "--points=32", "--tol=0", "--device=cpu"]
FULL = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

# The command, which sends itself a signal as it flushes the second checkpoint, so that no test depends on timing.
SIGNALLED = """
import itertools, os, sys
from pdedsl.cli import main
number, flushes = int(sys.argv.pop(1)), itertools.count()
os.fsync = lambda file: next(flushes) == 1 and os.kill(os.getpid(), number)
main()
"""


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Solves in this process, with a report that costs no time, and returns the exit code and the errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(page, "write_report", lambda solution, folder: (folder / runs.REPORT).write_text("page"))
    Path("wave.pde").write_text(WAVE)

    def command(*options):
        monkeypatch.setattr(sys, "argv", ["pdedsl", *SOLVE, *options])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, capsys.readouterr().err

    return command


def result_in(folder):
    record = json.loads(Path(folder, runs.RECORD).read_text())
    for timed in record["summary"], *record["history"]:
        del timed["seconds"]
    return record, Path(folder, runs.WEIGHTS).read_bytes(), sorted(os.listdir(folder))


@pytest.fixture
def whole(command):
    assert command("--out=whole")[0] == 0
    return result_in("whole")


@pytest.mark.skipif(os.name != "posix", reason="there is no SIGKILL")
def test_a_command_killed_in_the_middle_of_a_write_resumes_to_the_same_end(command, whole):
    killed = subprocess.run([sys.executable, "-c", SIGNALLED, "9", *SOLVE, "--out=run"], capture_output=True)
    assert killed.returncode == -signal.SIGKILL
    with pytest.raises(pdedsl.InputError, match="--resume"):
        pdedsl.open_run("run")
    code, errors = command("--out=run", "--resume")
    assert (code, errors[:20]) == (0, "device cpu\nstage   1")
    assert result_in("run") == whole


def test_a_kill_at_any_write_leaves_a_folder_that_resumes_to_the_same_end(command, monkeypatch):
    """What a kill leaves is what is on the disk at that moment, from before the first checkpoint to the report."""
    moments, replace = [], Path.replace

    def copy_and_replace(draft, target):
        moments.append(shutil.copytree("whole", f"killed{len(moments)}"))
        replace(draft, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copy_and_replace)
        command("--out=whole")
    assert len(moments) == 7
    for moment in moments:
        code, errors = command(f"--out={moment}", "--resume")
        assert (code, "no checkpoint yet" in errors) == (0, moment == moments[0])
        assert result_in(moment) == result_in("whole")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_a_signal_leaves_a_usable_run_that_resumes(command, whole, monkeypatch, number):
    with monkeypatch.context() as patch:
        patch.setattr("pdedsl.cli.solve._print_stage", lambda stage: stage.index == 1 and signal.raise_signal(number))
        assert command("--out=run", "--stages=9")[0] == 130
    assert pdedsl.open_run("run").errors["u"].relative_l2 < 0.05
    assert not runs.is_finished(Path("run"))
    assert command("--out=run", "--resume")[0] == 0
    assert result_in("run") == whole


@pytest.mark.parametrize("flushes", [0, 2, 4], ids=["first checkpoint", "later checkpoint", "weights"])
def test_a_full_disk_is_reported_and_the_run_resumes(command, whole, monkeypatch, flushes):
    room = iter(range(flushes))

    def flush(file):
        if next(room, None) is None:
            raise FULL

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", flush)
        code, errors = command("--out=run")
    assert (code, FULL.strerror in errors, "--out run --resume" in errors) == (2, True, flushes > 0)
    assert [path.name for path in Path().glob("run/*")] == [runs.CHECKPOINT] * (flushes > 0)
    assert command("--out=run", "--resume")[0] == 0
    assert result_in("run") == whole


def test_a_full_disk_leaves_the_earlier_report_whole(command, whole, monkeypatch):
    def write_half(solution, folder):
        (folder / runs.REPORT).write_text("pa")
        raise FULL

    monkeypatch.setattr(page, "write_report", write_half)
    assert command("--out=whole", "--resume")[0] == 2
    assert Path("whole", runs.REPORT).read_text() == "page"
    assert result_in("whole") == whole


@pytest.mark.parametrize("options", [[], ["--out=run"], ["--out=" + "long" * 100]], ids=["default", "given", "long"])
def test_a_folder_that_cannot_be_made_is_reported_before_any_work(command, monkeypatch, options):
    def refuse(*arguments, **keywords):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))

    monkeypatch.setattr(Path, "mkdir", refuse)  # permissions do not hold for root
    code, errors = command(*options)
    assert code == 2
    assert errors.startswith("error: cannot write a run to ")


@pytest.mark.parametrize("options", [[], ["--resume"]], ids=["anew", "resumed"])
def test_a_folder_in_use_is_refused_and_its_solve_goes_on(command, whole, options):
    def intrude(stage):
        code, errors = command("--out=run", *options)
        refusals.append((code, "another solve is writing to run" in errors))

    refusals, settings = [], pdedsl.open_run("whole").settings
    pdedsl.solve(pdedsl.load("wave.pde"), out="run", progress=intrude, **vars(settings))
    assert refusals == [(2, True)] * 3
    assert result_in("run") == whole


def test_solves_started_at_once_get_separate_folders(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        given = list(pool.map(lambda _: folders.numbered_folder(tmp_path / "runs", "a"), range(40)))
    assert {folder.name for folder in given} == {f"a-{number}" for number in range(1, 41)}


def take_too_much(*arguments):
    torch.empty(2**58)


def test_a_shortage_of_memory_is_reported_and_the_run_resumes(command, whole, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("pdedsl.cli.solve._print_stage", take_too_much)
        code, errors = command("--out=run")
    assert (code, "ran out of main memory" in errors, "--out run --resume" in errors) == (2, True, True)
    assert command("--out=run", "--resume")[0] == 0
    assert result_in("run") == whole


@pytest.mark.parametrize(
    "step", ["pdedsl.load", "pdedsl.storage.checkpoints.restored", "pdedsl.report.page.write_report"]
)
def test_a_shortage_of_memory_outside_training_is_no_crash_and_no_damage(command, whole, monkeypatch, step):
    monkeypatch.setattr(step, take_too_much)
    code, errors = command("--out=whole", "--resume")
    assert (code, "ran out of main memory" in errors, "damaged" in errors) == (2, True, False)


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP], ids=errno.errorcode.get)
def test_a_file_system_without_locks_gets_its_run_and_a_warning(command, whole, monkeypatch, number):
    def refuse(*arguments):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    Path("run").mkdir()
    Path("run/.lock").touch()  # left by a solve that was killed
    code, errors = command("--out=run")
    assert (code, errors.count("warning: this file system has no locks")) == (0, 1)
    assert result_in("run") == whole


def test_a_solve_outlives_its_readers_and_the_backend_of_a_notebook(command):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-m", "pdedsl", *SOLVE, "--out=run"],
        stdout=writer,
        stderr=writer,
        env=os.environ | {"MPLBACKEND": "not_installed"},
    )
    os.close(writer)
    assert done.returncode == 0
    assert runs.is_finished(Path("run")) and Path("run", runs.REPORT).is_file()


@pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full")
@pytest.mark.parametrize(
    ("words", "code", "told"),
    [
        ("models >/dev/full", 2, f"error: {FULL.strerror}: standard output\n"),
        ("models >&-", 0, ""),
        ("solve none --tol=2 2>/dev/full", 2, ""),
        ("solve none --tol=2 2>&-", 2, ""),
    ],
)
def test_only_results_that_cannot_be_written_are_an_error(words, code, told):
    done = subprocess.run(["sh", "-c", f'"$0" -m pdedsl {words}', sys.executable], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (code, "", told)
