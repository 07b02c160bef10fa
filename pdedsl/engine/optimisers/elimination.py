"""Multifrontal Cholesky (Duff and Reid, 1983) for a sum of element matrices in which each unknown has two elements.

Clusters of elements merge in pairs, the pair with the shortest joint boundary first, and each merge eliminates the
unknowns that the two share. On a plane mesh of N elements that costs O(N^1.5), as nested dissection does.
"""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pdedsl.engine.runtime.threads import all_threads

_THREADED, _STRIP = 800, 384  # rows of a front
_LEAST_RIDGE = 1e-14  # the matrices have entries of order one


class _Merge(NamedTuple):
    clusters: tuple[int, int]
    orders: tuple[Tensor, Tensor]  # of each cluster's boundary, with the shared unknowns first
    shared: Tensor
    boundary: Tensor


@dataclass(frozen=True)
class Elimination:
    merges: Sequence[_Merge]
    flops: float
    entries: float  # of the factor, and of the largest fronts

    @staticmethod
    def of(unknowns: Sequence[np.ndarray], owners: np.ndarray, device: torch.device) -> "Elimination":
        """From each element's unknowns, and each unknown's two elements."""
        boundaries, neighbours = dict(enumerate(unknowns)), {element: {} for element in range(len(unknowns))}  # type: ignore[var-annotated]
        pairs, sizes = np.unique(owners[:, 0] * len(unknowns) + owners[:, 1], return_counts=True)
        queue = []
        for a, b, size in zip(*(each.tolist() for each in (*np.divmod(pairs, len(unknowns)), sizes)), strict=True):
            neighbours[a][b] = neighbours[b][a] = size
            queue.append((len(unknowns[a]) + len(unknowns[b]) - 2 * size, a, b))
        heapq.heapify(queue)
        merges, names, places = [], count(len(unknowns)), np.full(len(owners), -1)
        flops = entries = largest = 0.0
        while queue:
            _, a, b = heapq.heappop(queue)
            if a not in boundaries or b not in boundaries:
                continue
            first, second, joint = boundaries.pop(a), boundaries.pop(b), next(names)
            orders, shared, boundary = _orders(first, second, places)
            indices = (torch.from_numpy(each).to(device) for each in (*orders, shared, boundary))
            merges.append(_Merge((a, b), (next(indices), next(indices)), *indices))
            boundaries[joint], neighbours[joint] = boundary, {}
            for other, size in (*neighbours.pop(a).items(), *neighbours.pop(b).items()):
                if other in boundaries:
                    neighbours[joint][other] = neighbours[joint].get(other, 0) + size
            for other, size in neighbours[joint].items():
                neighbours[other][joint] = size
                heapq.heappush(queue, (len(boundary) + len(boundaries[other]) - 2 * size, other, joint))
            s, r = len(shared), len(boundary)
            flops, entries = flops + s * (s * s / 3 + s * r + 1.2 * r * r) + 100 * (s + r) ** 2, entries + s * (s + r)
            largest = max(largest, 3 * (s + r) ** 2)
        return Elimination(merges, flops, entries + largest)

    def factored(self, held: dict[int, Tensor], are_roots: bool) -> "Fronts":
        """It uses the elements up. Given roots Z of ZᵀZ, it merges by QR: some times the cost, and twice the digits."""
        eliminated = _eliminated_by_qr if are_roots else _eliminated
        triangles, panels = [], []
        for joint, merge in enumerate(self.merges, len(held)):
            with all_threads(len(merge.shared) + len(merge.boundary) > _THREADED):
                triangle, panel, held[joint] = eliminated(merge, map(held.pop, merge.clusters))
            triangles.append(triangle)
            panels.append(panel)
        return Fronts(self.merges, triangles, panels)


def _orders(first: np.ndarray, second: np.ndarray, places: np.ndarray) -> tuple[tuple, np.ndarray, np.ndarray]:
    places[first] = np.arange(len(first))
    in_first = places[second]
    places[first] = -1
    is_shared, is_own = in_first >= 0, np.ones(len(first), bool)
    is_own[in_first[is_shared]] = False
    orders = np.concatenate([in_first[is_shared], is_own.nonzero()[0]]), (~is_shared).argsort(kind="stable")
    return orders, second[is_shared], np.concatenate([first[is_own], second[~is_shared]])


def _eliminated(merge: _Merge, elements: Iterator[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    """The factor's triangle and panel, and the Schur complement that is left on the joint boundary."""
    pairs, shared = zip(elements, merge.orders, strict=True), len(merge.shared)
    a, b = (each.index_select(0, order).gather(1, order.expand(len(order), -1)) for each, order in pairs)
    triangle = _ridged_root(a[:shared, :shared] + b[:shared, :shared])
    coupling = torch.cat([a[:shared, shared:], b[:shared, shared:]], 1)
    panel = torch.linalg.solve_triangular(triangle, coupling, upper=False)
    left = torch.block_diag(a[shared:, shared:], b[shared:, shared:])
    del a, b, coupling, pairs  # the last merges are the peak of a solve's memory
    for start in range(0, len(left), _STRIP):  # half of a symmetric product
        end = start + _STRIP
        left[start:end, :end].addmm_(panel[:, start:end].T, panel[:, :end], alpha=-1)
        if start:
            left[:start, start:end] = left[start:end, :start].T
    return triangle, panel, left


def _eliminated_by_qr(merge: _Merge, elements: Iterator[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    shared, (a, b) = len(merge.shared), (each[:, order] for each, order in zip(elements, merge.orders, strict=True))
    rows = torch.cat([torch.cat([a[:, :shared], b[:, :shared]]), torch.block_diag(a[:, shared:], b[:, shared:])], 1)
    root = torch.linalg.qr(rows, mode="r").R
    return root[:shared, :shared].T.clone(), root[:shared, shared:].clone(), root[shared:, shared:]


def _ridged_root(matrix: Tensor) -> Tensor:
    ridge = _LEAST_RIDGE
    while True:
        matrix.diagonal().add_(ridge)
        root, indefinite = torch.linalg.cholesky_ex(matrix)
        ridge *= 10
        if not indefinite or ridge > 1:
            return root


@dataclass(frozen=True)
class Fronts:
    merges: Sequence[_Merge]
    triangles: Sequence[Tensor]
    panels: Sequence[Tensor]

    def solve(self, right: Tensor) -> Tensor:
        """In place, for (side, unknown)."""
        steps, halves = list(zip(self.merges, self.triangles, self.panels, strict=True)), []
        for merge, triangle, panel in steps:
            half = torch.linalg.solve_triangular(triangle, right.index_select(1, merge.shared).T, upper=False).T
            halves.append(half)
            right.index_add_(1, merge.boundary, (panel.T @ half.T).T.neg_())  # `alpha` takes a far slower path
        for (merge, triangle, panel), half in zip(reversed(steps), reversed(halves), strict=True):
            half.addmm_(right.index_select(1, merge.boundary), panel.T, alpha=-1)
            right.index_copy_(1, merge.shared, torch.linalg.solve_triangular(triangle.T, half.T, upper=True).T)
        return right
