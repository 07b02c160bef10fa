"""The tables that `data` and `reference` name."""

import os

import pytest

from pdedsl.language import ModelError, load, parse
from pdedsl.language.syntax import limits
from pdedsl.problem import MEASURED

MODEL = "domain x in [0, pi]\nparameter mu in [1, 2]\nunknown u, a\nequation a*u_xx = mu\nboundary u = 0\n"
TABLE = "x,mu,u\n1,2,3\n"


def with_data(table):
    return parse(MODEL + 'data "t.csv"', files={"t.csv": table.encode()})


def measured(problem):
    terms = (term for term in problem.terms if term.kind == "data")
    return {term.left[0].name: (term.place.points.tolist(), term.place.values.tolist()) for term in terms}


@pytest.mark.parametrize(
    "table",
    [
        "x,mu,u,a\n0.5,1,7,\n2,1.5,8,9\n",
        "\ufeffa;note;u;mu;x\r\n;first;7;1;0,5\r\n;;;;\r\n9;;8;1,5;2\r\n",
        "Probes at x mu u\n\nX\tMU\tU\tA\n0.5\t1\t7\t#N/A\n# moved\n2\t1.5\t8\t9\n",
        "% x mu u a\n0.5 1 7 NaN\n99 1 NA NA\n  2  1.5 8 9\n",
        "x,mu,u,a\r0.5,1,7,\r2,1.5,8,9\r",
        "% X  u (K) @ mu=1  u (K) @ mu=1.5  a @ mu=1.5\n0.5 7 NaN NaN\n2 NaN 8 9\n",
    ],
)
def test_each_unknown_gets_the_rows_that_have_a_value_for_it(table):
    problem = with_data(table)
    assert measured(problem) == {"u": ([[0.5, 1], [2, 1.5]], [7, 8]), "a": ([[2, 1.5]], [9])}
    assert problem.terms[-1].right == (MEASURED,)
    assert problem.warnings == ()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("x,mu,u\n1,1,1\n\n4,1,1\n1,3,1\n", "t.csv:4: the point x = 4, mu = 1 is outside the domain, and so is 1 more"),
        ("x,mu,u\n1,1,\n\n-0.001,1,1\n", "t.csv:4: the point x = -0.001, mu = 1 is outside the domain\n"),
        ("# Probes\nx,mu,w\n1,1,1\n", "t.csv:2: there is no column for u or a"),
        ("x,u\n1,1\n", "t.csv has no column named mu"),
        ("x,mu,u\n\n", "t.csv has no rows"),
        ("x,mu,u\n1,1,\n", "t.csv has no value for u"),
        ("x,mu,u\n1,,1\n", "t.csv:2: column mu has ''"),
        ("x,mu,u\n1,1,inf\n", "t.csv:2: column u has 'inf'"),
        ("x mu u a\n1 1 1 1\n1 1 1\n", "t.csv:3: 3 cells under a header of 4"),
        ("x,mu,u,a\n1,1,1\n1,1,1,1\n", "t.csv:2: 3 cells under a header of 4"),
        ("x,u @ mu=1,u @ mu=3\n1,1,1\n", "t.csv:2: the point x = 1, mu = 3 is outside the domain"),
        ("x,mu,u,u\n1,1,1,2\n", "t.csv:1: the header must name each of x, mu, u just once"),
        ("x,mu,u\n" + "1,1,1\n" * 100_001, "t.csv:100002: more than 100,000 rows"),
    ],
    ids=lambda value: value[:24],
)
def test_a_faulty_table_is_refused_with_its_row(table, message):
    with pytest.raises(ModelError, match=message):
        with_data(table)


def test_a_point_of_the_boundary_may_be_rounded():
    assert measured(with_data("x,mu,u\n3.14160,2,0\n")) == {"u": ([[3.1416, 2]], [0])}


@pytest.mark.parametrize("heading", ["A", "A (W/m/K)", "a_measured"])
def test_a_column_that_nearly_names_an_unknown_is_pointed_out(heading):
    (warning,) = with_data(f"x,mu,u,{heading}\n1,1,1,1\n").warnings
    assert f"the column `{heading}` is ignored" in warning


def test_references_are_joined_and_never_become_terms():
    files = {"a.csv": TABLE.encode(), "b.csv": b"u,a,x,mu\n4,5,2,1\n"}
    problem = parse(MODEL + 'equation a = 1\nreference "a.csv"\nreference "b.csv"', files=files)
    assert {name: rows.values.tolist() for name, rows in problem.references.items()} == {"u": [3, 4], "a": [5]}
    assert problem.references["u"].points.tolist() == [[1, 2], [2, 1]]
    assert measured(problem) == {} and problem.files == files


@pytest.mark.parametrize("table", [b"x,mu,u,a\n1,1,1\n", b"x;mu;u\n1.050;1,5;1\n"], ids=["short", "now outside"])
def test_a_solved_model_does_without_a_table_that_is_refused(table):
    text, files = MODEL + 'data "old.csv"\ndata "t.csv"', {"old.csv": table, "t.csv": TABLE.encode()}
    with pytest.raises(ModelError, match=r"old\.csv:2"):
        parse(text, files=files)
    problem = parse(text, files=files, solved=True)
    assert measured(problem) == {"u": ([[1, 2]], [3])} and problem.files == files
    assert "this table is left out: old.csv:2" in problem.warnings[0]


def test_a_table_is_named_once():
    with pytest.raises(ModelError, match="named twice"):
        parse(MODEL + 'data "t.csv"\ndata "t.csv"', files={"t.csv": TABLE.encode()})


def test_data_may_stand_in_for_initial_values():
    model = 'time t in [0, 1]\nunknown u\nequation u_t = u\ndata "t.csv"'
    (warning,) = parse(model, files={"t.csv": b"t,u\n1,2\n"}).warnings
    assert "no initial value for `u`" in warning


@pytest.mark.parametrize("name", ["../t.csv", "run  2 – #1 (µm).csv"])
def test_a_table_is_found_from_the_model_file(tmp_path, name):
    (folder := tmp_path / "models").mkdir()
    (folder / name).write_text(TABLE)
    (folder / "m.pde").write_text(f'{MODEL}data "{name}"  # "not this"', encoding="utf-8")
    assert load(folder / "m.pde").files == {name: TABLE.encode()}


def test_text_finds_its_tables_in_the_working_directory_unless_they_are_given(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text(TABLE)
    assert parse(MODEL + 'data "t.csv"').files == {"t.csv": TABLE.encode()}
    with pytest.raises(ModelError, match=r"no copy of t\.csv"):
        parse(MODEL + 'data "t.csv"', files={})


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("none.csv", "none.csv does not exist"),
        ("", "not a plain file"),
        (os.devnull, "not a plain"),
        ("t.csv", "limit"),
    ],
)
def test_what_is_no_table_is_not_read(tmp_path, monkeypatch, name, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(limits, "TABLE_BYTES", 5)
    (tmp_path / "t.csv").write_text(TABLE)
    with pytest.raises(ModelError, match=message):
        parse(f'{MODEL}data "{name}"')
