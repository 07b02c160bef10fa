import io

import numpy as np
import pytest

from pdedsl import InputError
from pdedsl.tables import read_columns, write_columns


def read(tmp_path, text, names=("x", "t")):
    (path := tmp_path / "points.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_columns(path, names).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "x,t\n0.5,-1\n2e-3,4\n",
        "\ufeffx,t\r\n0.5,-1\r\n2E-03,4",
        't,note,x\n-1,"a, b",0.5\n4,,0.002\n',
        "x;t\n0,5;-1\n0,002;4\n;\n",
        "X\tT\n0.5\t−1\n\n0.002\t4\n",
        "  x     t\n  0.5  -1\n  0.002 4 \n",
        'Probes at x and t\n\n"x", "t"\n0.5, -1\n# a remark\n0.002, 4\n',
        "% Mesh: fine\n% x t\n0.5 -1\n0.002 4\n",
        "note,x,t\na,0.5,-1\n# b,7,7\nc,0.002,4\n",
        'x,t,note\n0.5,-1,"two\n# lines"\n0.002,4,b\n',
        "x,t,note\n0.5,-1\n0.002,4,b\n",
        "x,t,r\xe9f\n0.5,-1,\xe9\n0.002,4,\n".encode("cp1252"),
    ],
)
def test_tables_read_alike_however_they_were_saved(tmp_path, text):
    assert read(tmp_path, text) == [[0.5, -1], [0.002, 4]]


def test_names_that_differ_only_in_case_stay_apart(tmp_path):
    assert read(tmp_path, "T,x,t\n300,1,2\n") == [[1, 2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n", "no column named t"),
        ("x,T\n1,2\n", "no column named t"),
        ("", "no column named x, t"),
        ("x,t,x\n1,2,3\n", "just once"),
        ("x,t\n1,2\n3,oops\n", r"points.csv:3: column t has 'oops'"),
        ("x,t\n1,2\n#DIV/0!,3\n", "column x has '#DIV/0!'"),
        ("x,t\n1,2\n3\n", r"points.csv:3: column t has ''"),
        ("x,t\n1,2\n3,nan\n", "points.csv:3: column t has 'nan'"),
        ("x,t\n1,2\n1,2,5\n", "points.csv:3: 3 cells"),
        ("x,t\n0,5,1,5\n", "decimal commas"),
        ("x;t\n1.234,5;1\n", "'1.234,5'"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_writing_keeps_every_digit_and_quotes_headers():
    write_columns(file := io.StringIO(), ["x", "diff(u, x)"], np.array([[0.1 + 0.2, np.nan], [1e-300, 2]]))
    assert file.getvalue() == 'x,"diff(u, x)"\n0.30000000000000004,\n1e-300,2\n'


def test_a_table_written_in_pieces_comes_back_bit_for_bit(tmp_path, monkeypatch):
    monkeypatch.setattr("pdedsl.tables._NUMBERS_AT_ONCE", 100)
    values = np.random.default_rng(0).integers(2**62, size=(500, 2)).view(np.float64) * [1, -1e150]
    write_columns(file := io.StringIO(), ["x", "t"], values)
    assert read(tmp_path, file.getvalue()) == values.tolist()
