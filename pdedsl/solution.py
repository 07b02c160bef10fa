"""The solution that users hold: a result that can be saved, opened again and shown in a notebook."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from pdedsl.report.notebook import solution_html
from pdedsl.result import Result
from pdedsl.storage import runs
from pdedsl.storage.folders import claimed


class Solution(Result):
    def save(self, folder: str | PathLike[str]) -> Path:
        """Writes a run folder, which must be new or empty."""
        with claimed(Path(folder)):
            runs.write_run(self, Path(folder))
        return Path(folder)

    def _repr_html_(self) -> str:
        return str(solution_html(self))


def open_run(folder: str | PathLike[str], *, allow_failed: bool = False) -> Solution:
    """The stored solution, on the CPU. One that failed gives values only with `allow_failed`."""
    return replace(Solution(**vars(runs.read_run(Path(folder)))), allow_failed=allow_failed)
