import csv
import errno
import subprocess
import sys
from pathlib import Path

import meshio
import numpy as np
import pytest

from pdedsl import InputError
from pdedsl.storage.export.formats import WRITERS, write_values
from pdedsl.storage.export.values import evaluate

HOLED, WAVE, CUBE = "corners_and_creases", "periodic_sine", "projection"  # in (x, y), (x, t) and x1..x5


def table(text):
    header, *rows = csv.reader(text.splitlines())
    return header, np.array([[float(cell or "nan") for cell in row] for row in rows])


def test_a_grid_has_a_count_for_each_axis_and_the_last_runs_fastest(run, stored):
    code, out, _ = run("eval", WAVE, "--grid", "3,2", "--expr", "u_xx", "--expr", "x")
    header, rows = table(out)
    assert (code, header) == (3, ["x", "t", "u_xx"])  # that run failed
    assert rows[:, :2].tolist() == [[0, 0], [0, 1], [0.5, 0], [0.5, 1], [1, 0], [1, 1]]
    assert rows[:, 2] == pytest.approx(stored(WAVE).evaluate("u_xx", rows[:, :2]), rel=1e-13)


def test_fixed_inputs_take_ranges_lists_and_constants(run):
    _, rows = table(run("eval", CUBE, "--grid", 2, "--fix", "x3..x4=pi/4", "--fix", "x1=min(0, a),x5=-1")[1])
    assert rows[:, :5].tolist() == [[0, x2, np.pi / 4, np.pi / 4, -1] for x2 in (-1, 1)]


def test_fixed_inputs_complete_a_table_or_make_one_point(run):
    Path("at.csv").write_text("x\n0.25\n")
    from_table = run("eval", WAVE, "--at", "at.csv", "--fix", "t=1")[1]
    assert from_table.startswith("x,t,u\n0.25,1,")
    assert run("eval", WAVE, "--fix", "t=1,x=1/4")[1] == from_table


def test_the_column_of_a_fixed_input_stands_for_no_other(untrained, tmp_path):
    solution = untrained("domain x in [0, 1]\nparameter X in [0, 1]\nunknown u\nequation u = x*X\n")
    (path := tmp_path / "at.csv").write_text("X\n0.25\n")
    with pytest.raises(InputError, match="no column named x"):
        evaluate(solution, (), path, None, ["X=1"])


def test_no_heading_is_a_spreadsheet_formula(run):
    out = run("eval", WAVE, "--grid", 2, "--expr", "u", "--expr", "-u", "--expr", "u # ;=1+1")[1]
    assert table(out)[0] == ["x", "t", "u", "'-u", "u # ;'=1+1"]


def test_npz_arrays_have_the_shape_of_the_grid(run, stored):
    _, out, err = run("eval", HOLED, "--grid", "9x17", "--expr", "u/2", "--expr", "grad(u)", "--out", "a.NPZ")
    arrays = np.load("a.NPZ")
    points = np.stack([arrays["x"], arrays["y"]], -1)
    assert (out, list(arrays), points.shape) == ("", ["x", "y", "u/2", "grad(u)"], (9, 17, 2))
    assert "3 of 153 points" in err
    np.testing.assert_allclose(2 * arrays["u/2"], stored(HOLED)(points))
    np.testing.assert_allclose(arrays["grad(u)"], stored(HOLED).evaluate("grad(u)", points))


@pytest.mark.parametrize("count", [5, 9])  # with 5, the hole is one cell whose corners are all on the boundary
def test_vtu_cells_cover_the_domain_and_leave_out_the_hole(run, stored, count):
    run("eval", HOLED, "--grid", count, "--expr", "u", "--expr", "grad(u)", "--out", "a.vtu")
    mesh = meshio.read("a.vtu")
    x, y, _ = mesh.points[mesh.cells_dict["quad"]].T
    assert (x * np.roll(y, -1, 0) - y * np.roll(x, -1, 0)).sum() / 2 == pytest.approx(4 - 0.25)
    assert mesh.point_data["u"] == pytest.approx(stored(HOLED)(mesh.points[:, :2]), rel=1e-13)
    assert mesh.point_data["grad(u)"].shape == mesh.points.shape


def test_a_volume_has_hexahedra_in_the_order_of_vtk(run):
    run("eval", CUBE, "--grid", "2,3,5", "--fix", "x2=0,x4=0", "--out", "a.vtu")
    mesh = meshio.read("a.vtu")
    corners = mesh.points[mesh.cells_dict["hexahedron"]]
    unit = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]]
    assert (corners - corners[:, :1]).tolist() == [(np.array(unit) * [2, 1, 0.5]).tolist()] * 8
    assert mesh.points[:, 2].tolist() == mesh.point_data["x5"].tolist()


def test_a_slice_lies_where_it_was_cut_in_space(run):
    run("eval", HOLED, "--grid", 3, "--fix", "x=-0.5", "--out", "a.vtu")
    mesh = meshio.read("a.vtu")
    assert mesh.points.tolist() == [[-0.5, y, 0] for y in (-1, 0, 1)]
    assert mesh.cells_dict["line"].tolist() == [[0, 1], [1, 2]]


def test_a_table_keeps_its_rows_as_vertices(run):
    Path("at.csv").write_text("x,y\n1,1\n0.25,0.25\n-1,0\n")
    run("eval", HOLED, "--at", "at.csv", "--out", "a.vtu")
    mesh = meshio.read("a.vtu")
    assert len(mesh.cells_dict["vertex"]) == 3
    assert np.isnan(mesh.point_data["u"]).tolist() == [False, True, False]


def test_names_stay_text_in_every_format(untrained, tmp_path):
    solution = untrained("domain λ in [0, 1]\nunknown file\nequation diff(file, λ) = 1\nboundary file = 0 on λ = 0\n")
    names = ["file", "-file", 'if(λ < 1, 1, 0) # "&>']
    values = evaluate(solution, [*names, " +file #\a1\n"], None, "3", ())
    for suffix in WRITERS:
        write_values(values, tmp_path / f"a{suffix}")
    assert table((tmp_path / "a.csv").read_text("utf-8"))[0] == ["λ", "file", "'-file", names[2], "'+file # 1"]
    assert list(np.load(tmp_path / "a.npz")) == ["λ", *names, "+file # 1"]
    assert list(meshio.read(tmp_path / "a.vtu").point_data) == ["λ", *names, "+file # 1"]


def test_a_grid_with_nothing_to_show_is_refused(untrained, tmp_path):
    disc = untrained("domain (x, y) in ball([0, 0], 1)\nunknown u\nequation laplace(u) = 1\nboundary u = 0\n")
    for grid, message in ("2", "no point"), ("3", "no cell"):
        with pytest.raises(InputError, match=message):
            write_values(evaluate(disc, (), None, grid, ()), tmp_path / "a.vtu")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "--at FILE or --grid N"),
        ("--grid 3 --at a.csv", "not both"),
        ("--grid 100", "more than the limit"),
        ("--grid " + "9" * 400, "more than the limit"),
        ("--grid 1", "at least 2"),
        ("--grid 2.5", "needs a count"),
        ("--grid 3,3", "has 2 counts"),
        ("--grid 3 --fix x1", "NAME=VALUE"),
        ("--grid 3 --fix y=0", "the inputs are x1"),
        ("--grid 3 --fix x1=x2", "constant value"),
        ("--grid 3 --fix x1=0,5", "constant value"),
        ("--grid 3 --fix x1=2", "x1 is in [-1, 1]"),
        ("--grid 3 --fix x1..x3=0,x2=1", "x2 twice"),
        ("--grid 3 --fix x1..x5=0", "drop --grid"),
        ("--grid 3 --expr u_y", "u_y"),
        ("--grid 3 --out a.vtu", "at most 3 axes"),
        ("--grid 3 --out a.xls", ".csv or .npz or .vtu"),
        ("--grid 3 --out no/a.csv", "no folder"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_requests_are_explained_and_write_nothing(run, tmp_path, arguments, message):
    code, out, err = run("eval", CUBE, *arguments.split())
    assert (code, out, list(tmp_path.iterdir())) == (2, "", [])
    assert message in err


def test_a_failed_write_leaves_the_old_file(run, tmp_path, monkeypatch):
    def fill_the_disk(values, path):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setitem(WRITERS, ".csv", fill_the_disk)
    Path("a.csv").write_text("old")
    code, _, err = run("eval", CUBE, "--grid", 2, "--out", "a.csv")
    assert (code, err) == (2, "error: cannot write a.csv: No space left on device\n")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_replaced_file_keeps_its_link_and_permissions(run):
    Path("real.csv").touch(0o600)
    Path("link.csv").symlink_to("real.csv")
    run("eval", CUBE, "--grid", 2, "--out", "link.csv")
    assert Path("real.csv").read_text().startswith("x1,")
    assert Path("real.csv").stat().st_mode & 0o777 == 0o600


def test_the_libraries_of_a_format_are_not_loaded_before_it_is_used():
    script = "import sys, pdedsl.cli, pdedsl.solving, pdedsl.storage.export.formats; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"meshio", "openpyxl", "orjson"}.intersection(loaded)


@pytest.mark.parametrize("target", ["run/table1.csv", "link.csv"])
def test_a_runs_own_table_is_never_replaced(run, target):
    Path("run").mkdir()
    Path("run/run.json").touch()
    Path("run/table1.csv").write_text("kept")
    Path("link.csv").symlink_to("run/table1.csv")
    code, _, message = run("eval", WAVE, "--grid", 2, "--out", target)
    assert (code, Path("run/table1.csv").read_text()) == (2, "kept") and "own copy" in message
    Path("run/run.json").unlink()
    assert run("eval", CUBE, "--grid", 2, "--out", target)[0] == 0
