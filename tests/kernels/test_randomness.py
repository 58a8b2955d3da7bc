import numpy as np
import pytest

from neembed.kernels.alias import alias_tables
from neembed.kernels.streams import fill_uniform, permute, substream_keys


def test_the_stream_is_splitmix64():
    keys = np.empty(3, np.uint64)
    substream_keys(np.uint64(0), keys)
    assert keys.tolist() == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]  # its outputs for seed 0


@pytest.mark.parametrize("size", [1, 2, 3, 16, 17, 1000])
def test_each_pass_is_a_permutation(size):
    positions = np.arange(3 * size)
    permute(positions, size, np.uint64(1))
    passes = positions.reshape(3, size)
    assert (np.sort(passes) == np.arange(size)).all()
    if size == 1000:
        assert np.abs(np.corrcoef([np.arange(size), *passes]) - np.eye(4)).max() < 0.12


@pytest.mark.parametrize(
    "weights", [[5], [1, 2, 3, 4], [0, 1, 0, 1], [1e308, 1e308, 1e300], [1e-320, 3e-320], np.arange(999) ** 3]
)
def test_an_alias_table_gives_each_item_its_share(weights):
    weights = np.array(weights, float)
    table = alias_tables(np.concatenate([[7, 9], weights]), np.array([0, 2, 2, 2 + len(weights)]))[2:]
    stays = table[:, 0] / 2**32
    shares = (stays + np.bincount(table[:, 1], 1 - stays, len(weights))) / len(weights)
    relative = weights / weights.max()
    np.testing.assert_allclose(shares, relative / relative.sum(), atol=1e-9)


def test_initial_values_fill_their_range_evenly():
    rows = np.zeros((5000, 16), np.float32)
    fill_uniform(rows, 10, np.uint64(3), 0)
    assert not rows[:, 10:].any()
    counts, _ = np.histogram(rows[:, :10], bins=5, range=(-0.05, 0.05))
    assert counts.sum() == 50_000
    np.testing.assert_allclose(counts, 10_000, rtol=0.04)
