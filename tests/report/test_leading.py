import math
from dataclasses import replace

import pytest

from pdedsl.engine.estimate.records import Stage
from pdedsl.report.leading import leading_history

RESIDUALS = [1, 2, 1e-3, 0.5, math.nan, 1e-4]


@pytest.mark.parametrize(("preset", "leaders"), [("default", [0, 1, 2, 2, 2, 5]), ("paper", [0, 1, 2, 3, 4, 5])])
def test_a_rival_network_that_does_worse_leaves_no_mark(plate, preset, leaders):
    history = [Stage(index, 10 * index, index, residual, 1, 1, error=index) for index, residual in enumerate(RESIDUALS)]
    shown = leading_history(replace(plate, history=history, settings=replace(plate.settings, preset=preset)))
    assert [(stage.steps, stage.error) for stage in shown] == list(zip(range(0, 60, 10), leaders, strict=True))
