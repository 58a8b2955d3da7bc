"""ComplEx's step against the numerical gradient of its loss, in float64."""

import numpy as np
import pytest
from scipy.special import logsumexp

from neembed.kernels.tiles import zero_rows
from neembed.kernels.triples import Side, train_triples
from neembed.objectives.complex import Triples
from neembed.objectives.sampled_softmax import new_batch, new_steps, noise_by_block
from neembed.training.grid import Layout

REAL, IMAGINARY = [0, 5, 17], [32, 37, 49]  # in both tiles of each half
TRIPLES = np.array([(0, 1, 0), (0, 2, 1), (3, 3, 2), (1, 0, 0), (4, 1, 3), (0, 1, 2)], np.int32)
PENALTY, RATE, STATE = 0.05, 0.3, 2


def side(count, negatives, random):
    rows, counts = zero_rows(count, 64), np.arange(count, 0.0, -1)
    rows[:, REAL + IMAGINARY] = random.normal(0, 0.7, (count, 6))
    (noise,) = noise_by_block(Layout(counts, 1), counts, 0.5, 0.25, negatives)
    return Side(rows, np.full((count, 1), STATE, np.float32), *noise, new_steps(rows, 1024))


def losses(values, sides, drawn):
    """That of the tails, and the whole. The first table has the heads, and may have the tails too."""
    *entities, relations = (it[:, :3] + 1j * it[:, 3:] for it in values)
    heads, tails, nats, of_tails, rest = entities[0], entities[-1], np.log(2), 0, 0
    for h, t, r in TRIPLES:
        scores, own = (heads[h] * relations[r] @ it.conj().T for it in (tails, heads[h]))
        absent = {t, h} if heads is tails else {t}
        logits = [scores[t].real + nats * sides[-2].bias[t]]
        logits += [scores[it].real + nats * sides[-2].offsets[it] for it in drawn[0] if it not in absent]
        if not (heads is tails and h == t):
            logits.append(own.real + nats * sides[0].bias[h])
        of_tails += logsumexp(logits) - logits[0]
        scores = (relations @ (heads[h] * tails[t].conj())).real
        logits = [scores[r] + nats * sides[-1].bias[r], *(scores + nats * sides[-1].offsets)[drawn[1][drawn[1] != r]]]
        rest += (logsumexp(logits) - logits[0]) / 4 + PENALTY * np.sum(np.abs([heads[h], tails[t], relations[r]]) ** 3)
    return of_tails, of_tails + rest


@pytest.mark.parametrize("blocks", [1, 2])
def test_a_batch_is_a_step_of_adagrad_on_the_loss(blocks):
    random, batches = np.random.default_rng(0), (new_batch(64), new_batch(64, 64))
    sides = [*(side(6, 256, random) for _ in range(blocks)), side(5, 64, random)]
    values = [it.rows[:, REAL + IMAGINARY].astype(float) for it in sides]
    settings = np.float32(PENALTY), np.float32(RATE), np.uint64(2**63), np.zeros(1, np.bool_)
    loss = train_triples(TRIPLES, sides[0], sides[-2], sides[-1], batches, *settings)

    drawn = [it.drawn for it in batches]
    before = losses(values, sides, drawn)
    assert loss == pytest.approx(before[0], rel=1e-4)
    for own, it in zip(values, sides, strict=True):
        gradient = np.empty_like(own)
        for at, value in np.ndenumerate(own.copy()):
            own[at] += 1e-6
            gradient[at], own[at] = (losses(values, sides, drawn)[1] - before[1]) / 1e-6, value
        state = STATE + np.square(gradient).sum(axis=1, keepdims=True)
        assert np.allclose(it.state, state, rtol=1e-3)
        assert np.allclose(it.rows[:, REAL + IMAGINARY], own - RATE * gradient / np.sqrt(state), atol=1e-4)
        assert not np.delete(it.rows, REAL + IMAGINARY, axis=1).any()


def test_copies_of_a_relation_count_by_the_gradient_that_they_met():
    objective = Triples(2, 0.5, 0, np.ones(1), relations=3)

    def table(values, state):
        rows, accumulators = objective.split(shared := zero_rows(4, 32))
        rows[:, 0], accumulators[:, 0] = values, state
        return shared

    copies = [table([5, 7, 1], [13, 12, 10]), table([9, 1, 1], [11, 10, 10])]
    merged = objective.merge(table([1, 1, 1], [10, 10, 10]), copies, [1, 1000])
    assert np.array_equal(merged, table([6, 7, 1], [14, 12, 10]))
