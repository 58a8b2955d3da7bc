"""The kernel against plain NumPy, in float64."""

import itertools

import numpy as np
import pytest
from plain import clip_if_wild, move_together
from scipy.optimize import approx_fprime
from scipy.special import expit

from neembed.kernels.alias import alias_tables, draw_alias
from neembed.kernels.jit import kernel
from neembed.kernels.negative_sampling import train_negative_sampling
from neembed.kernels.streams import random_bits
from neembed.kernels.tiles import aligned, padded

ROWS, RATE, KEY = 40, 0.1, np.uint64(7)
TABLE = alias_tables(np.arange(1.0, ROWS + 1), np.array([0, ROWS]))


@kernel
def noise_draw(table, key, counter):
    return draw_alias(table, 0, len(table), random_bits(key, counter))


def random_rows(width, seed, scale=1.0):
    rows = np.zeros((ROWS, padded(width)), np.float32)
    rows[:, :width] = scale * np.random.default_rng(seed).normal(size=(ROWS, width)) / width**0.25
    return aligned(rows)


def in_batches(pairs):
    count = len(pairs) // 8
    whole, rest = pairs[: 8 * count], pairs[8 * count :]
    return [whole[first::count] for first in range(count)] + [rest] * bool(len(rest))


def plain_batch(batch, noise, inputs, outputs, pulls, frozen_inputs, frozen_outputs):
    """Score all, then move fours: each with its context, then all with each negative. Returns the loss."""
    centres, contexts = batch.T
    own_scores, counted = np.sum(inputs[centres] * outputs[contexts], axis=1) * pulls, contexts[:, None] != noise
    noise_scores = inputs[centres] @ outputs[noise].T * counted
    right = expit(own_scores.clip(-8, 8)) if pulls else np.ones(len(batch))
    wrong = expit(noise_scores.clip(-8, 8)) * counted
    rates = RATE / np.sum(centres[:, None] == centres, axis=1)
    pull_steps, push_steps = rates * (1 - right), -rates[:, None] * wrong
    for four in (slice(0, 4), slice(4, 8)):
        own = zip(contexts[four], np.diag(pull_steps[four]), strict=True) if pulls else []
        rows_and_steps = [*own, *zip(noise, push_steps[four].T, strict=True)]
        move_together(inputs, centres[four], outputs, rows_and_steps, frozen_inputs, frozen_outputs)
    met = np.append(contexts, noise) if pulls else noise
    scores = np.append(own_scores, noise_scores)
    clip_if_wild(scores, RATE, (inputs, centres, frozen_inputs), (outputs, met, frozen_outputs))
    return -np.log(right).sum() - np.log1p(-wrong).sum()


def plain_cell(pairs, split, inputs, outputs, negative, frozen_inputs=None, frozen_outputs=None):
    pulling, pushing = (in_batches(pairs), []) if split < 0 else (in_batches(pairs[:split]), in_batches(pairs[split:]))
    turns = [(index * len(pushing), False, batch) for index, batch in enumerate(pulling)]
    turns += [(index * len(pulling), True, batch) for index, batch in enumerate(pushing)]
    frozen = [[] if flags is None else np.flatnonzero(flags) for flags in (frozen_inputs, frozen_outputs)]
    loss, counter = 0, itertools.count()
    for _, only_pushes, batch in sorted(turns, key=lambda turn: turn[:2]):
        draws = negative if split < 0 or only_pushes else 0
        noise = np.array([noise_draw(TABLE, KEY, next(counter)) for _ in range(draws)], int)
        loss += plain_batch(batch, noise, inputs, outputs, not only_pushes, *frozen)
    return loss


def run(pairs, split, inputs, outputs, negative, frozen_inputs=None, frozen_outputs=None, stop=False):
    frozen, rate = (frozen_inputs, frozen_outputs), np.float32(RATE)
    return train_negative_sampling(pairs, split, inputs, outputs, *frozen, TABLE, negative, rate, KEY, np.array([stop]))


def random_pairs(count):
    return np.random.default_rng(count).integers(ROWS, size=(count, 2)).astype(np.int32)


def assert_matches(pairs, split, inputs, outputs, negative, *frozen):
    plain_inputs = inputs.astype(np.float64)
    plain_outputs = plain_inputs if outputs is inputs else outputs.astype(np.float64)
    expected_loss = plain_cell(pairs, split, plain_inputs, plain_outputs, negative, *frozen)
    loss = run(pairs, split, inputs, outputs, negative, *frozen)
    np.testing.assert_allclose(inputs, plain_inputs, atol=1e-4)
    np.testing.assert_allclose(outputs, plain_outputs, atol=1e-4)
    assert loss == pytest.approx(expected_loss, rel=5e-3)


@pytest.mark.parametrize("width", [1, 7, 16, 130])
@pytest.mark.parametrize("negative", [1, 2, 5, 12])
@pytest.mark.parametrize("count", [0, 1, 9, 100])
def test_any_width_and_number_of_negatives(width, negative, count):
    inputs, outputs = random_rows(width, 0), random_rows(width, 1)
    assert_matches(random_pairs(count), -1, inputs, outputs, negative)
    assert not inputs[:, width:].any()
    assert not outputs[:, width:].any()


def test_a_small_step_follows_the_gradient_of_the_papers_loss():
    centres, contexts = np.arange(8), np.arange(8, 16)
    noise = np.full(3, ROWS - 1)
    table = alias_tables(np.eye(ROWS)[-1], np.array([0, ROWS]))  # it draws only the last row
    before = np.stack([random_rows(16, 0), random_rows(16, 1)]).astype(np.float64)

    def loss(rows):
        inputs, outputs = rows[0, centres], rows[1]
        return (
            -np.log(expit(np.sum(inputs * outputs[contexts], axis=1))).sum()
            - np.log(expit(-inputs @ outputs[noise].T)).sum()
        )

    inputs, outputs, pairs = (
        random_rows(16, 0),
        random_rows(16, 1),
        np.column_stack([centres, contexts]).astype(np.int32),
    )
    train_negative_sampling(pairs, -1, inputs, outputs, None, None, table, 3, np.float32(1e-3), KEY, np.array([False]))
    gradient = approx_fprime(before.ravel(), lambda flat: loss(flat.reshape(before.shape)), 1e-6)
    np.testing.assert_allclose((before - [inputs, outputs]).ravel() / 1e-3, gradient, atol=0.03)


def test_scores_beyond_the_limit():
    assert_matches(random_pairs(8), -1, random_rows(32, 0, scale=3), random_rows(32, 1, scale=3), 5)


@pytest.mark.parametrize("split", [-1, 16])
@pytest.mark.parametrize("one_matrix", [False, True])
def test_long_rows_are_clipped_unless_frozen(split, one_matrix):
    inputs, frozen = random_rows(88, 0), np.arange(ROWS) == 39
    outputs = inputs if one_matrix else random_rows(88, 1)
    pairs = random_pairs(32)
    pairs[:2] = [39, 38], [37, 36]
    inputs[[37, 39]] *= 40
    outputs[[36, 38]] *= 40
    assert_matches(pairs, split, inputs, outputs, 3, frozen, frozen if one_matrix else None)
    assert np.linalg.norm(inputs[39]) > 100
    assert np.linalg.norm([inputs[37], outputs[36], outputs[38]], axis=1).max() < 10


def test_a_row_that_a_batch_names_many_times_loses_no_update():
    assert_matches(np.full((16, 2), 39, np.int32), -1, random_rows(80, 0), random_rows(80, 1), 5)


@pytest.mark.parametrize("split", [0, 5, 50, 99, 100])
@pytest.mark.parametrize("one_matrix", [False, True])
def test_spread_negatives(split, one_matrix):
    pairs, inputs = random_pairs(100), random_rows(88, 0)
    pairs[split:, 1] = pairs[split:, 0] if one_matrix else -1
    assert_matches(pairs, split, inputs, inputs if one_matrix else random_rows(88, 1), 3)


@pytest.mark.parametrize("one_matrix", [False, True])
def test_frozen_rows_keep_their_bits(one_matrix):
    inputs, frozen = random_rows(88, 0), np.arange(30) % 2 == 0
    before = inputs.copy()
    outputs = inputs if one_matrix else random_rows(88, 1)
    assert_matches(
        random_pairs(400), 200 if one_matrix else -1, inputs, outputs, 3, frozen, frozen if one_matrix else None
    )
    assert np.flatnonzero((inputs == before).all(axis=1)).tolist() == list(range(0, 30, 2))


def test_the_stop_flag_ends_it():
    inputs = random_rows(16, 0)
    run(random_pairs(100), -1, inputs, random_rows(16, 1), 5, stop=True)
    np.testing.assert_array_equal(inputs, random_rows(16, 0))
