"""Splits the cells that are marked: along the axes on which they are not resolved, and towards a singularity."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from pdedsl.engine.patches.cells.mesh import FINEST, Mesh
from pdedsl.engine.patches.cells.rays import OUTSIDE, Rays
from pdedsl.engine.patches.cells.tree import Tree
from pdedsl.engine.patches.indicators import Indicators


@dataclass(frozen=True)
class _Tuning:
    marked_share: float = 0.03  # of the largest indicator
    axis_shares: tuple[float, float] = (0.03, 0.3)  # of the largest tail, above which an axis is split too
    blind_levels: int = 2  # of grading at once, towards a place that only the residual shows
    levels: int = 4  # the same, towards one where planes of the problem meet, and more the smaller the cell is
    most_levels: tuple[int, ...] = (10, 10, 3, 2)  # by the dimension of space
    leaning: float = 0.25  # of the loss from the middle of a cell, in its own coordinates
    slack: float = 1.3  # on a width that is aimed at
    snap: float = 0.3  # of a box: how far from its middle a cut may move to meet a plane
    most_first_boxes: int = 40  # up to which the first tree has a face on every plane of the problem
    most_breaks: int = 16  # on an axis, that get faces in any case
    most_aspect: float = 1.9  # of a cut cell, whose coefficients say little about its axes


_TUNING = _Tuning()


def first_tree(rays: Rays, axes: Sequence[int]) -> Tree:
    """With faces where formulas switch, and with the boxes round a hole no larger than a few times the hole."""
    tree, margin = Tree.of_box(rays.system.low, rays.system.high), FINEST * rays.gap
    inner = [
        each[(each > tree.low[0, i] + margin[i]) & (each < tree.high[0, i] - margin[i])]
        for i, each in enumerate(rays.planes)
    ]
    if np.prod([len(inner[axis]) + 1 for axis in axes]) > _TUNING.most_first_boxes:
        inner = [np.array(each if len(each) <= _TUNING.most_breaks else ()) for each in rays.structure.breaks]
    for axis in axes:
        while True:
            first = np.searchsorted(inner[axis], tree.low[tree.leaves, axis], "right")
            last = np.searchsorted(inner[axis], tree.high[tree.leaves, axis])
            if not (has := first < last).any():
                break
            tree = tree.split(tree.leaves[has], np.full(has.sum(), axis), inner[axis][((first + last) // 2)[has]])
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
    largest, space = tails.max(1, keepdims=True), mesh.rays.system.space
    # A split gains much where a cell is nearly resolved, and the other axis then soon holds it back.
    wanted = tails > largest * (_TUNING.axis_shares[1] * largest**0.25).clip(*_TUNING.axis_shares)
    if space:
        widths = mesh.widths[:, :space]
        is_long = widths * _TUNING.most_aspect > widths.max(1, keepdims=True)
        is_blind = mesh.cells.is_cut[:, None] & wanted[:, :space].any(1, keepdims=True)
        wanted[:, :space] = np.where(is_blind, is_long, wanted[:, :space])
    return wanted & (mesh.widths > FINEST * mesh.rays.gap)


def marked_cells(found: Indicators, shares: np.ndarray, excess: float, caution: float = 1.0) -> np.ndarray:
    """Those with a large share of an error that is `excess` times what it may be. With more `caution`, fewer."""
    ranked = np.sort(shares)
    harmless = ranked[np.sqrt((ranked**2).cumsum()) < 0.3 * np.linalg.norm(shares) / excess].max(initial=0)
    own = shares * (((found.defects > found.shadows) | (found.unseen > 0)).cpu().numpy() | (shares == ranked[-1]))
    return own > max(harmless, min(0.9, caution * _TUNING.marked_share) * own.max())


class _Requests(NamedTuple):
    """No box that meets a place is to be wider than its targets."""

    places: np.ndarray  # (request, 2, axis)
    targets: np.ndarray


def refined(mesh: Mesh, found: Indicators, excess: np.ndarray, axes: Sequence[int]) -> Tree:
    """`excess` is the factor by which each cell's error should fall, or zero. New nodes come after the old ones."""
    wanted, rays = wanted_axes(mesh, found.tails.cpu().numpy(), axes), mesh.rays
    is_marked = (excess > 0) & wanted.any(1)
    depths = np.log2((rays.high - rays.low) / mesh.widths).max(1)
    most = np.log2(1 + excess).clip(1, _TUNING.most_levels[max(0, rays.system.space - 1)])
    levels = np.minimum(most, _TUNING.levels + depths).round()
    requests, is_served = [], np.zeros_like(is_marked)
    for cells, is_across, foci in _singular_edges(mesh, np.flatnonzero(is_marked & ~mesh.cells.is_cut)):
        is_served[cells] = True
        halved = wanted[cells] & (np.arange(len(is_across)) >= rays.system.space)
        edges = _towards(mesh, cells, foci, is_across, is_across, halved, levels[cells])
        requests += [edges, *_at_ends(rays, edges, mesh.cells.bounds[cells], is_across)]
    cells = np.flatnonzero(is_marked & ~is_served)
    # Whatever else is asked, so that a focus that the cell does not touch cannot leave it as it is.
    longest = (mesh.widths / (rays.high - rays.low) * wanted)[cells]
    requests.append(
        _towards(mesh, cells, longest, longest < 0, longest < 0, longest == longest.max(1, keepdims=True), most[cells])
    )
    requests.append(_by_the_loss(mesh, found, cells, wanted[cells], axes, levels[cells], most[cells]))
    places, targets = map(np.concatenate, zip(*requests, strict=True))
    return _split_down(mesh, places, np.maximum(_TUNING.slack * targets, FINEST * rays.gap))


def _singular_edges(mesh: Mesh, cells: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The cells with a re-entrant edge, or one at which materials meet; the two axes across it; a point of each."""
    rays, bounds = mesh.rays, mesh.cells.bounds[cells]
    for pair, ends in product(combinations(range(rays.system.space), 2), product((0, 1), repeat=2)):
        points, is_across = bounds.mean(1), np.isin(range(bounds.shape[2]), pair)
        points[:, pair] = bounds[:, ends, pair]
        steps = np.zeros((4, 1, len(is_across)))
        steps[:, 0, pair] = np.array(list(product((-1, 1), repeat=2))) * 10 * rays.gap[is_across]
        around = rays.materials((points + steps).reshape(-1, len(is_across))).reshape(2, 2, -1)
        is_flat = (around[0] == around[1]).all(0) | (around[:, 0] == around[:, 1]).all(0)
        if (is_singular := ~is_flat & ((around != OUTSIDE).sum((0, 1)) > 2)).any():
            yield cells[is_singular], is_across, points[is_singular]


def _at_ends(rays: Rays, edges: _Requests, bounds: np.ndarray, is_across: np.ndarray) -> Iterator[_Requests]:
    """An edge that ends within the domain ends in a vertex, which is singular along the edge too."""
    for axis, end in product(np.flatnonzero(~is_across[: rays.system.space]), (0, 1)):
        tips = bounds[:, end, axis]
        rows = np.isin(tips, rays.planes[axis]) & (tips > rays.low[axis]) & (tips < rays.high[axis])
        places, targets = edges.places[rows], edges.targets[rows]
        places[:, :, axis], targets[:, axis] = (
            tips[rows, None] + rays.gap[axis] * np.array([-1, 1]),
            targets.min(1, initial=np.inf),
        )
        yield _Requests(places, targets)


def _by_the_loss(
    mesh: Mesh,
    found: Indicators,
    cells: np.ndarray,
    wanted: np.ndarray,
    axes: Sequence[int],
    levels: np.ndarray,
    most: np.ndarray,
) -> _Requests:
    """A cell is halved, unless its loss lies at one place."""
    centres, spreads, is_sharp = (
        each.cpu().numpy()[cells] for each in (found.centres, found.spreads, found.is_concentrated)
    )
    rays, bounds, widths, along = mesh.rays, mesh.cells.bounds[cells], mesh.widths[cells], np.arange(wanted.shape[1])
    foci, is_sharp, is_space = (
        bounds.mean(1) + centres * widths / 2,
        is_sharp & np.isin(along, axes),
        along < rays.system.space,
    )
    # Where planes of the problem meet, it is enough that the loss leans that way.
    leaning = np.where(is_sharp, foci, np.where(centres > 0, bounds[:, 1], bounds[:, 0]))
    planes = np.stack([_nearest(leaning[:, axis], rays.planes[axis]) for axis in along], 1)
    is_near = (abs(planes - leaning) < np.where(is_sharp, _TUNING.snap, 1e-6) * widths) & is_space
    is_corner = is_near & (is_sharp | (abs(centres) > _TUNING.leaning) & (rays.system.space < 3))
    is_layer = is_near & wanted & (wanted.sum(1, keepdims=True) == 1) & (abs(centres) > 1.6 * _TUNING.leaning)
    is_corner &= is_corner.sum(1, keepdims=True) > 1
    # About a point or an edge the tails mislead.
    is_pointed = is_corner | is_sharp & is_space & ((is_sharp & is_space).sum(1, keepdims=True) > 1)
    is_sharp = is_sharp & wanted | is_pointed | is_layer
    sharpness = (-np.log2(1e-9 + (spreads * is_sharp).max(1, initial=0)) - 1).clip(min=_TUNING.blind_levels)
    levels = np.where(is_corner.any(1), levels, np.minimum(most, sharpness + is_layer.any(1)).round())
    return _towards(mesh, cells, np.where(is_near, planes, foci), is_sharp, is_pointed, wanted, levels)


def _towards(
    mesh: Mesh,
    cells: np.ndarray,
    foci: np.ndarray,
    is_graded: np.ndarray,
    is_square: np.ndarray,
    is_halved: np.ndarray,
    levels: np.ndarray,
) -> _Requests:
    """The flags are by axis. The boxes on all sides of a focus are split, or the others would be too near it."""
    widths = mesh.widths[cells]
    lengths = np.where(is_square, (widths * is_square).max(1, keepdims=True, initial=0), widths)
    targets = np.where(is_graded, lengths / 2 ** levels[:, None], np.where(is_halved, widths / 2, np.inf))
    within = mesh.cells.bounds[cells] + 1e-3 * widths[:, None] * [[1], [-1]]
    return _Requests(np.where(is_graded[..., None, :], foci[:, None] + mesh.rays.gap * [[-1], [1]], within), targets)


def _split_down(mesh: Mesh, places: np.ndarray, targets: np.ndarray) -> Tree:
    """Until no box that meets a place is wider than its targets. A cut box counts as wide as its cells are."""
    tree, planes = mesh.tree, mesh.rays.planes
    low, high = tree.high.copy(), tree.low.copy()
    np.minimum.at(low, mesh.cells.boxes, mesh.cells.bounds[:, 0])
    np.maximum.at(high, mesh.cells.boxes, mesh.cells.bounds[:, 1])
    which, nodes = tree.meeting(places[:, 0], places[:, 1])
    while True:
        slack = 1e-7 * (high - low)[nodes]  # a cut cell's bounds stop just short of its box
        is_met = ((low[nodes] - slack <= places[which, 1]) & (high[nodes] + slack >= places[which, 0])).all(1)
        ratios = (high - low)[nodes] / targets[which]
        kept = is_met & (ratios.max(1) > 1)
        which, nodes, ratios = which[kept], nodes[kept], ratios[kept]
        if not len(nodes):
            return tree
        order = (-ratios.max(1)).argsort(kind="stable")
        leaves, firsts = np.unique(nodes[order], return_index=True)
        axes, each = ratios[order][firsts].argmax(1), np.arange(len(leaves))
        cuts, widths = (low + high)[leaves, axes] / 2, (high - low)[leaves, axes]
        # Singularities sit on the problem's planes, and are cheapest to resolve at the corner of a box.
        nearest = np.stack([_nearest(cuts, own) for own in planes], 1)[each, axes]
        cuts = np.where(abs(nearest - cuts) < _TUNING.snap * widths, nearest, cuts)
        halves = low[leaves].repeat(2, 0), high[leaves].repeat(2, 0)
        halves[0][2 * each + 1, axes] = halves[1][2 * each, axes] = cuts
        tree, low, high = (
            tree.split(leaves, axes, cuts),
            np.concatenate([low, halves[0]]),
            np.concatenate([high, halves[1]]),
        )
        which, nodes = which.repeat(2), tree.children[nodes].ravel()


def _nearest(places: np.ndarray, planes: np.ndarray) -> np.ndarray:
    planes = np.concatenate([[-np.inf], planes, [np.inf]])
    above = np.searchsorted(planes, places)
    return np.where(planes[above] - places < places - planes[above - 1], planes[above], planes[above - 1])
