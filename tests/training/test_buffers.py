import numpy as np
import pytest

from neembed.training.shard import BufferPool


def test_a_place_is_used_again_only_once_its_block_has_left():
    buffers, arriving = BufferPool(2, rows=3, width=16), np.ones((2, 16), np.float32)
    own, second, overflow = buffers.first_use(3), buffers.copy_in(arriving), buffers.copy_in(2 * arriving)
    buffers.release(overflow)
    buffers.release(second)
    third, fourth = buffers.copy_in(3 * arriving), buffers.copy_in(4 * arriving)
    assert np.shares_memory(second, third)
    assert [np.unique(rows).tolist() for rows in (own, overflow, third, fourth)] == [[0], [2], [3], [4]]


@pytest.mark.parametrize("rows", [0, 1])
def test_blocks_of_no_rows(rows):
    buffers = BufferPool(1, rows, width=16)
    buffers.release(buffers.first_use(0))
    assert [buffers.copy_in(np.ones((0, 16), np.float32)).shape for _ in range(2)] == [(0, 16)] * 2
