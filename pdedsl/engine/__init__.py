"""Solves a `System` of residual terms. These are the only names that the rest of the package may import."""

from pdedsl.engine.ansatz.initialisation import Anchors, empty_network, glorot_network, widened
from pdedsl.engine.ansatz.kinds import restored_ansatz
from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.ansatz.patches import Patches
from pdedsl.engine.ansatz.protocol import Ansatz
from pdedsl.engine.ansatz.windows import Windows
from pdedsl.engine.estimate.records import Miss, Outcome, Snapshot, Stage
from pdedsl.engine.loop import Loop
from pdedsl.engine.loss.residuals import Batch, Points, evaluate, weighted_rows
from pdedsl.engine.marching.evolution import Evolution
from pdedsl.engine.marching.loop import MarchLoop
from pdedsl.engine.marching.state import March, MarchCheckpoint
from pdedsl.engine.patches.cells.structure import Interface, Structure
from pdedsl.engine.patches.loop import PatchCheckpoint, PatchLoop
from pdedsl.engine.runtime.budget import INTERRUPTED, OUT_OF_TIME, Budget, allowance_for
from pdedsl.engine.runtime.devices import computing_on, description, device_named
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.runtime.ranks import ALONE, Ranks, launched_ranks
from pdedsl.engine.runtime.serialisation import Stored, restored, stored
from pdedsl.engine.sampling.annealing import annealed, log_square
from pdedsl.engine.sampling.extrema import highest
from pdedsl.engine.sampling.middle import middle_of
from pdedsl.engine.sampling.narrow.bisection import locate
from pdedsl.engine.sampling.proposal import Draw, Proposal, sobol_points
from pdedsl.engine.sampling.validation import points_at, points_of
from pdedsl.engine.strategy.presets import PRESETS
from pdedsl.engine.strategy.state import Checkpoint
from pdedsl.engine.taylor.jets import Axes, Channel, Channels, partial_channel
from pdedsl.engine.terms import (
    Bounding,
    Centre,
    Expression,
    Jump,
    Mean,
    Pointwise,
    Reduction,
    Role,
    Rule,
    Subformula,
    System,
    Term,
    nodes_for,
)

__all__ = [
    "ALONE",
    "INTERRUPTED",
    "OUT_OF_TIME",
    "PRESETS",
    "Anchors",
    "Ansatz",
    "Axes",
    "Batch",
    "Bounding",
    "Budget",
    "Centre",
    "Channel",
    "Channels",
    "Checkpoint",
    "Draw",
    "Evolution",
    "Expression",
    "Interface",
    "Jump",
    "Loop",
    "March",
    "MarchCheckpoint",
    "MarchLoop",
    "Mean",
    "Miss",
    "Network",
    "Outcome",
    "PatchCheckpoint",
    "PatchLoop",
    "Patches",
    "Points",
    "Pointwise",
    "Proposal",
    "Random",
    "Ranks",
    "Reduction",
    "Role",
    "Rule",
    "Snapshot",
    "Stage",
    "Stored",
    "Structure",
    "Subformula",
    "System",
    "Term",
    "Windows",
    "allowance_for",
    "annealed",
    "computing_on",
    "description",
    "device_named",
    "empty_network",
    "evaluate",
    "glorot_network",
    "highest",
    "launched_ranks",
    "locate",
    "log_square",
    "middle_of",
    "nodes_for",
    "partial_channel",
    "points_at",
    "points_of",
    "restored",
    "restored_ansatz",
    "sobol_points",
    "stored",
    "weighted_rows",
    "widened",
]
