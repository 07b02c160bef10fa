"""The part of a box, or of a face, that lies in one material: the box round it, and a quadrature rule on it.

The rule is Gauss's along rays that themselves pass through Gauss nodes, after Saye (SIAM J. Sci. Comput. 37, 2015).
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pdedsl.engine.ansatz.legendre import gauss_rule
from pdedsl.engine.patches.cells.rays import OUTSIDE, Rays, Segments

_PROBES = np.sin(np.linspace(0, np.pi / 2, 7)) ** 2  # across a box, edges included
_THINNEST = 30  # gaps


class Pieces(NamedTuple):
    boxes: np.ndarray  # the index of the box that each lies in
    materials: np.ndarray
    bounds: np.ndarray  # (piece, 2, axis)
    rims: np.ndarray  # the same, round the surfaces that cut it
    is_cut: np.ndarray
    ray_axes: np.ndarray  # along which those surfaces are met most squarely

    def where(self, index: np.ndarray) -> "Pieces":
        return Pieces(*(column[index] for column in self))


class _Hits(NamedTuple):
    """Segments inside the domain, as flat boxes."""

    boxes: np.ndarray
    materials: np.ndarray
    ends: np.ndarray  # (hit, 2, axis)
    normals: np.ndarray  # at each end; zero where the box ends


def pieces_of(rays: Rays, boxes: np.ndarray, across: int | None = None) -> tuple[Pieces, np.ndarray]:
    """Of (box, 2, axis), in order. Also, for each box and axis, a plane that cuts it near its middle, or else NaN."""
    axes, each = [axis for axis in rays.structure.cut_axes if axis != across], np.arange(len(boxes))
    planes = np.full_like(boxes[:, 0], np.nan)
    if not axes:
        materials = rays.labels(boxes.mean(1), across)
        return Pieces(each, materials, boxes, boxes, each < 0, 0 * each).where(materials != OUTSIDE), planes
    hits = list(_probed(rays, boxes, each, boxes, axes, across))
    first = _gathered(hits, boxes, axes)
    # A thin cap is met only by the rays along the edge that it lies on, so each piece is probed again.
    if first.is_cut.any():
        cut = first.where(first.is_cut)
        hits += _probed(rays, boxes, cut.boxes, cut.bounds, axes, across)
        first = _gathered(hits, boxes, axes)
    for hit in hits:
        rows, ends, along = ((hit.normals != 0) & ((hit.normals != 0).sum(2, keepdims=True) == 1)).nonzero()
        owners, places = hit.boxes[rows], hit.ends[rows, ends, along]
        # A curved surface has such a normal at single points, and a plane at several or throughout.
        keys, counts = np.unique(np.stack([owners, along, places]), axis=1, return_counts=True)
        keys = keys[:, (counts > 2) | (len(axes) == 1)]
        owners, along = keys[:2].astype(int)
        order = (-abs(keys[2] - boxes[owners, :, along].mean(1))).argsort()
        planes[owners[order], along[order]] = keys[2, order]
    is_thick = (np.ptp(first.bounds, axis=1) > _THINNEST * rays.gap)[:, axes].all(1)
    return first.where(is_thick), planes


def _probed(
    rays: Rays, boxes: np.ndarray, owners: np.ndarray, windows: np.ndarray, axes: Sequence[int], across: int | None
) -> Iterator[_Hits]:
    """Rays pass through the windows, and run the whole length of their boxes."""
    inset = np.maximum(2 * rays.gap, 1e-9 * np.ptp(boxes[owners], axis=1))
    low, high = (windows[:, end].clip(boxes[owners, 0] + inset, boxes[owners, 1] - inset) for end in (0, 1))
    if across is not None:
        low[:, across] = high[:, across] = boxes[owners, 0, across]
    for axis in axes:
        grids = [_PROBES if other in axes and other != axis else [0.5] for other in range(low.shape[1])]
        nodes = np.stack(np.meshgrid(*grids), -1).reshape(-1, len(grids))
        starts, found = cast(rays, boxes[owners], np.stack([low, high], 1), nodes, axis, across)
        inside = found.materials != OUTSIDE
        ends = starts[found.rays[inside], None].repeat(2, 1)
        ends[:, :, axis] = np.stack([found.starts, found.ends], 1)[inside]
        normals = np.stack([np.roll(found.normals, 1, 0), found.normals], 1)[inside]
        yield _Hits(owners[found.rays[inside] // len(nodes)], found.materials[inside], ends, normals)


def cast(
    rays: Rays, boxes: np.ndarray, windows: np.ndarray, nodes: np.ndarray, axis: int, across: int | None = None
) -> tuple[np.ndarray, Segments]:
    """A ray along the whole of each box through each of the nodes, which are in the unit cube, of its window."""
    starts = placed(windows, nodes).reshape(-1, nodes.shape[1])
    starts[:, axis] = boxes[:, 0, axis].repeat(len(nodes))
    return starts, rays.segments(starts, axis, boxes[:, 1, axis].repeat(len(nodes)), across)


def placed(boxes: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    return boxes[:, :1] + (boxes[:, 1:] - boxes[:, :1]) * nodes


def _gathered(hits: Sequence[_Hits], boxes: np.ndarray, axes: Sequence[int]) -> Pieces:
    owners, materials, ends, normals = map(np.concatenate, zip(*hits, strict=True))
    order = np.lexsort((materials, owners))
    owners, materials, ends, normals = owners[order], materials[order], ends[order], abs(normals[order])
    firsts = np.flatnonzero((np.diff(owners, prepend=-1) != 0) | (np.diff(materials, prepend=0) != 0))
    owners, on_rim = owners[firsts], normals.any(2, keepdims=True)
    squareness = np.add.reduceat(normals.sum(1), firsts) * np.ptp(boxes[owners], axis=1)
    is_cut = np.add.reduceat(on_rim.sum((1, 2)), firsts) > 0

    def hull(chosen: np.ndarray | np.bool) -> np.ndarray:
        low = np.minimum.reduceat(np.where(chosen, ends, np.inf).min(1), firsts)
        high = np.maximum.reduceat(np.where(chosen, ends, -np.inf).max(1), firsts)
        is_trimmed = is_cut[:, None, None] & np.isin(np.arange(low.shape[1]), axes)
        return np.where(is_trimmed, np.stack([low, high], 1), boxes[owners])

    return Pieces(
        owners, materials[firsts], hull(np.True_), hull(on_rim), is_cut, np.array(axes)[squareness[:, axes].argmax(1)]
    )


def quadrature(
    rays: Rays, boxes: np.ndarray, pieces: Pieces, counts: tuple[int, ...], across: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Points (piece, node, axis), and their shares of the piece's bounds. A ray that misses has a share of zero."""
    nodes, weights = gauss_rule(counts)
    points, shares = placed(pieces.bounds, nodes), np.tile(weights, (len(pieces.boxes), 1))
    for axis in np.unique(pieces.ray_axes[pieces.is_cut]).tolist():
        chosen = np.flatnonzero(pieces.is_cut & (pieces.ray_axes == axis))
        own, flat = pieces.where(chosen), (*counts[:axis], 1, *counts[axis + 1 :])
        through = gauss_rule(flat)[0]
        starts, found = cast(rays, boxes[own.boxes], own.bounds, through, axis, across)
        # The segments of a ray that lie in the piece are laid end to end, in units of the ray.
        lengths = (found.ends - found.starts) * (found.materials == own.materials[found.rays // len(through)])
        totals = np.bincount(found.rays, lengths, len(starts))
        fractions = lengths / np.where(totals > 0, totals, 1)[found.rays]
        reached = fractions.cumsum()
        which = np.broadcast_to(np.arange(len(starts)).reshape(-1, *flat), (len(chosen), *counts)).reshape(
            len(chosen), -1
        )
        wanted = ((totals > 0).cumsum() - 1)[which] + nodes[:, axis]
        at = np.searchsorted(reached, wanted).clip(max=len(reached) - 1)
        points[chosen, :, axis] = found.ends[at] - (reached[at] - wanted) * totals[which]
        shares[chosen] *= totals[which] / np.ptp(own.bounds[:, :, axis], axis=1)[:, None]
    return with_padding(points, shares), shares


def with_padding(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Points without a share copy one that has, so that every formula is evaluated only where it holds."""
    return np.where(shares[..., None] > 0, values, values[np.arange(len(values)), shares.argmax(1), None])
