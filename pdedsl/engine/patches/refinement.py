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
    most_levels: int = 10  # towards a place where planes of the problem meet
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


def refined(mesh: Mesh, found: Indicators, excess: np.ndarray, axes: Sequence[int]) -> Tree:
    """`excess` is the factor by which each cell's error should fall, or zero. New nodes come after the old ones."""
    tails, centres, is_sharp = (each.cpu().numpy() for each in (found.tails, found.centres, found.is_concentrated))
    wanted, tree, space = wanted_axes(mesh, tails, axes), mesh.tree, mesh.rays.system.space
    cells = np.flatnonzero((excess > 0) & wanted.any(1))
    cells = cells[np.unique(mesh.cells.boxes[cells], return_index=True)[1]]
    nodes, wanted, bounds, widths = mesh.cells.boxes[cells], wanted[cells], mesh.cells.bounds[cells], mesh.widths[cells]
    foci, is_sharp = (
        bounds.mean(1) + centres[cells] * widths / 2,
        is_sharp[cells] & np.isin(range(tails.shape[1]), axes),
    )
    # About a point or an edge the tails mislead, and boxes are best kept square.
    is_pointed = (is_sharp[:, :space].sum(1, keepdims=True) > 1) & (np.arange(tails.shape[1]) < space)
    is_sharp &= wanted | is_pointed
    planes = [np.concatenate([[-np.inf], each, [np.inf]]) for each in mesh.rays.planes]
    snapped = np.stack([_snapped(foci[:, axis], widths[:, axis], each) for axis, each in enumerate(planes)], 1)
    is_known = ((snapped != foci) | ~is_sharp).all(1)
    foci = snapped.clip(bounds[:, 0], bounds[:, 1])
    depths = np.log2((mesh.rays.high - mesh.rays.low) / widths).max(1)
    levels = np.minimum(_TUNING.levels + is_known * depths, np.log2(1 + excess[cells])).clip(max=_TUNING.most_levels)
    wanted |= is_sharp
    while len(nodes):
        widths = np.ptp(bounds, axis=1)
        longest = (widths * is_pointed * is_sharp).max(1, keepdims=True)
        wanted &= (widths > FINEST * mesh.rays.gap) & ~(
            is_pointed & is_sharp & (widths * _TUNING.most_aspect < longest)
        )
        is_followed = np.ones(len(nodes), bool)
        for axis in range(tails.shape[1]):
            rows, first = np.flatnonzero(wanted[:, axis]), len(tree)
            cuts = _snapped(bounds[rows, :, axis].mean(1), np.ptp(bounds[rows, :, axis], axis=1), planes[axis])
            tree = tree.split(nodes[rows], np.full(len(rows), axis), cuts)
            # The lower half takes its parent's row, and the upper half gets a new one.
            upper, order = np.arange(len(nodes), len(nodes) + len(rows)), np.concatenate([np.arange(len(nodes)), rows])
            nodes, wanted, bounds, foci, levels, is_sharp, is_pointed, is_followed = (
                each[order] for each in (nodes, wanted, bounds, foci, levels, is_sharp, is_pointed, is_followed)
            )
            nodes[rows], nodes[upper] = first + 2 * np.arange(len(rows)), first + 1 + 2 * np.arange(len(rows))
            bounds[rows, 1, axis] = bounds[upper, 0, axis] = cuts
            is_followed[rows] &= (foci[rows, axis] <= cuts) | ~is_sharp[rows, axis]
            is_followed[upper] &= (foci[upper, axis] >= cuts) | ~is_sharp[upper, axis]
        goes_on = is_followed & is_sharp.any(1) & (levels > 1)
        nodes, bounds, foci, levels, is_sharp, is_pointed = (
            each[goes_on] for each in (nodes, bounds, foci, levels - 1, is_sharp, is_pointed)
        )
        wanted = is_sharp.copy()
    return tree


def _snapped(places: np.ndarray, widths: np.ndarray, planes: np.ndarray) -> np.ndarray:
    """Singularities sit on those planes, and are cheapest to resolve at the corner of a box."""
    above = np.searchsorted(planes, places)
    nearest = np.where(planes[above] - places < places - planes[above - 1], planes[above], planes[above - 1])
    return np.where(abs(nearest - places) < _TUNING.snap * widths, nearest, places)
