"""A failed solution says why it failed, and gives no values unless they are insisted on."""

import pickle
from pathlib import Path

import pytest

import pdedsl
from pdedsl.storage import runs
from pdedsl.storage.export.program import write_program
from pdedsl.storage.export.values import evaluate

MODEL = "domain x in [0, 1]\nunknown u\ninfer k = 1\nequation -u_xx = k\nboundary u = 0\nconstraint u = 1 at 0.5\n"
ROUTES = {
    "call": lambda solution: solution(0.5),
    "evaluate": lambda solution: solution.evaluate("u_x", 0.5),
    "inferred": lambda solution: solution.inferred["k"],
    "table": lambda solution: evaluate(solution, [], None, "3", []),
    "program": lambda solution: write_program(solution, Path("u.pt2")),
}


def solved(**options):
    return pdedsl.solve(pdedsl.parse(MODEL), max_time=0, device="cpu", **options)


@pytest.fixture(scope="module")
def failed(tmp_path_factory):
    solution = solved()
    return solution, solution.save(tmp_path_factory.mktemp("runs") / "failed")


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_no_route_gives_values_unless_that_was_allowed(failed, route, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for solution in failed[0], pdedsl.open_run(failed[1]):
        with pytest.raises(pdedsl.FailedSolutionError, match=r"(?s)time limit.*allow_failed=True") as refusal:
            route(solution)
        assert pickle.loads(pickle.dumps(refusal.value)).cause == solution.message
    assert not list(tmp_path.iterdir())
    route(pdedsl.open_run(failed[1], allow_failed=True))


def test_solve_can_allow_it():
    solution = solved(allow_failed=True)
    assert (solution.status, solution.inferred["k"].value) == ("failed", 1)


def test_it_still_has_a_summary_a_report_and_a_notebook_view(failed):
    solution, folder = failed
    assert (solution.summary()["status"], solution.summary()["inferred"]) == ("failed", {"k": 1})
    assert "must not be used" in (folder / runs.REPORT).read_text(encoding="utf-8")
    assert "failed: " in solution._repr_html_()
