"""A model's tables in its run folder, and the errors against its references."""

import shutil

import numpy as np
import pytest

import pdedsl

MODEL = """\
domain    x in [0, 1]
unknown   u, v
exact     u = x^2
equation  u_xx = 2
equation  v = u_x
boundary  u = exact
reference "../fem.csv"
reference "{absolute}"
"""
POINTS, TINY = np.array([0.25, 0.5, 1]), {"stages": 1, "width": 4, "depth": 2, "device": "cpu"}


@pytest.fixture(scope="module")
def solved(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    (root / "models").mkdir()
    (root / "fem.csv").write_text("x,u,v\n0.25,1,2\n0.5,3,\n")
    (root / "more.csv").write_text("x,v\n1,4\n")
    (root / "models" / "m.pde").write_text(MODEL.format(absolute=root / "more.csv"))
    return root, pdedsl.solve(pdedsl.load(root / "models" / "m.pde"), out=root / "runs" / "a", **TINY)


@pytest.fixture
def copy(solved, tmp_path):
    return shutil.copytree(solved[0], tmp_path / "copy")


def test_a_reference_is_the_error_of_a_field_with_no_exact_solution_and_else_a_measure(solved):
    solution = solved[1]
    u, v = solution(POINTS).T
    assert solution.errors["v"].relative_l2 == pytest.approx(np.hypot(*(v[[0, 2]] - [2, 4])) / np.hypot(2, 4))
    assert solution.errors["v"].max == pytest.approx(abs(v[[0, 2]] - [2, 4]).max())
    expected = np.hypot(*(u[:2] - [1, 3])) / np.hypot(1, 3)
    assert solution.measures == {"relative L2 of u against the reference": pytest.approx(expected)}
    assert solution.errors["u"].relative_l2 < expected / 2


def test_a_run_holds_its_own_tables_and_reads_no_others(solved, copy):
    assert [path.name for path in (copy / "runs").iterdir()] == ["a"]
    (copy / "runs" / "fem.csv").write_text("where the stored model's name for it leads")
    assert pdedsl.open_run(copy / "runs" / "a").problem.files == solved[1].problem.files


def test_a_stored_table_may_change_only_its_line_ends(copy):
    table = copy / "runs" / "a" / "table1.csv"
    table.write_bytes(table.read_bytes().replace(b"\n", b"\r\n"))
    assert pdedsl.open_run(table.parent).problem.references["u"].values.tolist() == [1, 3]
    table.write_bytes(table.read_bytes().replace(b"3", b"4"))
    with pytest.raises(pdedsl.InputError, match="or a table beside it was changed"):
        pdedsl.open_run(table.parent)
    table.unlink()
    with pytest.raises(pdedsl.InputError, match="damaged"):
        pdedsl.open_run(table.parent)


def test_resuming_refuses_a_changed_table(copy):
    (copy / "fem.csv").write_text("x,u,v\n0.25,1,2\n")
    with pytest.raises(pdedsl.InputError, match="one of its tables has changed"):
        pdedsl.solve(pdedsl.load(copy / "models" / "m.pde"), out=copy / "runs" / "a", resume=True, **TINY)
