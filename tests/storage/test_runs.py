import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import pdedsl
from pdedsl.storage import folders, runs

POINTS = np.array([[0.2, 0.3], [1.7, 0.9]])


@pytest.fixture
def moved(plate_run, tmp_path):
    return Path(shutil.copytree(plate_run, tmp_path / "elsewhere"))


def test_a_moved_run_opens_whole(plate, moved):
    opened = pdedsl.open_run(moved)
    assert np.array_equal(opened(POINTS), plate(POINTS))
    assert opened.summary() == plate.summary()
    assert (opened.settings, opened.history) == (plate.settings, plate.history)
    assert opened.samples.equal(plate.samples)
    assert opened.problem.constants["a"] == 2


def test_an_earlier_run_is_never_overwritten(plate, moved):
    before = (moved / runs.WEIGHTS).stat().st_mtime_ns
    with pytest.raises(pdedsl.InputError, match="exists already"):
        plate.save(moved)
    assert (moved / runs.WEIGHTS).stat().st_mtime_ns == before


def test_numbered_folders_are_never_shared(tmp_path):
    assert [folders.numbered_folder(tmp_path, "a").name for _ in range(2)] == ["a-1", "a-2"]


@pytest.mark.parametrize("name", [runs.RECORD, runs.WEIGHTS])
def test_a_truncated_run_is_called_damaged(moved, name):
    (moved / name).write_bytes((moved / name).read_bytes()[:200])
    with pytest.raises(pdedsl.InputError, match="damaged"):
        pdedsl.open_run(moved)


def test_an_edited_model_is_not_paired_with_the_old_weights(moved):
    (moved / runs.MODEL).write_text((moved / runs.MODEL).read_text().replace("exp(x/2)", "exp(x/3)"))
    with pytest.raises(pdedsl.InputError, match="was changed"):
        pdedsl.open_run(moved)


def test_a_newer_format_asks_for_a_newer_release(moved):
    (moved / runs.RECORD).write_text(json.dumps({"format": runs.FORMAT + 1}))
    with pytest.raises(pdedsl.InputError, match="newer pdedsl"):
        pdedsl.open_run(moved)


def test_a_run_that_failed_before_training_is_stored_too(tmp_path):
    model = "domain x in [0, 1]^3\nunknown u\nequation laplace(u) = exp(1000*x1)\nboundary u = 0\n"
    opened = pdedsl.open_run(pdedsl.solve(pdedsl.parse(model), device="cpu").save(tmp_path / "run"))
    assert opened.status == "failed"
    assert np.isnan(opened.estimated_error)
