"""Splits the cells that are marked: along the axes on which they are not resolved, and towards a singularity."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pdedsl.engine.patches.indicators import Indicators
from pdedsl.engine.patches.mesh import FINEST, Mesh
from pdedsl.engine.patches.rays import Rays
from pdedsl.engine.patches.tree import Tree


@dataclass(frozen=True)
class _Tuning:
    axis_share: float = 0.03  # of the largest tail, above which an axis is split too
    levels: int = 3  # of grading at once
    snap: float = 0.3  # of a box: how far from its middle a cut may move to meet a plane
    most_breaks: int = 16  # on an axis, that get faces before any solve
    most_aspect: float = 1.9  # of a cut cell, whose coefficients say little about its axes


_TUNING = _Tuning()


def first_tree(rays: Rays, axes: Sequence[int]) -> Tree:
    """With faces where formulas switch, and with the boxes round a hole no larger than a few times the hole."""
    tree = Tree.of_box(rays.low, rays.high)
    for axis in axes:
        breaks = np.array(rays.structure.breaks[axis])
        while len(breaks) <= _TUNING.most_breaks:
            first = np.searchsorted(breaks, tree.low[tree.leaves, axis], "right")
            last = np.searchsorted(breaks, tree.high[tree.leaves, axis])
            if not (has := first < last).any():
                break
            tree = tree.split(tree.leaves[has], np.full(has.sum(), axis), breaks[((first + last) // 2)[has]])
    for low, high in rays.curved_parts():
        while True:
            leaves, own = tree.leaves, slice(len(low))
            widths = (tree.high - tree.low)[leaves, own] / np.where(high > low, high - low, np.inf)
            is_near = ((tree.low[leaves, own] < high) & (tree.high[leaves, own] > low) | (high == low)).all(1)
            if not (coarse := is_near & (widths.max(1) > 0.99)).any():
                break
            along = widths[coarse].argmax(1)
            tree = tree.split(leaves[coarse], along, (tree.low + tree.high)[leaves[coarse], along] / 2)
    return tree


def wanted_axes(mesh: Mesh, tails: np.ndarray, axes: Sequence[int]) -> np.ndarray:
    """(cell, axis)"""
    tails = np.where(np.isin(np.arange(tails.shape[1]), axes), tails, 0)
    wanted, space = tails > _TUNING.axis_share * tails.max(1, keepdims=True), mesh.rays.system.space
    if space:
        widths = mesh.widths[:, :space]
        is_long = widths * _TUNING.most_aspect > widths.max(1, keepdims=True)
        is_blind = mesh.cells.is_cut[:, None] & wanted[:, :space].any(1, keepdims=True)
        wanted[:, :space] = np.where(is_blind, is_long, wanted[:, :space])
    return wanted & (mesh.widths > FINEST * mesh.rays.gap)


def refined(mesh: Mesh, found: Indicators, marked: np.ndarray, axes: Sequence[int]) -> Tree:
    """`marked` is by cell. Boxes keep their nodes, and new ones come after them."""
    tails, centres, is_sharp = (each.cpu().numpy() for each in (found.tails, found.centres, found.is_concentrated))
    wanted, tree = wanted_axes(mesh, tails, axes), mesh.tree
    cells = np.flatnonzero(marked & wanted.any(1))
    cells = cells[np.unique(mesh.cells.boxes[cells], return_index=True)[1]]
    nodes, wanted, bounds = mesh.cells.boxes[cells], wanted[cells], mesh.cells.bounds[cells]
    foci = bounds.mean(1) + centres[cells] * mesh.widths[cells] / 2
    is_sharp = wanted & is_sharp[cells]
    planes = [_planes(mesh, axis) for axis in range(tails.shape[1])]
    for _ in range(_TUNING.levels):
        is_followed = np.ones(len(nodes), bool)
        for axis in range(tails.shape[1]):
            rows = np.flatnonzero(wanted[:, axis] & (np.ptp(bounds[:, :, axis], axis=1) > FINEST * mesh.rays.gap[axis]))
            cuts, first = _snapped(bounds[rows, :, axis], planes[axis]), len(tree)
            tree = tree.split(nodes[rows], np.full(len(rows), axis), cuts)
            # The lower half takes its parent's row, and the upper half gets a new one.
            upper = np.arange(len(nodes), len(nodes) + len(rows))
            order = np.concatenate([np.arange(len(nodes)), rows])
            nodes, wanted, bounds, foci, is_sharp, is_followed = (
                each[order] for each in (nodes, wanted, bounds, foci, is_sharp, is_followed)
            )
            nodes[rows], nodes[upper] = first + 2 * np.arange(len(rows)), first + 1 + 2 * np.arange(len(rows))
            bounds[rows, 1, axis] = bounds[upper, 0, axis] = cuts
            is_followed[rows] &= (foci[rows, axis] < cuts) | ~is_sharp[rows, axis]
            is_followed[upper] &= (foci[upper, axis] >= cuts) | ~is_sharp[upper, axis]
        goes_on = is_followed & is_sharp.any(1)
        nodes, bounds, foci, is_sharp = (each[goes_on] for each in (nodes, bounds, foci, is_sharp))
        wanted = is_sharp
    return tree


def _planes(mesh: Mesh, axis: int) -> np.ndarray:
    return np.unique([*mesh.rays.structure.breaks[axis], *mesh.rays.face_planes(axis), -np.inf, np.inf])


def _snapped(ranges: np.ndarray, planes: np.ndarray) -> np.ndarray:
    """Singularities sit on those planes, and are cheapest to resolve at the corner of a box."""
    middles = ranges.mean(1)
    above = np.searchsorted(planes, middles)
    nearest = np.where(planes[above] - middles < middles - planes[above - 1], planes[above], planes[above - 1])
    return np.where(abs(nearest - middles) < _TUNING.snap * np.ptp(ranges, axis=1), nearest, middles)
