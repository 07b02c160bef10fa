import shutil

import pytest

import pdedsl
from pdedsl.bench.plan import SAMPLERS, plan_runs
from pdedsl.settings import OPTIONS
from pdedsl.support import resources


def plan(*models, samplers=("uniform",), seeds=(0,), points=(None,), constants=None, **settings):
    return plan_runs(models, samplers, seeds, points, constants or {}, settings)


def test_every_combination_is_planned_once_and_seed_by_seed(wave):
    runs = plan(
        wave, wave, samplers=["das-r", "uniform"], seeds=[4, 2, 4], points=[16, 32], constants={"k": [1, "pi", "1"]}
    )
    assert len({run.folder_name for run in runs}) == len(runs) == 16
    assert [run.seed for run in runs] == [4] * 8 + [2] * 8
    assert str(runs[-1]) == "wave, k=pi, 32 points, uniform, seed 2"
    assert runs[-1].case.constants[0].value == pytest.approx(3.14159)


def test_the_default_samplers_exist():
    assert len(set(SAMPLERS) & set(OPTIONS["sampler"].choices)) == 5


def test_a_run_is_known_by_its_model_text_and_all_its_settings(wave):
    names = [plan(wave, **changes)[0].folder_name for changes in ({}, {"tol": 1e-3}, {"stages": 1}, {"stages": 2})]
    assert plan(wave, stages=None, tol=1e-7)[0].folder_name == names[0]
    wave.write_text(wave.read_text().replace("k = 3", "k = 4"))
    assert len({*names, plan(wave)[0].folder_name}) == 5


def test_constants_that_make_the_same_file_name_get_separate_folders(wave):
    first, second = plan(wave, constants={"k": ["1/2", "1*2"]})
    assert first.folder_name != second.folder_name
    assert "/" not in first.folder_name


def test_a_problem_keeps_its_own_overrides():
    runs = plan(pdedsl.load("linear10d", d=2), pdedsl.load("linear10d", d=3))
    assert [(str(run.case), len(run.problem.space)) for run in runs] == [("linear10d, d=2", 2), ("linear10d, d=3", 3)]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"samplers": ["uniform", "das"]}, "sampler must be one of"),
        ({"samplers": "uniform"}, "`samplers` needs a list"),
        ({"seeds": []}, "`seeds` needs a list"),
        ({"seeds": 3}, "`seeds` needs a list"),
        ({"seeds": [-1]}, "seed must be from 0"),
        ({"seeds": range(10**9)}, "the limit is 10,000"),
        ({"points": [64, 1]}, "points must be from"),
        ({"constants": {"k": [1, "2 pi"]}}, r"missing `\*`"),
        ({"constants": {"q": [1]}}, "`q` is not a `const`"),
        ({"seed": 1}, "`seeds`, in place of `seed`"),
        ({"widht": 4}, "did you mean `width`"),
    ],
)
def test_bad_input_is_refused(wave, changes, message):
    with pytest.raises(pdedsl.InputError, match=message):
        plan(wave, **changes)


def test_two_models_cannot_share_a_name(wave):
    with pytest.raises(pdedsl.InputError, match="both named model"):
        plan(pdedsl.parse(wave.read_text()), pdedsl.parse(wave.read_text() + "# another"))


def test_a_run_is_known_by_its_tables_too(wave):
    wave.write_text(wave.read_text() + '\nreference "fem.csv"\n')
    names = set()
    for value in (1, 2):
        wave.with_name("fem.csv").write_text(f"x,u\n0.5,{value}\n")
        names |= {plan(wave)[0].folder_name, plan(pdedsl.load(wave))[0].folder_name}
    assert len(names) == 2


@pytest.mark.parametrize("file", ["pdedsl/engine/loop.py", "grammars/pde.lark"])
def test_the_code_is_known_by_its_text_wherever_it_is(tmp_path, monkeypatch, file):
    here, digest = resources.code_digest(), resources.code_digest.__wrapped__
    shutil.copytree(resources.bundled_folder("grammars"), tmp_path / "grammars")
    shutil.copytree(pdedsl.__path__[0], tmp_path / "pdedsl", ignore=shutil.ignore_patterns("__pycache__", "grammars"))
    monkeypatch.setattr(resources, "_PACKAGE", tmp_path / "pdedsl")
    text = (tmp_path / file).read_bytes()
    (tmp_path / file).write_bytes(b"\r\n".join(text.splitlines()))
    assert digest() == here
    (tmp_path / file).write_bytes(text + b"x")
    assert digest() != here
