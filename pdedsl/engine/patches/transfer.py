"""Carries fields from one set of patches to another, as a first guess."""

import torch
from torch import Tensor

from pdedsl.engine.ansatz.patches import Patches
from pdedsl.engine.loss.residuals import evaluate
from pdedsl.engine.patches.collocation import Collocation


def projected(source: Patches, onto: Collocation, time: float | None = None) -> Tensor:
    """The least-squares fit in each cell; at one time for all times, if that is given."""
    coefficients = torch.zeros_like(onto.blank.coefficients)
    for group in onto.inside:
        points, (side,) = group.points.flatten(0, 1).clone(), group.sides
        if time is not None:
            points[:, onto.system.space] = time
        values = evaluate(onto.system.values, source, points).unflatten(0, group.shares.shape)
        basis = side.tables[:, :, 0]
        fit = basis.mT @ (values * group.shares[..., None])
        if onto.mesh.cells.is_cut[int(side.cells[0])]:
            gram = basis.mT @ (basis * group.shares[..., None])
            gram.diagonal(dim1=1, dim2=2).add_(1e-12)
            fit = torch.linalg.solve_ex(gram, fit).result
        coefficients[side.cells] = fit.mT
    return coefficients
