import numpy as np
import pytest

from pdedsl import InputError
from pdedsl.tables import Names, read_table


def table(text, optional=(), **options):
    content = text if isinstance(text, bytes) else text.encode()
    return read_table(content, "a.csv", Names(("x", "t"), optional), **options)


def read(text, optional=()):
    found = table(text, optional)
    return np.column_stack([found.required, *found.optional.values()]).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "x,t\n0.5,-1\n2e-3,4\n",
        "\ufeffx,t\r\n0.5,-1\r\n2E-03,4",
        "x\tt\r\n0.5\t-1\r\n0.002\t4\r\n".encode("utf-16"),
        "\ufeffx,t\n0.5,−1\n0.002,4\n".encode("utf-16-be"),
        "x,t,r\xe9f\n0.5,-1,\xe9\n0.002,4,\n".encode("cp1252"),
        't,note,x\n-1,"a, b",0.5\n4,,0.002\n',
        "sep=;\nx;t\n0,5;-1\n0,002;4\n;\n",
        'x,t\n"0,5",-1\n"0,002",4\n',
        "X\tT\n0.5\t−1\n\n0.002\t4\n",
        "  x     t\n  0.5  -1\n  0.002 4 \n",
        "#\xa0x t\n0.5\xa0\xa0-1\n0.002 4\n",
        "# x t\n0.5\t-1\n0.002\t4\n",
        "x t\n5.0D-01 -1.0D+00\n2d-3 4\n",
        "```\n| x | t |\n|---|--:|\n| 0.5 | -1 |\n| 0.002 | 4 |\n```\n",
        "note,x,t\na,0.5,-1\n# b,7,7\nc,0.002,4\n",
        'x,t,note\n0.5,-1,"two\n# lines"\n0.002,4,b\n',
        'note,x,t\n"two\nlines",0.5,-1\nb,0.002,4\n',
        'x t\n0.5 -1\n# the "5 inch tap\n0.002 4\n',
        "x,t,note\n0.5,-1\n0.002,4,b\n",
        "x,t\n0.5,-1,\n0.002,4,\n",
        "x,t,\n0.5,-1\n0.002,4,b\n",
        '"x" "t"\n"1" 0.5 -1\n"2" 0.002 4\n',
        '"x","t"\n"left",0.5,-1\n"right",0.002,4\n',
        ",x,t\n0,0.5,-1\n1,0.002,4\n",
    ],
)
def test_tables_read_alike_however_they_were_saved(text):
    assert read(text) == [[0.5, -1], [0.002, 4]]


@pytest.mark.parametrize(
    "header",
    [
        "% Mesh: fine\n% x  t  v (m/s)  u (W/(m K))",
        "x [m] t [s] v [m s^-1] u [K]",
        "X(m) t(s) v U",
        "X T V U",
        "x T (s) v u",
        "x t u (error) u",
        "x t U u",
        "# columns: x t v u",
        'VARIABLES = "x" "t" "v" "u"',
        "x t v u\nm s m/s 1",
        "x t v u\n[m] [s] [-] [1]",
        "u at x t\n\nx t v u",
        "# u at x t\n# x t v u\n# x and t are in SI, as is u",
        "x t v u\n# u at x t",
        'The "big run of u at x and t\n# x t v u',
    ],
)
def test_names_are_found_among_titles_units_and_letter_case(header):
    assert read(f"{header}\n0.5 2 3 4\n", ["u"]) == [[0.5, 2, 4]]


def test_names_that_differ_only_in_case_stay_apart():
    assert read("T,x,t\n300,1,2\n", ["T"]) == [[1, 2, 300]]
    assert read("X,T,u,V\n1,2,3,4\n", ["u", "v"]) == [[1, 2, 3, 4]]
    assert table("x,t,u,V\n1,2,3,4\n", ["u", "v"]).ignored == ["V"]
    with pytest.raises(InputError, match="no column for T"):
        read_table(b"x,t\n1,2\n", "a.csv", Names(["x"], ["T"]))


@pytest.mark.parametrize(
    "text",
    [
        "% Nodes: 2\n% x  u (m/s) @ t=0.1  p (Pa) @ t=0.1  u (m/s) @ t=2E-1  p (Pa) @ t=2E-1\n1 5 0 6 0\n2 7 0 8 0\n",
        "% X,u (m/s) @ t=0.1,u (m/s) @ t=0.2\n1,5,6\n2,7,8\n",
        "% x  u @ t=0.1, k=3  u @ t=0.2, k=3\n1 5 6\n2 7 8\n",
        "x;u @ t=0,1;u @ t=0,2\n1;5;6\n2;7;8\n",
    ],
)
def test_a_column_for_each_time_gives_a_row_for_each(text):
    assert read(text, ["u"]) == [[1, 0.1, 5], [1, 0.2, 6], [2, 0.1, 7], [2, 0.2, 8]]
    assert read(text) == [[1, 0.1], [1, 0.2], [2, 0.1], [2, 0.2]]
    with pytest.raises(InputError, match="more than 3 rows, one for each time"):
        table(text, most_rows=3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x;t\n0,5;2.125\n", [[0.5, 2125]]),
        ("x;t\n0.5;2.125\n", [[0.5, 2.125]]),
        ("x;t\n0,5;2,125\n", [[0.5, 2.125]]),
        ('x\tt\n0.5\t"-1,001"\n', [[0.5, -1001]]),
        ('x,t\n0.5,"2,125"\n', [[0.5, 2125]]),
        ("x;t\n1.234,5;2.125\n", [[1234.5, 2125]]),
        ("x;t\n1,234,567;2,125\n", [[1234567, 2125]]),
        ("x;t\n1\u202f234,5;1'234\n", [[1234.5, 1234]]),
        ("x;t;other\n1;2.125;0,5\n", [[1, 2125]]),
        ("x;t\n0.5;2,125\n1;0,125\n", [[0.5, 2.125], [1, 0.125]]),
        ("x,t\n1,2.125\n", [[1, 2.125]]),
        ("x t\n1 2.125\n", [[1, 2.125]]),
    ],
)
def test_the_other_numbers_settle_what_a_mark_means(text, expected):
    assert read(text) == expected


def test_a_long_table_is_read_as_one():
    lines = [f'{row};2.125;"a\nb"' if row % 7 == 0 else f"{row};2.125;" for row in range(20_000)]
    found = table("\n".join(["x;t;note", *lines, "# the last row settles the rest", "0,5;1;"]))
    assert found.required.tolist() == [*([row, 2125] for row in range(20_000)), [0.5, 1]]
    assert found.lines[-1] == 20_003 + len(range(0, 20_000, 7))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n", "no column named t"),
        ("x,T\n1,2\n", "no column named t"),
        ("X,T (K)\n1,2\n", "no column named t"),
        ("", "no column named x, t"),
        (b"\xd0\xcf\x11\xe0\0\0", "not a text table or an .xlsx workbook"),
        ("x,t,x\n1,2,3\n", ":1: the header must name each of x, t just once"),
        ("x (m),x (mm),t\n1,2,3\n", "just once"),
        ("x,u @ t=soon\n1,2\n", ":1: a heading has t=soon"),
        ("x,t\n1,2\n3,oops\n", ":3: column t has 'oops'"),
        ("x,t\noops,1\n3,4\n", ":2: column x has 'oops'"),
        ("x,t\nNA,NA\n3,4\n", ":2: there are no numbers below the header on line 1"),
        ("x,t\n1,2\nm,s\n", ":3: column x has 'm'"),
        ("x,t\n1,2\n#DIV/0!,3\n", "column x has '#DIV/0!'"),
        ("x,t\n1,2\n3,nan\n", ":3: column t has 'nan'"),
        ("x;t\n1;2.12,5\n", ":2: column t has '2.12,5' where"),
        ("x;t\n1;2\n1;2.125\n", ":3: column t has '2.125', whose point may .*; write 2125 or 2.1250"),
        ("x\tt\n1\t2,125\n", ":2: column t has '2,125', whose comma may"),
        ("x;t\n1;0,5\n1;0.5\n1;2.125\n", ":4: .* both decimal points and commas"),
        ('x,t,note\n1,2,ok\n1,2,"5 inch\n3,4,ok\n', ":3: a quote opens"),
        ('x,t,note\n1,2,"\n3,4,"\n5,6,ok\n', ":2: a quote opens"),
        ('x,t,note\n1,2,"5 inch\n' + "3,4,ok\n" * 30_000, ":2: a quote opens"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_faults_are_named(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,t\n1,2\n3\n", ":3: 1 cell under a header of 2 on line 1"),
        ("x,t\n1,2\n1,2,5\n", ":3: 3 cells"),
        ("x,t\n0,5,1,5\n", "decimal commas"),
        ("x,t,note\n1,2,a\n0,5,1,\n", ":3: 4 cells"),
        ("x,t,error\n1,2,3\n2,3\n", ":3: 2 cells"),
        ("# columns x t error\n1 2 3\n", ":2: 3 cells under a header of 4"),
        ("# columns: x t\n1 2 3\n", ":2: 3 cells under a header of 2"),
        ("x t\n1 2 3\n2 2 3\n", ":2: 3 cells"),
        ('"x" "t"\n"1" "2" "3"\n', ":2: 3 cells"),
        ("# Probes x t\nx t\n1 2 3\n", ":3: 3 cells under a header of 2"),
    ],
)
def test_a_row_that_does_not_match_its_header_is_never_guessed_at(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("header", "message"),
    [("x,t,u @ t=1", "t has a column, and is also set"), ("x,u @ t=1; k=1,u @ t=1; k=2", "just once")],
)
def test_headings_that_contradict_each_other_are_refused(header, message):
    with pytest.raises(InputError, match=message):
        read(f"{header}\n1,2,3\n", ["u"])
