"""Quadrature on cells and on their surfaces, held to areas and to the divergence theorem."""

import math

import numpy as np
import pytest
import torch

import pdedsl
from pdedsl.engine.ansatz.legendre import Basis
from pdedsl.engine.patches.cells.mesh import Mesh
from pdedsl.engine.patches.cells.rays import Rays
from pdedsl.engine.patches.cells.tree import Tree
from pdedsl.engine.patches.refinement import first_tree
from pdedsl.engine.patches.rows.collocation import Collocation
from pdedsl.engine.patches.rows.groups import Kind
from pdedsl.lowering import lower
from pdedsl.lowering.structure import patch_features, structure_of

SHAPES = {
    "[0, 2]*[0, 1] - [1, 3]*[0.3, 3]": 1.3,
    "[-1, 1]^2 - ball([0.4, -0.4], 0.4)": 4 - 0.16 * math.pi,
    "polygon([0, 0], [3, 0.4], [2.7, 2.1], [1.4, 0.9], [0.3, 1.9])": 3.55,
    "ball([1000, 0], 1) - ball([1000.2, 0], 0.001)": math.pi * (1 - 1e-6),
}


def collocation_of(shape, equation="laplace(u) = 1", splits=4):
    problem = pdedsl.parse(f"domain (x, y) in {shape}\nunknown u\nequation {equation}\nboundary u = 0")
    system = lower(problem, patch_features(problem)).system
    tree = first_tree(rays := Rays(system, structure_of(problem)), (0, 1))
    for axis in [0, 1] * (splits // 2):
        cuts = 0.53 * tree.low[tree.leaves, axis] + 0.47 * tree.high[tree.leaves, axis]
        tree = tree.split(tree.leaves, np.full(len(cuts), axis), cuts)
    return Collocation(system, Mesh.of(rays, tree), Basis((8, 8)), torch.ones(1, dtype=torch.float64))


def weights(collocation, group):
    extent = np.ptp([collocation.system.low, collocation.system.high], axis=0)
    return group.shares * group.measures[:, None] * extent[list(group.spans)].prod()


@pytest.mark.parametrize(("shape", "area"), SHAPES.items())
def test_the_cells_add_up_to_the_area_and_the_boundary_encloses_it(shape, area):
    collocation = collocation_of(shape)
    assert sum(float(weights(collocation, g).sum()) for g in collocation.inside) == pytest.approx(area, rel=1e-3)
    middle = collocation.samples().mean(0)
    boundary = [group for group in collocation.groups if group.kind == Kind.CONDITION and group.term]
    flux = sum(float((((g.points - middle) * g.normals).sum(2) * weights(collocation, g)).sum()) for g in boundary)
    assert flux / 2 == pytest.approx(area, rel=3e-3)
    assert collocation.system.domain.shape.contains(collocation.samples()).all()


def test_each_side_of_a_curved_interface_has_its_own_cells():
    collocation = collocation_of("[-1, 1]^2", "div(if(x^2 + y^2 < 0.3, 5, 1)*grad(u)) = 1")
    inner = collocation.volumes[collocation.mesh.cells.materials == 1].sum()
    assert 4 * float(inner) == pytest.approx(0.3 * math.pi, rel=1e-3)
    across = [group for group in collocation.groups if group.term and len(group.sides) == 2]
    length = sum(float(weights(collocation, group).sum()) for group in across)
    assert length == pytest.approx(2 * math.pi * math.sqrt(0.3), rel=1e-2)


def test_a_flat_interface_cuts_no_cell():
    mesh = collocation_of("[0, 3]^2", "div(if(sin(pi*x)*sin(pi*y) > 0, 5, 1)*grad(u)) = 1", splits=0).mesh
    assert len(mesh) == 9 and not mesh.cells.is_cut.any()


@pytest.mark.parametrize("is_periodic", [False, True])
def test_the_faces_of_a_tree_cover_each_leaf_once(is_periodic):
    rng, tree = np.random.default_rng(0), Tree.of_box([0, 0, 0], [1, 2, 3])
    for _ in range(40):
        leaf, axis = rng.choice(tree.leaves, 1), rng.integers(3, size=1)
        tree = tree.split(leaf, axis, rng.uniform(tree.low[leaf, axis], tree.high[leaf, axis]))
    low, high = tree.faces(0, is_periodic)
    tops = (tree.high - tree.low)[tree.leaves, 1:].prod(1).sum()
    assert (high - low)[:, 1:].prod(1).sum() == pytest.approx(tops + 6 * (not is_periodic))
