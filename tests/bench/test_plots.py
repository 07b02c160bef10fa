import math
from dataclasses import replace

import numpy as np

from pdedsl.bench.plots import draw, plots_of, write_plots
from pdedsl.bench.results import rows_of


def plots(results):
    return {(str(plot.case), plot.name): plot for plot in plots_of(rows_of(results))}


def test_each_sweep_is_plotted_with_the_others_held_fixed(result):
    found = plots(
        result(d / points * (1 + seed), d=d, points=points, seed=seed, sampler=sampler)
        for d in (8, 4)
        for points in (100, 1000)
        for seed in range(3)
        for sampler in ("uniform", "das-r")
    )
    assert found.keys() == {
        (case, f"{figure}-vs-{axis}")
        for figure in ("error", "stated")
        for axis, cases in {"points": ["d=4", "d=8"], "d": ["100 points", "1000 points"]}.items()
        for case in (f"bump, {each}" for each in cases)
    }
    plot = found["bump, 100 points", "error-vs-d"]
    np.testing.assert_allclose(plot.curves["das-r"], [[4, 8], [0.08, 0.16], [0.04, 0.08], [0.12, 0.24]])
    np.testing.assert_allclose(found["bump, d=4", "error-vs-points"].curves["uniform"][:2], [[100, 1e3], [0.08, 8e-3]])
    assert [text.get_text() for text in draw(plot).legends[0].texts] == ["uniform", "das-r"]


def test_histories_of_unequal_length_are_compared_at_the_same_steps(result):
    histories = [[(0, 1), (20, 1e-4)], [(0, 1), (10, 1e-3)], [(0, 1), (10, math.nan), (20, 1e-2)]]
    found = plots(result(0.1, seed=seed, stages=stages) for seed, stages in enumerate(histories))
    assert [name for _, name in found] == ["error-vs-steps", "error-vs-seconds"]  # no variance was recorded
    expected = [[0, 10, 20], [1, 1e-2, 1e-3], [1, 1e-3, 1e-4], [1, 0.1, 1e-2]]
    np.testing.assert_allclose(found["bump", "error-vs-steps"].curves["das-r"], expected)


def test_without_an_exact_solution_the_estimate_and_residual_are_plotted(result):
    names = {name for _, name in plots(result(d=d, stages=[(0, 1), (5, 0.1)]) for d in (1, 2))}
    assert names == {"estimate-vs-d", "residual-vs-steps", "residual-vs-seconds"}


def test_with_only_a_reference_table_the_residual_is_followed(result):
    history = result(stages=[(0, 1), (5, 0.1)]).history
    names = {name for _, name in plots(replace(result(0.1, d=d, measures={}), history=history) for d in (1, 2))}
    assert {"error-vs-d", "residual-vs-steps", "residual-vs-seconds"} <= names


def test_files_replace_earlier_plots_whatever_the_names_and_values(result, tmp_path):
    for name in ("old-error-vs-d.pdf", "mine.pdf"):
        (tmp_path / name).touch()
    errors = {1: 0.0, 2: 1e-3, 3: math.inf}
    results = [
        result(error, d=d, model=model, measures={}) for d, error in errors.items() for model in (r"$\a$", "../a")
    ]
    written = write_plots(rows_of(results), tmp_path)
    assert [path.stem for path in written[::2]] == ["a-error-vs-d", "a-error-vs-d-2"]
    assert set(tmp_path.iterdir()) == {*written, tmp_path / "mine.pdf"}
    assert [path.read_bytes()[1:4] for path in written[:2]] == [b"PDF", b"PNG"]
