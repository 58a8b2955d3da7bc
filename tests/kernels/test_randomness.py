import numpy as np
import pytest

from neembed.kernels.alias import alias_tables
from neembed.kernels.draws import shuffle_runs
from neembed.kernels.rows import hash_by_position
from neembed.kernels.streams import fill_uniform, permute, substream_keys
from neembed.kernels.windows import count_tokens


def splitmix64(key, counter):
    bits = (key + (counter + 1) * 0x9E3779B97F4A7C15) % 2**64
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ bits >> shift) * factor % 2**64
    return bits ^ bits >> 31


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


def test_each_run_gets_a_fisher_yates_shuffle():
    pairs, bounds = np.arange(120, dtype=np.int32).reshape(60, 2), np.array([2, 2, 3, 20, 57])
    keys, labels, expected = np.array([5, 6, 7, 7], np.uint64), np.arange(4), pairs.copy()
    for start, end, key, label in zip(bounds.tolist(), bounds[1:], keys.tolist(), labels.tolist(), strict=False):
        for at in range(1, end - start):
            swapped = start + np.array([at, splitmix64(splitmix64(key, label), at) * (at + 1) >> 64])
            expected[swapped] = expected[swapped[::-1]]
    shuffle_runs(pairs, bounds[:-1], bounds[1:], keys, labels)
    np.testing.assert_array_equal(pairs, expected)


@pytest.mark.parametrize("cut", [0, 13])
def test_the_hashes_of_pieces_add_up_to_that_of_the_whole(cut):
    values = np.random.default_rng(0).integers(2**64, size=30, dtype=np.uint64)
    expected = sum(splitmix64(splitmix64(0, at), value) for at, value in enumerate(values.tolist()))
    assert (int(hash_by_position(values[:cut], 0)) + int(hash_by_position(values[cut:], cut)) - expected) % 2**64 == 0


def test_tokens_are_added_to_their_counts():
    tokens, counts = np.random.default_rng(0).integers(20, size=100, dtype=np.int32), np.ones(21, np.int64)
    count_tokens(tokens, counts)
    np.testing.assert_array_equal(counts, 1 + np.bincount(tokens, minlength=21))
