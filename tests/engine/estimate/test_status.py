"""Each branch of the status, from made-up evidence."""

import math
from dataclasses import replace
from functools import cache

import pytest

import pdedsl
from pdedsl.engine.estimate.records import Amplification, Estimate
from pdedsl.engine.estimate.residual_norms import ResidualNorms
from pdedsl.engine.estimate.status import Evidence
from pdedsl.engine.runtime.budget import OUT_OF_TIME
from pdedsl.lowering import lower
from pdedsl.settings import Settings

STABLE = Amplification(1.0, 0.0, is_settled=True, is_singular=False, is_growth=False, shares=[1.0], removable=0.1)
SINGULAR = replace(STABLE, constant=1e13, is_singular=True)
GROWING = replace(STABLE, constant=1e9, error=1.0, is_growth=True)
ILL_CONDITIONED = replace(STABLE, constant=1e6)


@cache
def system(power):
    return lower(pdedsl.parse(f"domain x in [0, 1]\nunknown u\nequation u_xx = u^{power}\nboundary u = 1")).system


def evidence(error=1e-9, residual=1e-9, *, power=1, rate=1.0, undefined=None, unresolved=0.0, **estimate):
    norms = ResidualNorms(residual, residual, residual, residual**2, "the worst term", undefined)
    return Evidence(system(power), {"the source": unresolved}, [rate], False, norms, Estimate(error, **estimate))


@pytest.mark.parametrize(
    ("given", "status", "words"),
    [
        ({}, "converged", "under the tolerance"),
        ({"error": 1e-3}, "budget", "stopped because it stalled"),
        ({"unresolved": 1e-3}, "budget", "stopped because it stalled"),
        ({"residual": 5e-3, "is_stuck": True}, "budget", "seem to conflict"),
        ({"is_noise_known": False}, "budget", "too few rows"),
        ({"undefined": "no number at x = 0"}, "failed", "no number at x = 0"),
        ({"unresolved": 0.5}, "failed", "the source has a feature that is too narrow"),
        ({"error": math.inf, "is_ill_posed": True}, "failed", "ill-posed"),
        ({"residual": 0.3, "is_stuck": True}, "failed", "probably has no solution"),
        ({"residual": 0.3, "amplification": SINGULAR}, "failed", "probably has no solution"),
        ({"amplification": SINGULAR}, "failed", "not unique: `u`"),
        ({"unseen": [0.5]}, "failed", "not unique: `u`"),
        ({"unseen": [0.5], "amplification": ILL_CONDITIONED}, "converged", "under the tolerance"),
        ({"error": 0.3, "kink": "x = 0.5"}, "failed", "kink near x = 0.5"),
        ({"error": 0.3, "is_mostly_noise": True}, "failed", "`u` uncertain by 30%"),
        ({"error": 1.0, "amplification": GROWING}, "failed", "grow at least 1e+09 times"),
        ({"error": 0.3, "amplification": ILL_CONDITIONED}, "failed", "The residual says little"),
    ],
)
def test_the_status_follows_the_evidence(given, status, words):
    verdict = evidence(**given).verdict(Settings(), "it stalled")
    assert verdict.status == status
    assert words in verdict.message


@pytest.mark.parametrize(
    "given",
    [
        {"residual": 0.3},
        {"residual": 0.3, "is_stuck": True, "power": 3},
        {"residual": 0.3, "is_stuck": True, "rate": 1e3},
        {"residual": 0.3, "is_stuck": True, "amplification": replace(STABLE, removable=0.9)},
        {"residual": 0.3, "is_ill_posed": True, "power": 3},
        {"unseen": [0.5], "rate": 1e3},
    ],
    ids=str,
)
def test_the_problem_is_not_blamed_for_what_may_be_the_solvers_fault(given):
    assert evidence(**given).verdict(Settings(), "it stalled").message.startswith("not solved: when it stalled")


@pytest.mark.parametrize(
    ("settings", "reason", "advice"),
    [
        ({}, OUT_OF_TIME, "resume it"),
        ({"width": 3}, "it stalled", "default settings"),
        ({}, "it stalled", "another seed"),
    ],
)
def test_the_advice_follows_the_circumstances(settings, reason, advice):
    assert advice in evidence(0.3, 0.3).verdict(Settings(**settings), reason).message


def test_a_null_space_is_hopeless_only_once_the_linearisation_is_that_at_a_solution():
    cases = [(1e-3, 1), (0.1, 1), (1e-3, 3), (1e-7, 3)]
    found = [evidence(residual=residual, power=power, unseen=[0.5]).is_hopeless for residual, power in cases]
    assert found == [True, False, False, True]
