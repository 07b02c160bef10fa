import numpy as np
import pytest
import torch

from pdedsl.engine.optimisers.block_sparse import BlockFactor, BlockMatrix, Pattern

WIDTH = 5


def grid_problem(side, wide_rows=0, join_weight=1.0):
    """A ring of rings of blocks. No block's own rows would determine it."""
    rng, index = np.random.default_rng(side), np.arange(side * side).reshape(side, side)
    readers = [[block] for block in index.ravel() for _ in range(WIDTH - 2)]
    own = len(readers)
    for axis in (0, 1):
        readers += [list(pair) for pair in zip(index.ravel(), np.roll(index, 1, axis).ravel(), strict=True)] * 2
    readers += [list(index.ravel())] * wide_rows
    rows, blocks = np.array([(row, block) for row, each in enumerate(readers) for block in each]).T
    entries = torch.from_numpy(rng.normal(size=(len(rows), WIDTH)) * np.where(rows < own, 1, join_weight)[:, None])
    pattern = Pattern(blocks, rows, (len(readers), side * side, WIDTH), torch.device("cpu"))
    values = entries.new_zeros(pattern.slot_count + 1, WIDTH).index_add_(0, pattern.slots, entries)
    dense = entries.new_zeros(len(readers), side * side, WIDTH)
    dense.index_put_((torch.from_numpy(rows), torch.from_numpy(blocks)), entries, accumulate=True)
    return BlockMatrix(pattern, values), dense, torch.from_numpy(rng.normal(size=len(readers)))


@pytest.mark.parametrize("is_careful", [False, True])
@pytest.mark.parametrize(("side", "wide_rows"), [(1, 0), (2, 0), (7, 0), (7, 2)])
def test_it_gives_the_least_squares_solution(side, wide_rows, is_careful):
    matrix, dense, right = grid_problem(side, wide_rows)
    factor = BlockFactor.of(matrix, torch.arange(WIDTH), is_careful)
    solution, passes = factor.solve(right, 1e-13, 30)
    assert torch.allclose(solution.flatten(), torch.linalg.lstsq(dense.flatten(1), right).solution, atol=1e-4)
    assert passes <= 2 + 3 * wide_rows


@pytest.mark.parametrize("is_careful", [False, True])
def test_the_leading_columns_have_their_own_factor(is_careful):
    matrix, dense, right = grid_problem(4)
    solution, _ = BlockFactor.of(matrix, torch.tensor([4, 1, 2, 0, 3]), is_careful).leading(3).solve(right, 1e-13, 3)
    expected = torch.linalg.lstsq(dense[..., [4, 1, 2]].flatten(1), right).solution
    assert torch.allclose(solution[:, [4, 1, 2]].flatten(), expected) and not solution[:, [0, 3]].any()


def test_the_careful_factor_holds_joins_that_outweigh_the_rest_by_nine_orders():
    matrix, dense, _ = grid_problem(4, join_weight=1e9)
    truth = torch.linalg.svd(dense.flatten(1)).Vh[-1]
    rough, careful = (
        BlockFactor.of(matrix, torch.arange(WIDTH), is_careful).solve(dense.flatten(1) @ truth, 1e-15, 2)[0].flatten()
        for is_careful in (False, True)
    )
    assert (careful - truth).norm() < 1e-4 < (rough - truth).norm()


def test_the_work_grows_as_the_blocks_to_the_power_of_one_and_a_half():
    small, large = (grid_problem(side)[0].pattern.elimination.flops for side in (12, 48))
    assert large / small < 16**1.6
