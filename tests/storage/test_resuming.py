"""A resumed solve ends bit for bit as one that was never stopped, and only the same solve can be resumed."""

import itertools
import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.torch

import pdedsl
from pdedsl.engine.runtime import budget
from pdedsl.engine.strategy import multi_start, progress
from pdedsl.storage import runs
from pdedsl.storage.checkpoints import read_checkpoint

WAVE = """\
const k = 3
domain x in [0, 1]
unknown u
exact u = sin(k*x)
equation -u_xx = manufactured
boundary u = exact
"""
PEAK = """\
domain x in [-1, 1], y in [-1, 1]
unknown u
exact u = exp(-50*((x - 0.3)^2 + y^2))
equation -laplace(u) = manufactured
boundary u = exact
"""
INVERSE = 'domain x in [0, 1]\nunknown u\ninfer k = 1\nequation -u_xx = k\nboundary u = 0\ndata "u.csv"\n'
TINY = {"stages": 2, "width": 3, "depth": 1, "points": 32, "tol": 0, "device": "cpu"}
PAPER = {"preset": "paper", "epochs": 2, "batch": 16}


@pytest.fixture(autouse=True, scope="module")
def no_reports():
    """A report takes longer than these solves."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runs, "_write_report", lambda solution, folder: None)
        yield


def result_of(solution):
    """All but the times. Numbers are compared as text, since NaN does not equal itself."""
    tensors = [*solution.ansatz.tensors().values(), solution.samples, *solution.stage_samples]
    history = [replace(stage, seconds=0) for stage in solution.history]
    return [tensor.numpy().tobytes() for tensor in tensors], repr(history), repr(solution.summary() | {"seconds": 0})


def resumed_from_every_stage(problem, folder, **settings):
    """Asserts the same end from each checkpoint, and returns the checkpoints' states."""

    def keep_a_copy(stage):
        shutil.copytree(folder / "whole", folder / str(stage.index))

    whole, states = pdedsl.solve(problem, out=folder / "whole", progress=keep_a_copy, **TINY | settings), []
    for index in range(len(whole.history)):
        states.append(read_checkpoint(folder / str(index)).state)
        seen = []
        resumed = pdedsl.solve(problem, out=folder / str(index), resume=True, progress=seen.append)
        assert [stage.index for stage in seen] == list(range(index + 1, len(whole.history)))
        assert result_of(resumed) == result_of(whole), f"from stage {index}"
    return states


@pytest.mark.parametrize(
    "settings",
    [
        pytest.param({"sampler": sampler}, marks=[pytest.mark.slow] * (sampler not in ("das-r", "das-g", "rar")))
        for sampler in pdedsl.settings.OPTIONS["sampler"].choices
    ]
    + [{"optimizer": "adam", "epochs": 2, "batch": 16}]
    + [PAPER | {"sampler": sampler} for sampler in ("das-r", "das-g", "uniform")],
    ids=lambda settings: " ".join(value for value in settings.values() if isinstance(value, str)),
)
def test_every_sampler_and_optimizer_resumes(settings, tmp_path):
    *_, last = resumed_from_every_stage(pdedsl.parse(PEAK), tmp_path, **settings)
    assert last.stages == 3
    if settings.get("sampler", "das-r").startswith("das"):
        assert last.multi_start.trainings[0].samplers[0].flows


def test_a_multi_start_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(multi_start, "_ROUNDS", replace(multi_start._ROUNDS, stages=1))
    states = resumed_from_every_stage(pdedsl.parse(WAVE, k=20), tmp_path, stages=3)
    assert any(len(state.multi_start.trainings) > 1 for state in states)
    assert len(states[-1].multi_start.trainings) == 1


def test_a_growing_network_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "_TUNING", replace(progress._TUNING, least_gain=1e30))  # all progress is slow
    states = resumed_from_every_stage(pdedsl.parse(WAVE), tmp_path, stages=4, width=None, network="sine")
    assert states[0].multi_start.trainings[0].network.size < states[-2].multi_start.trainings[0].network.size


def test_a_fit_to_noisy_data_resumes(tmp_path):
    x = np.linspace(0.05, 0.95, 40)
    rows = np.stack([x, x * (1 - x) + 0.01 * np.random.default_rng(0).normal(size=len(x))], 1)
    np.savetxt(tmp_path / "u.csv", rows, delimiter=",", header="x,u", comments="")
    (tmp_path / "inverse.pde").write_text(INVERSE)
    states = resumed_from_every_stage(pdedsl.load(tmp_path / "inverse.pde"), tmp_path, stages=3)
    assert states[-2].multi_start.trainings[0].scales.trust


@pytest.fixture(scope="module")
def stored_wave(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "wave"
    return folder, pdedsl.solve(pdedsl.parse(WAVE), out=folder, **TINY)


@pytest.fixture
def whole(stored_wave):
    return result_of(stored_wave[1])


@pytest.fixture
def run(stored_wave, tmp_path):
    return shutil.copytree(stored_wave[0], tmp_path / "run")


def solved(folder, **options):
    return pdedsl.solve(pdedsl.parse(WAVE), out=folder, **TINY | options)


@pytest.mark.parametrize("cause", ["interrupted", "time limit"])
def test_a_solve_stopped_within_a_stage_is_usable_and_resumes(cause, whole, tmp_path, monkeypatch):
    seen, looks = [], itertools.count()

    def is_due():
        return len(seen) >= 2 and next(looks) > 4

    if cause == "interrupted":
        stopped = solved(tmp_path, progress=seen.append, interrupted=is_due)
    else:
        monkeypatch.setattr(budget, "time", SimpleNamespace(monotonic=lambda: 100 * is_due()))
        stopped = solved(tmp_path, progress=seen.append, max_time=50)
    assert cause in stopped.message
    assert len(read_checkpoint(tmp_path).history) == len(stopped.history) - 1
    assert pdedsl.open_run(tmp_path)(0.5) == pytest.approx(np.sin(1.5), abs=0.05)
    assert result_of(solved(tmp_path, resume=True)) == whole
    assert result_of(pdedsl.open_run(tmp_path))[0] == whole[0]


def test_more_stages_another_tolerance_and_another_device_may_be_asked_for(whole, tmp_path):
    solved(tmp_path, stages=1, tol=1e-15)
    assert result_of(solved(tmp_path, resume=True)) == whole
    assert solved(tmp_path, resume=True, tol=0.5, device="auto").status == "converged"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("text", "constants", "settings", "message"),
    [
        (WAVE.replace("k*x", "k*x + 1"), {}, {}, "the model has changed"),
        (WAVE, {"k": 4}, {}, "started with no --set"),
        (WAVE, {}, {"seed": 1}, "started with seed 0; only tol, max_time, stages, device can change"),
        (WAVE, {}, {"width": 4}, "started with width 3"),
        (WAVE, {}, {"preset": "paper"}, "started with preset default"),
        (WAVE, {}, {"epochs": 2}, "started with no epochs"),
    ],
    ids=["model", "set", "seed", "width", "preset", "epochs"],
)
def test_another_solve_is_refused_without_harm(run, text, constants, settings, message):
    before = contents(run)
    with pytest.raises(pdedsl.InputError, match=message):
        pdedsl.solve(pdedsl.parse(text, **constants), out=run, resume=True, **settings)
    assert contents(run) == before


def test_a_folder_that_is_no_run_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").write_text("years of work")
    with pytest.raises(pdedsl.InputError, match=f"has no {runs.CHECKPOINT}"):
        solved(tmp_path, resume=True)
    assert contents(tmp_path) == {"thesis.tex": b"years of work"}


def test_resuming_needs_a_folder():
    with pytest.raises(pdedsl.InputError, match="--out"):
        solved(None, resume=True)


def test_a_run_that_is_solved_again_by_mistake_points_to_resume(run):
    with pytest.raises(pdedsl.InputError, match="--resume"):
        solved(run)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:200],
        lambda content: content[:-1],
        lambda content: content[:-1] + bytes([content[-1] ^ 1]),
        lambda content: content.replace(b"tanh", b"eval"),
        lambda content: content.replace(b"hidden1", b"../../a"),
        lambda content: safetensors.torch.save(safetensors.torch.load(content)),
    ],
    ids=["empty", "cut in the header", "cut in the tensors", "one bit", "another name", "a path", "no record"],
)
def test_a_damaged_checkpoint_is_refused_without_harm(run, damage):
    (run / runs.CHECKPOINT).write_bytes(damage((run / runs.CHECKPOINT).read_bytes()))
    before = contents(run)
    with pytest.raises(pdedsl.InputError, match=f"damaged.*{runs.CHECKPOINT}"):
        solved(run, resume=True, stages=3)
    assert contents(run) == before


def test_a_newer_checkpoint_asks_for_a_newer_release(run):
    safetensors.torch.save_file({}, run / runs.CHECKPOINT, {"format": json.dumps(runs.FORMAT + 1)})
    with pytest.raises(pdedsl.InputError, match="newer pdedsl"):
        solved(run, resume=True)
