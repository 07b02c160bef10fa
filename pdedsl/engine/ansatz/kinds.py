"""From a stored description back to the trial function."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from pdedsl.engine.ansatz import patches, windows
from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.ansatz.patches import Patches
from pdedsl.engine.ansatz.protocol import Ansatz
from pdedsl.engine.ansatz.windows import Windows


def restored_ansatz(architecture: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> Ansatz:
    kinds: dict[object, type[Patches | Windows | Network]] = {patches.KIND: Patches, windows.KIND: Windows}
    return kinds.get(architecture.get("kind"), Network).restored(architecture, tensors)
