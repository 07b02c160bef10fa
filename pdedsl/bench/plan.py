"""Which solves a comparison is made of, and the name by which each is found again."""

import hashlib
import json
import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import product
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from pdedsl.errors import InputError
from pdedsl.settings import Settings
from pdedsl.support.escaping import for_file_name, printable
from pdedsl.support.resources import code_digest

if TYPE_CHECKING:
    from pdedsl.problem import Problem

Model: TypeAlias = "str | PathLike[str] | Problem"

SAMPLERS = ("uniform", "rar", "rad", "das-g", "das-r")
SEEDS = range(3)
MOST_RUNS = 10_000
SWEPT = {"sampler": "samplers", "seed": "seeds", "points": "points"}  # a setting, and the argument that lists it


class Constant(NamedTuple):
    name: str
    text: str
    value: float


class Case(NamedTuple):
    """What the samplers are compared on."""

    model: str
    constants: tuple[Constant, ...]
    points: int | None  # None leaves the choice to the model or the solver

    def __str__(self) -> str:
        constants = [f"{constant.name}={constant.text}" for constant in self.constants]
        return printable(", ".join([self.model, *constants, *[f"{self.points} points"] * bool(self.points)]))


@dataclass(frozen=True)
class Run:
    problem: "Problem"
    case: Case
    sampler: str
    seed: int
    shared_settings: Mapping[str, object]

    def __str__(self) -> str:
        return f"{self.case}, {self.sampler}, seed {self.seed}"

    @property
    def settings(self) -> dict[str, Any]:
        given = {**self.shared_settings, "sampler": self.sampler, "seed": self.seed, "points": self.case.points}
        return {name: value for name, value in given.items() if value is not None}

    @property
    def settings_in_force(self) -> Settings:
        return Settings.layered(self.problem.solver, self.settings)

    @property
    def folder_name(self) -> str:
        """It ends in digests of all that decides the result, so no other run can be taken for this one."""
        return f"{self.stem}-{code_digest()[:8]}"

    @cached_property
    def stem(self) -> str:
        """The part of the folder's name that is the same in every version of the code."""
        problem = self.problem
        identity = [problem.name, problem.text.splitlines(), dict(problem.overrides), asdict(self.settings_in_force)]
        identity += [hashlib.sha256(content).hexdigest() for content in problem.files.values()]
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:12]
        return f"{for_file_name(str(self.case))}-{self.sampler}-seed{self.seed}-{digest}"


def plan_runs(
    models: Sequence[Model],
    samplers: Sequence[str],
    seeds: Sequence[int],
    points: Sequence[int | None],
    constants: Mapping[str, Sequence[object]],
    settings: Mapping[str, object],
) -> list[Run]:
    """Seed by seed, so that a comparison that is cut short has something for every sampler."""
    for name in SWEPT.keys() & settings.keys():
        raise InputError(f"a comparison takes a list, `{SWEPT[name]}`, in place of `{name}`")
    Settings().updated(settings)
    _check_lengths([("models", models), ("samplers", samplers), ("seeds", seeds), ("points", points)], constants)
    samplers, seeds, points = _checked("sampler", samplers), _checked("seed", seeds), _checked("points", points)
    values = [dict.fromkeys(map(str, each)) for each in constants.values()]
    choices = [dict(zip(constants, choice, strict=True)) for choice in product(*values)]
    problems = _distinct(_read(model, choice) for model in models for choice in choices)
    return [
        Run(problem, Case(problem.name, _constants(problem), count), sampler, seed, settings)
        for seed, problem, count, sampler in product(seeds, problems, points, samplers)
    ]


def _check_lengths(lists: list[tuple[str, Sequence[object]]], constants: Mapping[str, Sequence[object]]) -> None:
    lists = [*lists, *constants.items()]
    for name, values in lists:
        if isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
            raise InputError(f"`{name}` needs a list of one or more values, not {values!r}")
    if (count := math.prod(len(values) for _, values in lists)) > MOST_RUNS:
        raise InputError(f"this comparison has {count:,} runs, and the limit is {MOST_RUNS:,}")


def _checked(name: str, values: Iterable[object]) -> list[Any]:
    """Without repeats."""
    checked = [getattr(Settings().updated({name: value}), name) for value in values]
    return list(dict.fromkeys(checked))


def _read(model: Model, constants: Mapping[str, str]) -> "Problem":
    from pdedsl import language

    if isinstance(model, str | PathLike):
        return language.load(model, constants)
    return language.parse(model.text, model.name, {**model.overrides, **constants}, files=model.files)


def _distinct(problems: Iterable["Problem"]) -> list["Problem"]:
    """Results are told apart by the model's name, so one name must mean one model."""
    by_name: dict[str, Problem] = {}
    distinct = {}
    for problem in problems:
        first = by_name.setdefault(problem.name, problem)
        if (first.text, first.files) != (problem.text, problem.files):
            raise InputError(f"two different models are both named {printable(problem.name)}; rename one")
        distinct[problem.name, *sorted(problem.overrides.items())] = problem
    return list(distinct.values())


def _constants(problem: "Problem") -> tuple[Constant, ...]:
    return tuple(
        Constant(name, text, float(problem.constants.get(unicodedata.normalize("NFKC", name), math.nan)))
        for name, text in problem.overrides.items()
    )
