"""A model or a run from a stranger is only data."""

import ast
import csv
import json
import os
import shutil
from pathlib import Path

import pytest
import safetensors.torch

import pdedsl
from pdedsl.engine.runtime.serialisation import Stored
from pdedsl.language import to_latex
from pdedsl.language.printing.mathematics import typeset
from pdedsl.lowering import lower
from pdedsl.report import page
from pdedsl.storage import checkpoints, runs
from pdedsl.storage.export.formats import write_values
from pdedsl.storage.export.values import evaluate

pytestmark = pytest.mark.skipif(os.name != "posix", reason="these names and links are not allowed")

# It would be markup, a template, LaTeX, a formula or Python, wherever it was taken for more than text.
AWKWARD = r"=1+1 <script>oops() $\oops{$ {{7*7}} '''; oops(); '''"
MODEL = """\
domain    x in [0, 1]  # {comment}
unknown   exec
infer     eval = 1
equation  -exec_xx = eval  # {comment}
boundary  exec = 0
data      "{table}"  # {comment}
reference "{table}"
"""
TINY = {"stages": 1, "width": 3, "depth": 1, "points": 32, "device": "cpu"}


def problem_in(folder, name, text):
    (folder / f"{text}.csv").write_text(f"x,exec,exec {text}\n0.25,0.1875,1\n0.5,0.25,2\n0.75,0.1875,3\n")
    (folder / f"{name}.pde").write_text(MODEL.format(comment=text, table=f"{text}.csv"))
    return pdedsl.load(folder / f"{name}.pde")


@pytest.fixture(scope="module")
def solved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stranger")
    return folder / "run", pdedsl.solve(problem_in(folder, AWKWARD, AWKWARD), out=folder / "run", **TINY)


@pytest.fixture
def run(solved, tmp_path):
    return shutil.copytree(solved[0], tmp_path / "run")


@pytest.fixture
def resume(solved, run, monkeypatch):
    def write_report(solution, folder):
        (folder / page.FIGURES).mkdir(exist_ok=True)
        for name in page.PAGE, f"{page.FIGURES}/fields.pdf":
            (folder / name).write_text("new")

    monkeypatch.setattr(page, "write_report", write_report)  # the real one takes longer than the solve
    return lambda: pdedsl.solve(solved[1].problem, out=run, resume=True, stages=2)


def test_awkward_text_changes_neither_the_code_nor_the_latex(solved, tmp_path):
    awkward, plain = solved[1].problem, problem_in(tmp_path, "plain", "plain")
    assert ast.dump(ast.parse(lower(awkward).source)) == ast.dump(ast.parse(lower(plain).source))
    assert to_latex(awkward) == to_latex(plain)


def test_awkward_text_is_text_in_the_report_and_names_no_file_of_the_run(run):
    report = (run / runs.REPORT).read_text(encoding="utf-8")
    assert "<script" not in report
    assert "&lt;script&gt;oops() $\\oops{$ {{7*7}}" in report
    assert not [path for path in run.rglob("*") if "oops" in path.name]


def test_a_tables_awkward_heading_does_not_reach_the_csv(run, tmp_path):
    write_values(evaluate(pdedsl.open_run(run), (), run / "table1.csv", None, ()), tmp_path / "values.csv")
    assert next(csv.reader((tmp_path / "values.csv").read_text().splitlines())) == ["x", "exec"]


@pytest.mark.parametrize(("x", "u"), [("_x", "u"), ("x", "_"), ("a__b__c", "__import__")])
def test_names_that_are_no_valid_latex_are_still_shown(x, u):
    problem = pdedsl.parse(f"domain {x} in [0, 1]\nunknown {u}\nequation diff({u}, {x}, 2) = 7*{u}^2")
    assert "7" in list(typeset(problem))[-1].formula


def test_a_tables_name_cannot_steer_a_terminal():
    with pytest.raises(pdedsl.InputError, match="does not exist") as refusal:
        pdedsl.parse(MODEL.format(comment="", table="\x1b[2J.csv"))
    assert "\x1b" not in str(refusal.value)


def edit(record, path, value):
    *parents, last = path.split(".")
    for key in parents:
        record = record[int(key) if key.isdigit() else key]
    record[last] = value


def edit_record(run, path, value):
    record = json.loads((run / runs.RECORD).read_text())
    edit(record, path, value)
    (run / runs.RECORD).write_text(json.dumps(record))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("format", "2"),
        ("name", ["a"]),
        ("tables", ["/etc/hostname"]),
        ("tables", 1),
        ("overrides", {"k": "__import__('os')"}),
        ("overrides", ["k"]),
        ("versions", "1"),
        ("settings", ["dtype"]),
        ("features.inputs", ["y"]),
        ("features.axes", [1]),
        ("features.axes", []),
        ("features.extra", ["__import__('os')"]),
        ("features.extra", [["sin", ["input", 0]]]),
        ("architecture.first_activation", "eval"),
        ("architecture.layers", ["../weights"]),
        ("architecture.layers", ["output"]),
        ("architecture.layers", ["hidden1", "output"]),
        ("architecture.skips", False),
        ("summary.status", '"><script>'),
        ("summary.message", 1),
        ("summary.residual", "small"),
        ("summary.seconds", 10**400),
        ("summary.inferred", {"eval": "1"}),
        ("history.0.steps", "<script>"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_edited_record_is_refused_on_opening(run, path, value):
    edit_record(run, path, value)
    with pytest.raises(pdedsl.InputError):
        pdedsl.open_run(run)


def test_a_stored_message_cannot_steer_a_terminal(run):
    edit_record(run, "summary.message", "\x1b[2Jfine")
    assert pdedsl.open_run(run).message == " [2Jfine"


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("state.stages", "many"),
        ("features.extra", ["__import__('os')"]),
        ("state.multi_start.trainings.0.network.scale", {"$tensor": "../weights.safetensors"}),
        ("state.multi_start.trainings.0.network", {"__class__": "os.system"}),
        ("settings.dtype", "load"),
    ],
    ids=str,
)
def test_an_edited_checkpoint_is_refused_even_with_a_checksum_to_match(run, resume, path, value):
    with safetensors.safe_open(run / runs.CHECKPOINT, "pt") as file:
        metadata = file.metadata()
    tensors, record = safetensors.torch.load((run / runs.CHECKPOINT).read_bytes()), json.loads(metadata["record"])
    edit(record, path, value)
    content = Stored(json.dumps(record), tensors)
    metadata |= {"record": content.text, "sha256": checkpoints._checksum(content)}
    safetensors.torch.save_file(tensors, run / runs.CHECKPOINT, metadata)
    with pytest.raises(pdedsl.InputError) as refusal:
        resume()
    assert "changed since" not in str(refusal.value)


@pytest.mark.parametrize("name", [runs.RECORD, runs.MODEL, runs.WEIGHTS, "table1.csv", runs.CHECKPOINT, ".lock"])
def test_a_link_out_of_the_folder_is_not_read(run, resume, tmp_path, name):
    (run / name).touch()
    (run / name).symlink_to((run / name).rename(tmp_path / "outside"))
    with pytest.raises(pdedsl.InputError, match="not a plain file"):
        resume() if name in (runs.CHECKPOINT, ".lock") else pdedsl.open_run(run)


@pytest.mark.parametrize("name", [runs.WEIGHTS, runs.REPORT, "figures/fields.pdf", "figures", ".drafts"])
def test_a_link_out_of_the_folder_is_not_written_through(run, resume, tmp_path, name):
    (outside := tmp_path / "outside").mkdir()
    (outside / "fields.pdf").write_text("mine")
    if (run / name).exists():
        (run / name).rename(tmp_path / "old")
    (run / name).symlink_to(outside / "fields.pdf" if Path(name).suffix else outside)
    assert len(resume().history) == 3
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"fields.pdf": "mine"}
    assert not (run / name).is_symlink()
