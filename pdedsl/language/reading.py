"""The entry points: a model from text or from a file, and an expression in a model's scope."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import MappingProxyType

from pdedsl.errors import InputError
from pdedsl.language.model import build_formula, build_problem
from pdedsl.language.semantics.measurements import TableFiles, files_in
from pdedsl.language.symbolic.switches import start_levels, switch_levels
from pdedsl.language.syntax import limits
from pdedsl.language.syntax.diagnostics import ModelError, Refusal, nearest
from pdedsl.problem import Formula, Problem
from pdedsl.support.decoding import decoded
from pdedsl.support.escaping import html_table
from pdedsl.support.resources import bundled_models

_NO_OVERRIDES: Mapping[str, object] = MappingProxyType({})


def parse(
    text: str,
    name: str = "model",
    overrides: Mapping[str, object] = _NO_OVERRIDES,
    filename: str | None = None,
    files: Mapping[str, bytes] | None = None,
    solved: bool = False,
) -> Problem:
    """Raises `ModelError` with every independent error. An override is a number, or text such as `0.01/pi`.

    Tables are read from beside `filename`, unless `files` is given: then they come from it alone, by name.
    A model that is `solved` can do without its tables, so one that is refused is left out, with a warning, and
    so is a setting of another release.
    """
    read_file = files_in(Path(filename or "").parent) if files is None else partial(_among, files)
    filename = filename or f"{name}.pde"
    _check_size(len(text), filename)
    blank = Problem(name, text, _as_text(overrides), {}, (), None, None, None, (), (), (), as_html=_as_html)
    with limits.room_to_recurse():
        problem = build_problem(blank, filename, TableFiles(read_file, solved))
        return replace(problem, switches=switch_levels(problem), start_switches=start_levels(problem))


def load(model: str | os.PathLike[str], overrides: Mapping[str, object] = _NO_OVERRIDES) -> Problem:
    """Reads a file or, if there is none by that name, a bundled model."""
    given, bundled = os.fspath(model), bundled_models()
    path = Path(given) if os.path.isfile(given) else bundled.get(given.removesuffix(".pde"), Path(given))
    if os.path.isdir(path):
        raise InputError(f"{given} is a folder, not a model file")
    try:
        with path.open("rb") as file:
            content = file.read(limits.FILE_BYTES + 1)
    except FileNotFoundError:
        close = nearest(path.stem, bundled)
        hint = f"did you mean the bundled model `{close}`?" if close else "`pdedsl models` lists the bundled models"
        raise InputError(f"there is no file or bundled model {given}; {hint}") from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {given}: {getattr(error, 'strerror', None) or error}") from None
    _check_size(len(content), given)
    if "\0" in (text := decoded(content)):
        raise InputError(f"{given} is a binary file; save the model as UTF-8 text")
    return parse(text, path.stem, overrides, str(path))


def read_expression(problem: Problem, text: str) -> Formula:
    """Any expression in the model's scope. A vector or matrix gives several components, row by row."""
    _check_size(len(text), "the expression")
    with limits.room_to_recurse():
        return build_formula(problem, text)


def _among(files: Mapping[str, bytes], name: str) -> bytes:
    if name not in files:
        raise Refusal(f"no copy of {name} is stored with this model")
    return files[name]


def _check_size(size: int, subject: str) -> None:
    if size > limits.FILE_BYTES:
        raise ModelError(f"{subject}:1:1: error: this is larger than 1 MB, which is the limit")


def _as_text(overrides: Mapping[str, object]) -> dict[str, str]:
    try:
        return {name: str(value) for name, value in overrides.items()}
    except ValueError:  # Python refuses to write out a huge integer
        raise InputError("an override is past the limit of floating point, 1e308") from None


def _as_html(problem: Problem) -> str:
    """In MathML, which needs no script, so it shows in every front end and in an exported page."""
    from pdedsl.language.printing.mathematics import typeset  # slow to import

    return str(html_table([(row.kind, row.formula, row.place, row.note) for row in typeset(problem)]))
