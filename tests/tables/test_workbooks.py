import datetime
import io

import numpy as np
import openpyxl
import pytest

from pdedsl import InputError
from pdedsl.tables import Names, read_table

TABLE = [["x", "u"], [0.5, 7]]


def workbook(hidden=(), **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def read(content):
    return read_table(content, "table1.csv", Names(["x"], ["u"]))  # the content tells, whatever the name


def test_the_table_is_found_among_sheets_titles_and_units():
    rows = [["Run 7"], [], [None, "X", "u", "note"], [None, "m", "K"], [None, 1.125, 7, "a"], [], [None, "2,5"]]
    table = read(workbook(notes=[["x", "u"]], old=TABLE, probes=[*rows, [None, 3, "#N/A"]], hidden=["old"]))
    assert (table.required.ravel().tolist(), table.lines.tolist()) == ([1.125, 2.5, 3], [5, 7, 8])
    np.testing.assert_array_equal(table.optional["u"], [7, np.nan, np.nan])


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("#DIV/0!", "'#DIV/0!'"),
        (datetime.date(2024, 5, 1), "'2024-05-01"),
        (True, "'True'"),
        ("1,050", "'1,050', whose"),
    ],
)
def test_a_cell_that_is_no_clear_number_is_refused(cell, message):
    with pytest.raises(InputError, match=f":3: column u has {message}"):
        read(workbook(probes=[*TABLE, [0.75, cell]]))


def test_no_sheet_is_chosen_over_another():
    with pytest.raises(InputError, match="sheets 'May' and 'June'"):
        read(workbook(May=TABLE, June=TABLE))


def test_a_damaged_workbook_is_refused():
    with pytest.raises(InputError, match="cannot be read as a workbook"):
        read(workbook(probes=TABLE)[:-100])
