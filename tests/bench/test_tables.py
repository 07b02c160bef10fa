import csv
import io
import math
import re

import pytest

from pdedsl.bench.results import rows_of
from pdedsl.bench.tables import as_csv, as_latex, as_markdown, as_text, runs_as_csv
from pdedsl.support.escaping import for_csv, for_file_name, for_latex, for_markdown


def records(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def rows(result):
    seeds = [result(1e-3, d=4), result(math.inf, d=4, seed=1, status="failed"), result(2e-3, d=4, seed=2)]
    return rows_of([*seeds, result(model="plume", sampler="uniform")])


def test_the_terminal_shows_median_and_range_with_failed_runs_counted_in(rows):
    assert as_text(rows).splitlines()[:3] == [
        "model  d  sampler  runs         error                   stated                  estimate                   "
        "seconds",
        "bump   4  das-r    3, 1 failed  2.0e-3 (1.0e-3 to inf)  4.0e-6 (1.0e-6 to inf)  5.0e-1 (5.0e-1 to 5.0e-1)  "
        "2.0 (1.0 to 3.0)",
        "plume     uniform  1                                                            5.0e-1  "
        "                   1.0",
    ]
    assert "stated, for bump, d=4: MSE of u on the 3^4 grid" in as_text(rows)


def test_without_an_exact_solution_only_the_estimate_is_shown(rows):
    assert as_text(rows[1:]).split("\n")[0].split() == ["model", "sampler", "runs", "estimate", "seconds"]


def test_csv_has_a_row_for_each_sampler_and_one_for_each_run(rows):
    bump, plume = records(as_csv(rows))
    assert [float(bump[f"error_{part}"]) for part in ("low", "median", "high")] == [1e-3, 2e-3, math.inf]
    assert (bump["const_d"], bump["failed"], bump["stated_measure"]) == ("4", "1", "MSE of u on the 3^4 grid")
    assert (plume["error_median"], plume["estimate_median"]) == ("", "0.5")
    assert [(run["seed"], run["status"], run["error"]) for run in records(runs_as_csv(rows))] == [
        ("0", "budget", "0.001"),
        ("1", "failed", "inf"),
        ("2", "budget", "0.002"),
        ("0", "budget", ""),
    ]


def test_latex_puts_the_range_under_the_median(rows):
    lines = [line.removesuffix(r" \\").split(" & ") for line in as_latex(rows).splitlines() if line.endswith(r"\\")]
    assert [len(line) for line in lines] == [8] * 4
    assert [line[4] for line in lines[1:3]] == [
        r"$2.0{\cdot}10^{-3}$",
        r"{\scriptsize $1.0{\cdot}10^{-3}$--$\infty$}",
    ]


def test_an_awkward_name_or_message_stays_text_in_every_table(result):
    awkward = "=a|b & \\input{x}\n<script>\x1b[2J ^^5c"
    rows = rows_of([result(0.1, model=awkward, message="@SUM(1)", measures={"stated": awkward})])
    assert "\x1b" not in as_text(rows)
    assert not re.search(r"(?<!\\)<", as_markdown(rows))
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in as_markdown(rows).splitlines()[:3]} == {8}
    code = as_latex(rows).splitlines()
    assert not re.search(r"\\input|\^\^|<", "".join(code))
    assert {line.count(" & ") for line in code if line.endswith(r"\\")} == {6}
    for table in (as_csv(rows), runs_as_csv(rows)):
        (record,) = records(table)
        assert not [cell for cell in record.values() if cell.startswith(("=", "@"))]


@pytest.mark.parametrize(
    ("escape", "text", "escaped"),
    [
        (for_csv, "-1e-3", "-1e-3"),
        (for_csv, "-pi", "'-pi"),
        (for_csv, "\t +cmd;=1", "'+cmd;'=1"),
        (for_latex, "[a_b] 5% #$", r"{[}a\_b{]} 5\% \#\$"),
        (for_latex, "λΩé", r"\ensuremath{\lambda}\ensuremath{\Omega}\'{e}"),
        (for_latex, "π²Ж", r"\ensuremath{\pi}\ensuremath{^2}{[}U+0416]"),
        (for_markdown, "two_peaks _a_ [x](y) 2*k", r"two_peaks \_a\_ \[x\](y) 2\*k"),
        (for_file_name, "../-a b, k=-1/2", "a-b-k=-1-2"),
        (for_file_name, "..", "model"),
        (for_file_name, "ν" * 200, "ν" * 50),
    ],
)
def test_escaping(escape, text, escaped):
    assert escape(text) == escaped


def test_pdflatex_takes_a_table_whatever_its_names(result, pdflatex):
    letters = "".join(map(chr, [*range(0x20, 0x460), *range(0x1E00, 0x2300), 0x6E29]))
    pdflatex(as_latex(rows_of(result(0.1, model=letters[start : start + 40]) for start in range(0, len(letters), 40))))
