"""Stored runs outlive the release that made them: its heuristics, its settings and its engine."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import pdedsl
from pdedsl.lowering import features
from pdedsl.report.page import write_report
from pdedsl.storage import checkpoints, runs
from pdedsl.storage.checkpoints import read_checkpoint
from pdedsl.storage.export.program import write_program

STORED = Path(__file__).parent / "stored_runs"
LAYERED = "domain x in [0, 1]\nunknown u\nequation -div(if(x < 0.3, 1, 5)*grad(u)) = exp(x)\nboundary u = 0\n"
TINY = {"stages": 1, "width": 3, "depth": 1, "points": 32, "tol": 0, "device": "cpu"}
X = np.linspace(0, 1, 9)[:, None]


def over(pattern):
    folders = sorted(path.parent for path in STORED.glob(pattern))
    return pytest.mark.parametrize("folder", folders, ids=lambda path: f"{path.parent.name}/{path.name}")


@pytest.fixture(autouse=True, scope="module")
def no_reports():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runs, "_write_report", lambda solution, folder: None)
        yield


def assert_gives_the_stored_values(solution, folder):
    stored, inputs = np.loadtxt(folder / "values.csv", delimiter=",", skiprows=1), len(solution.problem.inputs)
    assert solution(stored[:, :inputs]) == pytest.approx(stored[:, inputs], rel=1e-9, abs=1e-9)


def change_the_heuristics(monkeypatch):
    """To as many features as before, which no check of shapes would notice."""
    enrichment = features._kink_enrichment
    monkeypatch.setattr(
        features, "_kink_enrichment", lambda problem, kink: enrichment(problem, kink) + problem.inputs[0] ** 2
    )


def edit_record(folder, change):
    record = json.loads((folder / runs.RECORD).read_text())
    change(record)
    (folder / runs.RECORD).write_text(json.dumps(record))


@over("*/*/run.json")
def test_a_stored_run_gives_the_values_it_gave_and_can_be_stored_again(folder, tmp_path, monkeypatch):
    change_the_heuristics(monkeypatch)
    solution = pdedsl.open_run(folder, allow_failed=True)
    assert_gives_the_stored_values(solution, folder)
    assert runs.record_in(solution.save(tmp_path))["format"] == runs.FORMAT
    assert_gives_the_stored_values(pdedsl.open_run(tmp_path, allow_failed=True), folder)


@over("*/*/run.json")
def test_a_stored_run_resumes_from_its_solution(folder, tmp_path):
    stored, copy = pdedsl.open_run(folder, allow_failed=True), shutil.copytree(folder, tmp_path / "run")
    resumed = pdedsl.solve(stored.problem, out=copy, resume=True, stages=len(stored.history))
    *earlier, added = resumed.history
    assert repr(earlier) == repr(stored.history)
    assert added.index == len(earlier) and added.steps > earlier[-1].steps
    assert len(resumed.stage_samples) == len(resumed.history)
    assert stored.status == "failed" or resumed.residual < 2 * stored.residual
    assert resumed.features == stored.features == pdedsl.open_run(copy).features
    assert read_checkpoint(copy).state.stages == len(resumed.history)


@pytest.mark.parametrize("killed", [False, True], ids=["finished", "killed"])
@over("format2/*/checkpoint.*")
def test_a_format_2_run_is_taken_up_at_its_best_network(folder, killed, tmp_path):
    stored = pdedsl.open_run(folder)
    shutil.copy(folder / runs.CHECKPOINT, tmp_path) if killed else shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    resumed = pdedsl.solve(stored.problem, out=tmp_path, resume=True, allow_failed=True)  # with no stage left to run
    assert_gives_the_stored_values(resumed, folder)
    assert resumed.samples.equal(stored.samples)
    assert (resumed.status, resumed.settings) == (stored.status, stored.settings)
    assert repr(resumed.history) == repr(stored.history)


@pytest.mark.parametrize("killed", [False, True], ids=["finished", "killed"])
def test_a_format_2_run_is_not_resumed_as_another_problem(killed, tmp_path):
    run = shutil.copytree(STORED / "format2/twenty_layers", tmp_path / "run")
    if killed:
        (run / runs.RECORD).unlink()
    with pytest.raises(pdedsl.InputError, match="the model has changed"):
        pdedsl.solve(pdedsl.parse(LAYERED), out=run, resume=True)


def test_a_damaged_format_2_checkpoint_is_not_rescued(tmp_path):
    folder = STORED / "format2/inverse"
    content = (folder / runs.CHECKPOINT).read_bytes()
    (tmp_path / runs.CHECKPOINT).write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    with pytest.raises(pdedsl.InputError, match="changed since it was written"):
        pdedsl.solve(pdedsl.open_run(folder).problem, out=tmp_path, resume=True)


@pytest.fixture(scope="module")
def solved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "layered"
    return folder, pdedsl.solve(pdedsl.parse(LAYERED), out=folder, **TINY)


@pytest.fixture
def run(solved, tmp_path):
    return shutil.copytree(solved[0], tmp_path / "run")


def resumed(run, **settings):
    return pdedsl.solve(pdedsl.parse(LAYERED), out=run, resume=True, **settings)


def test_every_use_of_a_run_takes_its_stored_features(solved, run, tmp_path, monkeypatch):
    values, slopes = solved[1](X), solved[1].evaluate("u_x", X)
    monkeypatch.setattr(features, "_kink_enrichment", None)  # which makes deriving them an error
    opened = pdedsl.open_run(run)
    assert np.array_equal(opened(X), values) and np.array_equal(opened.evaluate("u_x", X), slopes)
    write_program(opened, tmp_path / "u.pt2")
    assert torch.export.load(tmp_path / "u.pt2").module()(torch.tensor(X)).numpy() == pytest.approx(values)
    assert write_report(opened, tmp_path).exists()
    assert np.array_equal(resumed(run)(X), values)
    (run / runs.CHECKPOINT).unlink()
    assert resumed(run)(X) == pytest.approx(values)


def as_of_another_engine(run):
    metadata = {"format": str(runs.FORMAT), "engine": str(checkpoints.ENGINE_VERSION + 1), "record": "not even JSON"}
    safetensors.torch.save_file({}, run / runs.CHECKPOINT, metadata)


def test_another_engines_checkpoint_is_passed_over_for_the_solution(solved, run):
    as_of_another_engine(run)
    assert resumed(run)(X) == pytest.approx(solved[1](X))
    assert resumed(run, stages=3).residual < solved[1].residual / 2


def test_another_engines_checkpoint_alone_is_refused_and_kept(tmp_path):
    as_of_another_engine(tmp_path)
    before = (tmp_path / runs.CHECKPOINT).read_bytes()
    with pytest.raises(pdedsl.InputError, match="another version of the engine"):
        resumed(tmp_path)
    assert (tmp_path / runs.CHECKPOINT).read_bytes() == before


def test_settings_and_history_that_this_release_does_not_have_are_no_obstacle(solved, run, tmp_path):
    text = LAYERED + 'solver patience = 3, sampler = "sieve", seed = 0\n'

    def as_of_another_release(record):
        record["model_sha256"] = runs.fingerprint(text, {})
        record["settings"] |= {"patience": 3, "sampler": "sieve"}
        record["history"][0]["temperature"] = 1.0

    (run / runs.MODEL).write_text(text)
    edit_record(run, as_of_another_release)
    opened = pdedsl.open_run(run)
    assert np.array_equal(opened(X), solved[1](X))
    assert (opened.settings.width, opened.problem.solver) == (3, {"seed": 0})
    assert runs.record_in(opened.save(tmp_path / "again"))["settings"] == runs.record_in(run)["settings"]


def test_format_1_is_refused(run):
    edit_record(run, lambda record: record.update(format=1))
    with pytest.raises(pdedsl.InputError, match="format 1, which no release wrote"):
        pdedsl.open_run(run)
