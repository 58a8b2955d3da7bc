import heapq
import itertools
import math
from collections import defaultdict
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from plain import clip_if_wild, move_together
from scipy.optimize import approx_fprime
from scipy.special import expit

import neembed as ne
from neembed.kernels.hierarchical import mixed_share, train_tree
from neembed.kernels.huffman import huffman_tree
from neembed.kernels.tiles import zero_rows
from neembed.objectives.skip_gram import SkipGram
from neembed.training.grid import Layout

FIBONACCI = np.round(((1 + 5**0.5) / 2) ** np.arange(1, 101) / 5**0.5)


def path(links, leaf):
    """The (inner node, sign) of each branch from the leaf up."""
    steps, link = [], links[leaf]
    while link:
        steps.append((abs(link) - 1, np.sign(link)))
        link = links[(len(links) + 1) // 2 + abs(link) - 1]
    return steps


def likelihood(links, leaf, inner, centre):
    return np.prod([expit(sign * inner[node] @ centre) for node, sign in path(links, leaf)])


def least_total_length(counts):
    heap, total = sorted(counts), 0
    while len(heap) > 1:
        joined = heapq.heappop(heap) + heapq.heappop(heap)
        total += joined
        heapq.heappush(heap, joined)
    return total


@pytest.mark.parametrize("seed", range(10))
def test_codes_are_optimal(seed):
    random = np.random.default_rng(seed)
    counts = np.floor(random.pareto(0.7, random.integers(1, 200)))
    links, depth = huffman_tree(counts)
    lengths = [len(path(links, leaf)) for leaf in range(len(counts))]
    assert counts @ lengths == least_total_length(counts.tolist())
    assert depth == max(lengths)


def test_zero_counts_keep_the_tree_shallow():
    assert huffman_tree(np.zeros(1024))[1] == 10


@pytest.mark.parametrize("blocks", [1, 2, 5, 37])
def test_leaf_probabilities_sum_to_one_over_both_levels(blocks):
    random = np.random.default_rng(0)
    layout = Layout(counts := random.pareto(1, 37), blocks)
    objective = SkipGram(4, 0.025, counts, negative=0, ns_exponent=1, hierarchical=True)
    objective.prepare(SimpleNamespace(layout=layout, seed=0))
    centre, top, total = random.normal(size=4), random.normal(size=(blocks - 1, 4)), 0
    for block, size in enumerate(np.diff(layout.offsets)):
        inner = random.normal(size=(size - 1, 4))
        within = sum(likelihood(objective._trees[block][0], leaf, inner, centre) for leaf in range(size))
        total += likelihood(objective._top_tree[0], block, top, centre) * within
    assert total == pytest.approx(1)


def golden_order(count):
    leap = next(leap for leap in itertools.count(int(count * (5**0.5 - 1) / 2)) if math.gcd(leap, count) == 1)
    return np.arange(count) * leap % count


def plain_softmax(pairs, inputs, frozen, inner, links, rate):
    """Fours by leaf, in golden-ratio order. Each is scored, then moves with its nodes from the bottom up."""
    pairs, loss = pairs[golden_order(len(pairs))], 0
    pairs = pairs[np.argsort(pairs[:, 1], kind="stable")] if rate < 0.06 else pairs
    for first in 4 * golden_order(-(-len(pairs) // 4)):
        batch = pairs[first : first + 4]
        steps, scores = defaultdict(partial(np.zeros, len(batch))), []
        for lane, (centre, leaf) in enumerate(batch):
            for node, sign in path(links, leaf):
                scores.append(sign * inner[node] @ inputs[centre])
                right = expit(scores[-1].clip(-8, 8))
                steps[node][lane] = rate * sign * (1 - right)
                loss -= np.log(right)
        move_together(inputs, batch[:, 0], inner, sorted(steps.items()), np.flatnonzero(frozen))
        clip_if_wild(scores, rate, (inputs, batch[:, 0], np.flatnonzero(frozen)), (inner, list(steps), []))
    return loss


@pytest.mark.parametrize("width", [1, 16, 32, 130])
@pytest.mark.parametrize("counts", [np.ones(1), np.ones(2), np.arange(50.0), FIBONACCI], ids=len)
@pytest.mark.parametrize(
    ("count", "rate", "scale"), [(0, 0.02, 0.5), (3, 0.02, 0.5), (101, 0.02, 0.5), (50, 0.07, 0.5), (7, 0.02, 8)]
)
def test_the_update_is_that_of_plain_numpy(width, counts, count, rate, scale):
    random = np.random.default_rng(0)
    links, depth = huffman_tree(counts)
    assert depth > 64 or counts is not FIBONACCI
    inputs, inner = zero_rows(20, width), zero_rows(len(counts) - 1, width)
    for rows in (inputs, inner):
        rows[:, :width] = scale * random.normal(size=(len(rows), width)) / width**0.25
    pairs = random.integers([20, len(counts)], size=(count, 2)).astype(np.int32)
    plain_inputs, plain_inner, frozen = inputs.astype(float), inner.astype(float), np.arange(20) % 5 == 0
    expected_loss = plain_softmax(pairs, plain_inputs, frozen, plain_inner, links, rate)

    loss = train_tree(pairs, inputs, frozen, inner, links, depth, np.float32(rate), np.zeros(1, bool))
    np.testing.assert_allclose(inputs, plain_inputs, atol=2e-4 * scale)
    np.testing.assert_allclose(inner, plain_inner, atol=2e-4 * scale)
    # At the score limit, the sigmoid's error of 1e-5 is 0.3% of the loss.
    assert loss == pytest.approx(expected_loss, rel=1e-3 if scale < 1 else 5e-3)


def test_a_small_step_follows_the_gradient_of_the_likelihood():
    (links, depth), random = huffman_tree(np.arange(1.0, 8)), np.random.default_rng(0)
    inputs, inner, pairs = zero_rows(6, 16), zero_rows(6, 16), random.integers([6, 7], size=(9, 2)).astype(np.int32)
    inputs[:], inner[:] = 0.4 * random.normal(size=(2, 6, 16))
    before = np.stack([inputs, inner]).astype(np.float64)

    def loss(flat):
        centres, nodes = flat.reshape(before.shape)
        return -sum(np.log(likelihood(links, leaf, nodes, centres[centre])) for centre, leaf in pairs)

    train_tree(pairs, inputs, np.zeros(6, bool), inner, links, depth, np.float32(1e-3), np.zeros(1, bool))
    np.testing.assert_allclose(
        (before - [inputs, inner]).ravel() / 1e-3, approx_fprime(before.ravel(), loss, 1e-6), atol=0.01
    )


def test_a_high_rate_does_not_diverge():
    star = ne.Graph.from_edges([(0, leaf) for leaf in range(1, 400)])
    losses = ne.DeepWalk(loss="hs", learning_rate=0.35, num_walks=2, walk_length=20).fit(star).history_["loss"]
    assert losses.iloc[-1] < 4.5  # half of the contexts are the hub, and the rest take log(399) more


def test_the_top_tree_meets_every_pair_once_and_each_share_has_every_block():
    pairs = np.column_stack([np.arange(100), np.zeros(100)]).astype(np.int32)
    bounds = np.array([[0, 40, 50], [50, 50, 50], [50, 100, 100]])  # rows 40 to 49 only take negatives
    shares = [mixed_share(pairs, bounds, share) for share in range(3)]
    assert sorted(np.concatenate(shares).tolist()) == [[c, 0] for c in range(40)] + [[c, 2] for c in range(50, 100)]
    assert all(np.bincount(share[:, 1]) == pytest.approx([40 / 3, 0, 50 / 3], abs=1) for share in shares)


def test_sorted_leaves_do_not_pull_the_tree_towards_the_last():
    links, depth = huffman_tree(np.ones(2))
    inputs, inner = zero_rows(1, 1), zero_rows(1, 1)
    inputs[0, 0] = 1
    pairs = np.repeat(np.array([[0, 0], [0, 1]], np.int32), [3000, 1000], axis=0)
    train_tree(pairs, inputs, np.ones(1, bool), inner, links, depth, np.float32(0.02), np.zeros(1, bool))
    assert likelihood(links, 0, inner, inputs[0]) == pytest.approx(0.75, abs=0.03)
