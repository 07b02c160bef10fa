"""Before any training: find where the data is, and measure the scales."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import torch
from torch import Tensor

from pdedsl.engine.ansatz.initialisation import empty_network, glorot_network, widened
from pdedsl.engine.ansatz.network import OUTPUT, PRODUCTS, Network
from pdedsl.engine.balancing.constants import with_felt_constants
from pdedsl.engine.balancing.stiffness import Stiffness, stiffness_of
from pdedsl.engine.loss.scales import Scales, field_offsets, field_sizes
from pdedsl.engine.loss.sizes import Sizes
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.sampling.annealing import SEARCH_POINTS, annealed
from pdedsl.engine.sampling.krnet import Flow
from pdedsl.engine.sampling.middle import middle_of
from pdedsl.engine.sampling.narrow.features import NarrowFeatures
from pdedsl.engine.sampling.narrow.subdivision import Subdivision
from pdedsl.engine.sampling.proposal import Draw, Proposal
from pdedsl.engine.sampling.validation import Validation, points_of
from pdedsl.engine.strategy.placement import anchors_of, clusters, residual_samples
from pdedsl.engine.terms import System, Term
from pdedsl.errors import InputError


@dataclass(frozen=True)
class _Tuning:
    points: int = 4000  # for the first measurements of each term, and of the features' ranges
    # The output layer of a network that cannot be trained from constant fields.
    output_spread: float = 0.03
    output_bias: float = 0.5


_TUNING = _Tuning()


@dataclass(frozen=True)
class Findings:
    flows: list[tuple[Flow, ...]]  # for each term, those that follow its data
    scales: Scales


@dataclass(frozen=True)
class Start:
    system: System
    proposals: Sequence[Proposal]
    validations: Sequence[Validation]  # of constant fields
    findings: Findings
    features: Tensor  # all over the domain
    unresolved: Mapping[str, float]

    @property
    def scales(self) -> Scales:
        return self.findings.scales

    @property
    def peaked(self) -> bool:
        """Whether some of the data is so concentrated that it took a flow to find it."""
        return any(proposal.flows for proposal in self.proposals)

    @cached_property
    def stiffness(self) -> Stiffness:
        return stiffness_of(self.validations, self.scales)

    def shrunk_for(self, kind: str, sizes: Sizes) -> Sizes:
        return sizes.shrunk_for(kind, self._empty(kind, sizes))

    def has_room_for(self, kind: str, sizes: Sizes) -> bool:
        return sizes.fits(self._empty(kind, sizes).outline(sizes.first_width(kind)))

    def in_units(self, network: Network, scales_unknowns: bool) -> Network:
        """Inferred constants are always scaled, since they must start from their guesses."""
        scaled = torch.ones_like(network.scale, dtype=torch.bool)
        scaled[: self.system.unknowns] = scales_unknowns
        return replace(network, offset=self.scales.offset * scaled, scale=self.scales.size.where(scaled, 1))

    def moved(self, network: Network, random: Random) -> Network:
        """From another window of time to this one, where its hidden units keep their places.

        The fields start constant again. Output weights that were kept would grow from window to window, and cancel.
        """
        frame = empty_network(self.features, self.system.unknowns, 1, "plain")
        outputs = {name: torch.zeros_like(network.layers[name]) for name in network.layers.keys() & {OUTPUT, PRODUCTS}}
        network = self._startable(network.with_layers(outputs), self.validations, random)
        return self.in_units(replace(network, centre=frame.centre, radius=frame.radius), scales_unknowns=True)

    def _empty(self, kind: str, sizes: Sizes) -> Network:
        return empty_network(self.features, self.system.unknowns, sizes.depth(kind), kind, len(self.system.guesses))

    def network(
        self, kind: str, rates: Sequence[float], own: Sequence[Proposal | None], sizes: Sizes, random: Random
    ) -> Network:
        """A sampler with proposals of its own gets no help from the flows that found the data.

        The fields start constant, so that the first residual is the data, unless training could not start there.
        """
        network = self._empty(kind, sizes)
        sizes.refuse_if_too_large(network.outline(sizes.first_width(kind)))
        if kind == "mlp":
            return glorot_network(network, sizes.first_width(kind), random)
        validations = [
            _validation(self.system, validation.term, proposal, self.scales, random) if proposal else validation
            for validation, proposal in zip(self.validations, own, strict=True)
        ]
        anchors = anchors_of(self.system, validations, rates, network, random)
        return self._startable(widened(network, sizes.first_width(kind), anchors, random), validations, random)

    def _startable(self, network: Network, validations: Sequence[Validation], random: Random) -> Network:
        if any(
            self.scales.is_stuck_at_guess(s.term, s.points[:1000]) for s in validations if s.term.interior and s.loss
        ):
            output = _TUNING.output_spread * random.normal(*network.layers[OUTPUT].shape)
            output[:, -1] = _TUNING.output_bias
            network = network.with_layers({OUTPUT: output})
        return network


def findings_of(system: System, narrow: NarrowFeatures, random: Random) -> Findings:
    terms = system.terms
    points = [points_of(system, term, _first_draw(term, random)) for term in terms]
    offset = field_offsets(system, points)
    lengths = [(high - low) / 2 for low, high in zip(system.low, system.high, strict=True)]
    scales = Scales(offset, field_sizes(system, points, offset, [lengths] * len(terms), random), lengths)

    flows = [_flows_on_data(system, *given, scales, random) for given in zip(terms, narrow.subdivisions, strict=True)]
    # Without the subdivisions, whose points close in on poles.
    validations = [
        _validation(system, term, Proposal(term.region, own), scales, random)
        for term, own in zip(terms, flows, strict=True)
    ]
    # A narrow source of a given height makes a smaller solution than a broad one.
    narrowing = [_narrowing(system, validation, random) for validation in validations]
    local = [[length * factor for length in lengths] for factor in narrowing]
    scales = replace(
        scales, size=field_sizes(system, [validation.points for validation in validations], offset, local, random)
    )
    return Findings(flows, with_felt_constants(validations, scales, system.unknowns))


def start_of(system: System, narrow: NarrowFeatures, findings: Findings, random: Random) -> Start:
    proposals = [
        Proposal(term.region, flows, _open_faces(system, term), subdivisions, middle)
        for term, flows, subdivisions in zip(system.terms, findings.flows, narrow.subdivisions, strict=True)
        for middle in [middle_of(system, term.region, random.zeros(0)) if term.fills_space else None]
    ]
    validations = [
        _validation(system, *given, findings.scales, random) for given in zip(system.terms, proposals, strict=True)
    ]
    everywhere = [Proposal(system.domain).draw(_TUNING.points, random)]
    everywhere += [validation.draw for validation in validations if validation.term.interior]
    features = system.values.features(torch.cat([draw.points for draw in everywhere]))[0]
    return Start(system, proposals, validations, findings, features, narrow.unresolved)


def _open_faces(system: System, term: Term) -> tuple[tuple[int, int], ...]:
    """The end of time that has no data, and both ends of each parameter's range. These are the cube's last axes."""
    axes = range(system.space - len(system.low), 0) if term.interior else ()
    closed = (system.space - len(system.low), int(system.arrow < 0)) if system.arrow else None
    return tuple(face for face in product(axes, (0, 1)) if face != closed)


def _validation(system: System, term: Term, proposal: Proposal, scales: Scales, random: Random) -> Validation:
    draw = proposal.draw(term.at_most(SEARCH_POINTS // math.ceil(term.expression.components / 5)), random)
    return Validation.at_guess(term, draw, points_of(system, term, draw), scales)


def refuse_unresolved(system: System, dtype: torch.dtype) -> None:
    for low, high in zip(system.low, system.high, strict=True):
        if high - low < 1e3 * torch.finfo(dtype).eps * max(abs(low), abs(high)):
            raise InputError(f"{dtype} is too coarse for the range from {low!r} to {high!r}; move its origin nearer")


def _first_draw(term: Term, random: Random) -> Draw:
    draw = Proposal(term.region).draw(term.at_most(_TUNING.points), random)
    if not len(draw.points):
        raise InputError(f"no point could be found for {term.label}; its set is empty or too thin to sample")
    return draw


def _flows_on_data(
    system: System, term: Term, subdivisions: tuple[Subdivision, ...], scales: Scales, random: Random
) -> tuple[Flow, ...]:
    def log_height(draw: Draw) -> Tensor:
        return Validation.at_guess(term, draw, points_of(system, term, draw), scales).log_height

    return () if term.rules else annealed(Proposal(term.region, subdivisions=subdivisions), log_height, random).flows


def _narrowing(system: System, validation: Validation, random: Random) -> float:
    if not validation.term.interior:
        return 1.0
    low, high = validation.weights.new_tensor([system.low, system.high])
    _, lengths = clusters(2 * (residual_samples(validation, random) - low) / (high - low), len(low))
    return min(1.0, float(lengths.median()) / math.sqrt(len(low)))
