"""Runs every property on every term of a problem."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from textwrap import indent
from typing import Any, Literal

import hypothesis
from hypothesis import strategies as st

from pdedsl.problem import Problem
from pdedsl.testing import checks
from pdedsl.testing.fields import smooth_fields
from pdedsl.testing.networks import networks
from pdedsl.testing.subjects import Subject, points_on, subjects_of

EXAMPLES = 20


@dataclass(frozen=True)
class Outcome:
    term: str
    property: str
    status: Literal["ok", "failed", "skipped"]
    detail: str = ""  # the counterexample, or why the property was skipped

    def __str__(self) -> str:
        if self.status == "failed":
            return f"FAILED   {self.property}\n{indent(self.detail, ' ' * 11)}"
        return f"{self.status:8} {self.property}" + (f": {self.detail}" if self.detail else "")


def verify(problem: Problem, *, seed: int = 0, examples: int = EXAMPLES) -> Iterator[Outcome]:
    """The outcomes, term by term. The same seed gives the same examples."""
    for subject in subjects_of(problem):
        if subject.is_nowhere:
            yield Outcome(subject.label, "every property", "skipped", "the term holds at no point")
            continue
        for name, check, arguments, count in _properties(subject, seed, examples):
            yield _outcome(subject, name, check, arguments, seed, count)


def assert_verified(problem: Problem, *, seed: int = 0, examples: int = EXAMPLES) -> None:
    """For a test suite: raises a `Counterexample` at the first property that fails."""
    for outcome in verify(problem, seed=seed, examples=examples):
        if outcome.status == "failed":
            raise checks.Counterexample(f"{outcome.term}\n{outcome}")


_Check = Callable[..., int]
_Arguments = st.SearchStrategy[tuple[Any, ...]]


def _properties(subject: Subject, seed: int, examples: int) -> Iterator[tuple[str, _Check, _Arguments, int]]:
    points, fields = points_on(subject), smooth_fields(subject.problem)
    # Nested autograd costs about three times as much for each further order.
    order = max(len(axes) for _, axes in subject.partials)
    few = -(-examples // (4 * 3 ** max(order - 4, 0)))
    yield "equals the reference on smooth fields", checks.check_fields, st.tuples(points, fields), examples
    yield "equals nested autograd on a network", checks.check_network, st.tuples(points, networks()), few
    yield "has autograd's Jacobian", checks.check_jacobian, st.tuples(points, networks()), few
    if checks.has_exact(subject):
        shared = st.deferred(lambda: st.just(subject.sample(seed)))
        yield "vanishes on the exact solution", checks.check_exact, st.tuples(shared), 1
        yield "does not vanish on a perturbed one", checks.check_perturbed, st.tuples(shared, fields), -(-examples // 4)


def _outcome(subject: Subject, name: str, check: _Check, arguments: _Arguments, seed: int, examples: int) -> Outcome:
    judged = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=examples,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(arguments)
    def holds(drawn: tuple[Any, ...]) -> None:
        judged.append(check(subject, *drawn))

    try:
        holds()
    except checks.Counterexample as counterexample:
        return Outcome(subject.label, name, "failed", str(counterexample))
    except Exception as error:  # faulty generated code can raise anything
        return Outcome(subject.label, name, "failed", f"{type(error).__name__}: {error}")
    if not any(judged):
        return Outcome(subject.label, name, "skipped", "no example gave a value that could be judged")
    return Outcome(subject.label, name, "ok")
