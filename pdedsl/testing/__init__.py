"""Hypothesis strategies and checks that hold a model's generated code against an independent evaluation."""

from pdedsl.testing.checks import (
    Counterexample,
    check_exact,
    check_fields,
    check_jacobian,
    check_network,
    check_perturbed,
)
from pdedsl.testing.fields import SmoothField, smooth_fields
from pdedsl.testing.models import model_texts
from pdedsl.testing.networks import networks, random_network
from pdedsl.testing.subjects import Subject, points_on, subjects_of
from pdedsl.testing.verification import Outcome, assert_verified, verify

__all__ = [
    "Counterexample",
    "Outcome",
    "SmoothField",
    "Subject",
    "assert_verified",
    "check_exact",
    "check_fields",
    "check_jacobian",
    "check_network",
    "check_perturbed",
    "model_texts",
    "networks",
    "points_on",
    "random_network",
    "smooth_fields",
    "subjects_of",
    "verify",
]
