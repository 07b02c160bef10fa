import io

import numpy as np

from pdedsl.tables import read_columns, write_columns


def test_writing_keeps_every_digit_and_quotes_headers():
    values = np.array([[0.1 + 0.2, np.nan], [1e-300, 20], [-np.inf, np.inf], [10, 1.05]])
    write_columns(file := io.StringIO(), ["x", "diff(u, x)"], values)
    assert file.getvalue() == 'x,"diff(u, x)"\n0.30000000000000004,\n1e-300,20\n-inf,inf\n10,1.05\n'


def test_a_table_written_in_pieces_comes_back_bit_for_bit(tmp_path, monkeypatch):
    monkeypatch.setattr("pdedsl.tables.writing._NUMBERS_AT_ONCE", 100)
    values = np.random.default_rng(0).integers(2**62, size=(500, 2)).view(np.float64) * [1, -1e150]
    with (tmp_path / "a.csv").open("w") as file:
        write_columns(file, ["x", "t"], values)
    assert read_columns(tmp_path / "a.csv", ["x", "t"]).tolist() == values.tolist()
