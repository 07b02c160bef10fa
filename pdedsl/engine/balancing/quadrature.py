"""Adaptive quadrature: moves the nodes of an integral to its integrand, once a fixed rule is seen to miss a peak.

Half of the new nodes are uniform and half follow a flow's density p, and each has a share in proportion to 1/(1 + p).
That is multiple importance sampling with the balance heuristic: Veach and Guibas, 1995.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from pdedsl.engine.ansatz.protocol import Ansatz
from pdedsl.engine.loss.residuals import evaluate, residual_at
from pdedsl.engine.loss.scales import Scales
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.sampling.annealing import annealed, log_square
from pdedsl.engine.sampling.krnet import Flow, normal_log_density
from pdedsl.engine.sampling.proposal import Draw, Proposal, sobol_points
from pdedsl.engine.sampling.validation import Validation, points_of
from pdedsl.engine.terms import Mean, Rule, System, Term, nodes_for


@dataclass(frozen=True)
class _Adaptivity:
    """When a rule is taken to miss a peak, and how the next one follows it."""

    most_disagreement: float = 0.01  # between the two rules, against the integral of the integrand's size
    deviations: float = 5  # standard errors of a Monte Carlo mean, that are put down to chance
    widening: float = 1.5  # the flow follows the integrand's square, which is narrower


_ADAPTIVITY = _Adaptivity()


def with_following_rules(system: System, flows: Mapping[str, Flow]) -> System:
    """`flows` has one for the label of each term whose nodes have moved."""

    def following(term: Term) -> Term:
        rules = [_rule(term, flows[term.label], seed) for seed in range(len(term.rules))]
        return replace(term, reduction=Mean(rules))

    return replace(system, terms=[following(term) if term.label in flows else term for term in system.terms])


def flow_for_a_better_rule(system: System, validation: Validation, ansatz: Ansatz, random: Random) -> Flow | None:
    """None while the term's two quadrature rules agree at its validation points."""
    term, outer = validation.term, validation.draw.points[:, system.space :]
    checking = term.for_checking()
    checked = residual_at(checking, points_of(system, checking, validation.draw), validation.row_weights, ansatz)

    def integrand(space: Tensor, shares: Tensor) -> Tensor:
        beyond = outer[torch.arange(len(space), device=space.device) % len(outer)]
        return evaluate(term.expression, ansatz, torch.cat([space, beyond], 1), shares=shares)

    nodes, shares = outer.new_tensor(checking.rules[0].nodes), outer.new_tensor(checking.rules[0].shares)
    size = (integrand(nodes, shares).abs().sum(0) * validation.row_weights.mean(0)).norm()
    if not (checked - validation.residual).norm(dim=1).mean() > _ADAPTIVITY.most_disagreement * size:
        return None

    def log_height(draw: Draw) -> Tensor:
        return log_square(integrand(draw.points, torch.ones_like(draw.log_weights)))

    return next(iter(annealed(Proposal(term.rules[0].region), log_height, random).flows), None)


def missed_by_the_rules(validations: Sequence[Validation], ansatz: Ansatz, scales: Scales) -> dict[str, float]:
    """A narrow feature can slip through both rules of an integral. The equation's points, which are on it, then differ.

    They give a rough mean, so only what is beyond its noise counts. It is scaled like the fields' relative error.
    """
    inside = next(each for each in validations if each.term.interior).by_measure(0)
    missed = {}
    for validation in (each for each in validations if each.term.rules):
        weights = inside.weights[:, None]
        values = evaluate(
            validation.term.expression, ansatz, inside.draw.points, shares=torch.ones_like(inside.weights)
        )
        mean = (weights * values).sum(0)
        excess = mean.abs() - _ADAPTIVITY.deviations * (weights * (values - mean)).norm(dim=0)
        missed[validation.term.label] = float((excess * validation.row_weights.mean(0)).max()) / scales.condition_weight
    return missed


def _rule(term: Term, flow: Flow, seed: int) -> Rule:
    """Sobol points, half as they are and half through the flow, each weighted by the density of both."""
    region, like = term.rules[0].region, flow.blocks.vector
    count = nodes_for(term.region) * 2**seed
    even, spread = (sobol_points(count, flow.dimension, 2 * seed + half).to(like) for half in range(2))
    cube = torch.cat([even, flow.inverse(_ADAPTIVITY.widening * torch.special.ndtri(spread))])
    cube = cube[((cube > 0) & (cube < 1)).all(-1)]
    z, log_determinant = flow.forward(cube)
    density = (normal_log_density((z / _ADAPTIVITY.widening).square().sum(-1), flow.dimension) + log_determinant).exp()
    placed = region.place(cube)
    shares = 1 / (1 + density[placed.accepted].double() / _ADAPTIVITY.widening**flow.dimension)
    return Rule(region, placed.points[placed.accepted].cpu().numpy(), (shares / shares.sum()).cpu().numpy())
