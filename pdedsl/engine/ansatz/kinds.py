"""From a stored description back to the trial function."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.ansatz.patches import KIND, Patches
from pdedsl.engine.ansatz.protocol import Ansatz


def restored_ansatz(architecture: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> Ansatz:
    return (Patches if architecture.get("kind") == KIND else Network).restored(architecture, tensors)
