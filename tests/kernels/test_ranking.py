"""The recommender's kernels, against plain NumPy in float64."""

import numba
import numpy as np
import pytest

from neembed.kernels.ranking import MAX_RUN, fold_in, train_ranking
from neembed.kernels.softmax import BATCH, BITS, exp2, multiply
from neembed.kernels.tiles import LANES, load, store
from neembed.objectives.sampled_softmax import new_batch, new_steps
from neembed.table.byte_index import ByteIndex

SCALE = 9.0


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def directions(count, width, seed):
    return unit(np.random.default_rng(seed).normal(size=(count, width))).astype(np.float32)


def test_exp2():
    @numba.njit
    def each(values):
        for at in range(0, len(values), LANES):
            store(values, at, exp2(load(values, at)))

    given = np.linspace(-100, 100, 4096, dtype=np.float32)
    each(found := given.copy())
    np.testing.assert_allclose(found, np.exp2(given.astype(float).clip(-60, 60)), rtol=4e-6)


@pytest.mark.parametrize("transposed", [False, True])
def test_multiply(transposed):
    left, right, out = directions(8, 21, 0), directions(21, 80, 1), np.zeros((8, 96), np.float32)
    given = (np.ascontiguousarray(left.T), 1, 8) if transposed else (left, 21, 1)
    product(*given, right, out, (7, 21, 80))
    np.testing.assert_allclose(out[:7, :80], left[:7].astype(float) @ right, atol=1e-6)
    assert not out[:, 80:].any()


@numba.njit
def product(left, across, along, right, out, shape):
    multiply(left, across, along, right, out, shape)


def test_a_batch_takes_one_adagrad_step_down_the_loss():
    random, users, items = np.random.default_rng(0), directions(7, 80, 1), directions(300, 80, 2)
    pairs = np.column_stack([np.repeat(range(6), [1, 2, 3, 5, 9, 30]), random.integers(300, size=50)]).astype(np.uint16)
    bias, offsets = random.normal(size=(2, 300)).astype(np.float32)
    blocks, batch = [(it.copy(), np.full((len(it), 1), 0.5, np.float32)) for it in (users, items)], new_batch(80)
    noise, steps = (bias, np.arange(300) / 300, offsets), new_steps(items, BATCH * MAX_RUN)
    scalars = np.float32(BITS * SCALE), np.float32(0.3), np.uint64(5), np.zeros(1, np.bool_)
    loss = train_ranking(pairs, *blocks, noise, *scalars, batch, steps)

    drawn, (u, v), expected = batch.drawn, (it.astype(float) for it in (users, items)), 0
    assert np.all(np.abs(drawn / 300 - (np.arange(256) + 0.5) / 256) < 1 / 300 + 0.5 / 256)
    user_steps, item_steps = np.zeros_like(u), np.zeros_like(v)
    for user, item in pairs:
        rivals = np.append(item, drawn)
        masses = np.exp(SCALE * v[rivals] @ u[user] + np.append(bias[item], offsets[drawn]) / BITS)
        pulls = np.eye(len(rivals))[0] - masses / masses.sum()
        expected -= np.log(masses[0] / masses.sum())
        user_steps[user] += pulls @ v[rivals]
        np.add.at(item_steps, rivals, np.outer(pulls, u[user]))
    assert loss == pytest.approx(expected, rel=1e-5)
    for (rows, state), before, step in zip(blocks, (u, v), (user_steps, item_steps), strict=True):
        across = step - before * np.sum(step * before, axis=1, keepdims=True)
        squares = 0.5 + np.sum(across**2, axis=1, keepdims=True)
        np.testing.assert_allclose(state, squares, rtol=1e-4)
        np.testing.assert_allclose(rows, unit(before + 0.3 * across / np.sqrt(squares)), atol=1e-5)
    assert np.all(steps.sum_of == -1)


def test_fold_in():
    means, batch = directions(BATCH + 3, 32, 0) / 2, new_batch(32, 48)
    means[5], batch.negatives[:], batch.offsets[:] = 0, directions(48, 32, 1), np.linspace(-2, 2, 48)
    batch.turned[:, :48] = batch.negatives.T
    fold_in(found := means.copy(), np.float32(BITS * SCALE), np.float32(1.2), 3, batch)
    expected = unit(means := np.delete(means, 5, axis=0).astype(float))
    for _ in range(3):
        masses = np.exp(SCALE * expected @ batch.negatives.T + batch.offsets / BITS)
        expected = unit(expected + 1.2 * (means - masses / masses.sum(axis=1, keepdims=True) @ batch.negatives))
    np.testing.assert_allclose(np.delete(found, 5, axis=0), expected, atol=1e-4)
    assert not found[5].any()


@pytest.mark.parametrize("spread", [1, 1e-3, 0], ids=["apart", "closer than a byte can tell", "tied"])
def test_bytes_rule_out_no_row_that_belongs_in_a_list(spread):
    rows, query = directions(1, 38, 0) + spread * directions(1000, 38, 1), 9 * directions(1, 38, 2)
    positions, excluded, allowed = np.arange(1, 1000, 2), np.arange(0, 1000, 7), np.arange(1000) % 5 > 0
    kept = np.setdiff1d(positions[allowed[positions]], [3, *excluded])
    scores = np.sum(rows[kept].astype(float) * query, axis=1).astype(np.float32)
    for k in (1, 20, 5000):
        found, best = (
            ByteIndex(rows, positions).best(query, 3, excluded, allowed, k),
            np.argsort(-scores, kind="stable")[:k],
        )
        assert (found[0].tolist(), found[1].tolist()) == (kept[best].tolist(), scores[best].tolist())
