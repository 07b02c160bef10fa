"""Carries fields from one set of patches to another."""

from collections.abc import Callable

import torch
from torch import Tensor

from pdedsl.engine.ansatz.patches import Patches
from pdedsl.engine.patches.rows.collocation import Collocation

_LEAST_RIDGE, _MOST_RIDGE = 1e-12, 1e-3  # on polynomials that a cut cell all but leaves out


def projected(source: Patches, onto: Collocation, time: float | None = None) -> Tensor:
    """At one time for all times, if that is given."""
    values = onto.system.values

    def sampled(points: Tensor) -> Tensor:
        return torch.cat([source.jet(values, part)[0] for part in points.split(source.chunk_length(values))])

    return fitted(sampled, onto, time)


def fitted(function: Callable[[Tensor], Tensor], onto: Collocation, time: float | None = None) -> Tensor:
    """The least-squares fit in each cell to any number of columns: (cell, column, polynomial)."""
    cells, fits = [], []
    for group in onto.inside:
        points, (side,) = group.points.flatten(0, 1).clone(), group.sides
        if time is not None:
            points[:, onto.system.space] = time
        values, basis = function(points).unflatten(0, group.shares.shape), side.tables[:, :, 0]
        if onto.mesh.cells.is_cut[int(side.cells[0])]:
            fits.append(torch.cat([_fit(basis, column, group.shares) for column in values.split(1, 2)], 1))
        else:
            fits.append((values * group.shares[..., None]).mT @ basis)
        cells.append(side.cells)
    return fits[0].new_zeros(len(onto.mesh), *fits[0].shape[1:]).index_copy_(0, torch.cat(cells), torch.cat(fits))


def tail_of(coefficients: Tensor, on: Collocation) -> Tensor:
    """What the lower degrees cannot hold, for (cell, ..., polynomial). In a cut cell they can hold much of the tail."""
    tail, head = coefficients.reshape(len(coefficients), -1, len(on.basis)).clone(), on.basis.head
    tail[..., :head] = 0
    for group, side in on.cut:
        basis = side.tables[:, :, 0]
        tail[side.cells, :, :head] = -_fit(basis[..., :head], basis @ tail[side.cells].mT, group.shares)
    return tail.view(coefficients.shape)


def tamed(coefficients: Tensor, on: Collocation, error: float) -> Tensor:
    """The same to within that relative error at the nodes, but without wild values in the corners between them."""
    columns = coefficients.reshape(len(coefficients), -1, len(on.basis)).clone()
    for group, side in on.cut:
        basis, own = side.tables[:, :, 0], columns[side.cells]
        means = (group.shares[:, None] @ (values := basis @ own.mT)).mT
        own = _fit(basis, values - means.mT, group.shares, min(error, _MOST_RIDGE))
        own[..., :1] += means
        columns[side.cells] = own
    return columns.view(coefficients.shape)


def _fit(basis: Tensor, values: Tensor, shares: Tensor, least: float = _LEAST_RIDGE) -> Tensor:
    """With a ridge as large as the misfit, which would otherwise be chased with huge coefficients (Morozov, 1966)."""
    width, rows = basis.shape[2], torch.cat([basis, values], 2) * shares.sqrt()[..., None]
    root = torch.linalg.qr(rows, mode="r").R
    misfits = (root[:, width:, width:].norm(dim=1) / root[..., width:].norm(dim=1)).nan_to_num(0)
    ridges = misfits.amax(1).clamp(least, _MOST_RIDGE)[:, None, None]
    identity = torch.eye(width, rows.shape[2], dtype=rows.dtype, device=rows.device)
    root = torch.linalg.qr(torch.cat([root[:, :width], ridges * identity], 1), mode="r").R[:, :width]
    return torch.linalg.solve_triangular(root[..., :width], root[..., width:], upper=True).mT
