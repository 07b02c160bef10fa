"""A binary tree of boxes, which is split and merged, and finds the faces between its leaves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pdedsl.engine.ansatz.patches import Patches


@dataclass(frozen=True)
class Tree:
    """By node, from the root. A leaf is both of its own children."""

    low: np.ndarray
    high: np.ndarray
    axes: np.ndarray
    children: np.ndarray  # (node, 2)

    @staticmethod
    def of_box(low: Sequence[float], high: Sequence[float]) -> "Tree":
        return Tree(np.array([low], float), np.array([high], float), np.zeros(1, int), np.zeros((1, 2), int))

    @staticmethod
    def of_patches(patches: Patches, low: Sequence[float], high: Sequence[float]) -> "Tree":
        axes, cuts, children = (each.cpu().numpy() for each in (patches.axes, patches.cuts, patches.halves))
        tree = Tree(
            np.tile(low, (len(axes), 1)).astype(float), np.tile(high, (len(axes), 1)).astype(float), axes, children
        )
        for nodes in tree.generations:
            parents = nodes[~tree.is_leaf[nodes]]
            tree.low[children[parents]], tree.high[children[parents]] = (
                tree.low[parents, None],
                tree.high[parents, None],
            )
            tree.high[children[parents, 0], axes[parents]] = tree.low[children[parents, 1], axes[parents]] = cuts[
                parents
            ]
        return tree

    def __len__(self) -> int:
        return len(self.axes)

    @cached_property
    def is_leaf(self) -> np.ndarray:
        return self.children[:, 0] == np.arange(len(self))

    @cached_property
    def leaves(self) -> np.ndarray:
        return np.flatnonzero(self.is_leaf)

    @cached_property
    def cuts(self) -> np.ndarray:
        return self.high[self.children[:, 0], self.axes]

    @cached_property
    def generations(self) -> list[np.ndarray]:
        """The nodes at each depth."""
        found = [np.zeros(1, int)]
        while len(parents := found[-1][~self.is_leaf[found[-1]]]):
            found.append(self.children[parents].ravel())
        return found

    def split(self, leaves: np.ndarray, axes: np.ndarray, cuts: np.ndarray) -> "Tree":
        """The halves of the i-th leaf become the nodes 2i and 2i + 1 after the old ones."""
        low, high, each = self.low[leaves].repeat(2, 0), self.high[leaves].repeat(2, 0), np.arange(len(leaves))
        high[2 * each, axes] = low[2 * each + 1, axes] = cuts
        new = len(self) + np.arange(len(low))
        tree = Tree(
            np.concatenate([self.low, low]),
            np.concatenate([self.high, high]),
            np.concatenate([self.axes, 0 * new]),
            np.concatenate([self.children, np.stack([new, new], 1)]),
        )
        tree.axes[leaves], tree.children[leaves] = axes, new.reshape(-1, 2)
        return tree

    def merged(self, parents: np.ndarray) -> "Tree":
        """With those nodes as leaves."""
        children = self.children.copy()
        children[parents] = parents[:, None]
        kept = np.sort(np.concatenate(replace(self, children=children).generations))
        return Tree(self.low[kept], self.high[kept], self.axes[kept], np.searchsorted(kept, children[kept]))

    def spanning(self, axis: int, start: float, end: float) -> "Tree":
        """Moved along an axis on which it is not split."""
        low, high = self.low.copy(), self.high.copy()
        low[:, axis], high[:, axis] = start, end
        return replace(self, low=low, high=high)

    def faces(self, axis: int, is_periodic: bool) -> tuple[np.ndarray, np.ndarray]:
        """Flat boxes across the axis: where two leaves meet, and where one meets the outside."""
        low, high = self.low[self.leaves], self.high[self.leaves]
        is_first, is_last = low[:, axis] == self.low[0, axis], high[:, axis] == self.high[0, axis]
        tops, bottoms = low.copy(), high.copy()
        tops[:, axis], bottoms[:, axis] = high[:, axis], low[:, axis]
        inner = np.arange(len(low)) if is_periodic else np.flatnonzero(~is_last)
        sought = tops[inner]
        sought[is_last[inner], axis] = self.low[0, axis]
        found, others = self.meeting(sought, high[inner], axis)
        shared = np.maximum(tops[inner[found]], self.low[others]), np.minimum(high[inner[found]], self.high[others])
        shared[0][:, axis] = shared[1][:, axis] = tops[inner[found], axis]
        if is_periodic:
            return shared
        lows, highs = [shared[0], low[is_first], tops[is_last]], [shared[1], bottoms[is_first], high[is_last]]
        return np.concatenate(lows), np.concatenate(highs)

    def meeting(self, low: np.ndarray, high: np.ndarray, flat: int = -1) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of a box and a leaf that it overlaps; or lies just under, along an axis on which it is `flat`."""
        boxes, nodes, pairs = np.arange(len(low)), np.zeros(len(low), int), []
        while True:
            done = self.is_leaf[nodes]
            pairs.append(np.stack([boxes[done], nodes[done]]))
            boxes, nodes = boxes[~done], nodes[~done]
            if not len(boxes):
                found, leaves = np.concatenate(pairs, 1)
                return found, leaves
            axes, cuts = self.axes[nodes], self.cuts[nodes]
            below = low[boxes, axes] < cuts
            above = np.where(axes == flat, ~below, high[boxes, axes] > cuts)
            boxes = np.concatenate([boxes[below], boxes[above]])
            nodes = np.concatenate([self.children[nodes[below], 0], self.children[nodes[above], 1]])
