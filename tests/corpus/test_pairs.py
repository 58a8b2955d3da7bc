"""The pairs that each corpus gives the shards, read back from the grid's cells."""

from collections import Counter
from contextlib import closing
from functools import partial

import numpy as np
import pytest

import neembed as ne
from neembed.base.threads import Pool
from neembed.corpus.edge_draws import EdgeCorpus
from neembed.corpus.sequences import SequenceCorpus, encode_iterable
from neembed.corpus.windows import expected_pairs
from neembed.objectives.skip_gram import SkipGram, noise_weights
from neembed.runtime import ThreadRuntime
from neembed.training.trainer import GridOptions, Trainer


@pytest.fixture
def pool():
    with closing(Pool(2)) as pool:
        yield pool


def edge_corpus(arcs, draws, one_matrix):
    shards = ne.Graph.from_edges(arcs, directed=True).shards
    arriving = shards.in_weights()
    return EdgeCorpus(shards, arriving, draws, 2 * len(arcs), noise_weights(arriving, 0.75), one_matrix)


def episodes_of(corpus, pool, *, blocks, episode_size=None, one_matrix=False):
    """For each episode, its (centre, context) pairs and its (centre, block) takers of spread negatives."""
    objective = SkipGram(8, 0.025, corpus.counts, 5, 0.75, False, one_matrix)
    grid = Trainer(corpus, objective, GridOptions(0, blocks, episode_size), None, 0).grid
    names = [[*grid.layout.tokens(at).tolist(), *(f"#{s}" for s in grid.layout.sequences(at))] for at in range(blocks)]
    feed, lend = corpus.feed(grid), partial(np.empty, dtype=np.uint8)
    for episode in range(grid.episodes.number):
        pairs, takers = Counter(), Counter()
        by_slot = feed.expand(feed.bag(episode, 2).compute(), episode, range(blocks), pool, lend)
        for cells, (rows, bounds) in zip(grid.cells, by_slot, strict=True):
            for turn, index in np.ndindex(grid.rounds, len(cells)):
                (i, j), (start, split, end) = cells[index], bounds[turn, index]
                pairs.update((names[i][centre], names[j][context]) for centre, context in rows[start:split])
                takers.update((names[i][centre], j) for centre in rows[split:end, 0])
        yield pairs, takers, grid


def sequence_pairs(sequences, pool, *, epochs=1, window=1, sample=0, sequence_vectors=False, **grid):
    with closing(ThreadRuntime(2)) as disk, encode_iterable(sequences, 1, None, disk) as encoded:
        corpus = SequenceCorpus(encoded, disk, epochs, window, sample, sequence_vectors)
        return [pairs for pairs, _, _ in episodes_of(corpus, pool, **grid)]


@pytest.mark.parametrize("episode_size", [None, 333])
def test_cutting_sequences_into_chunks_loses_and_invents_no_pair(pool, episode_size):
    sequences = [[], [0], [1, 2], [], list(range(3, 1500)), [5, 5, 5], *([n, n + 9] for n in range(200)), []]
    found = sequence_pairs(sequences, pool, epochs=2, blocks=3, sequence_vectors=True, episode_size=episode_size)
    expected = Counter((f"#{position}", token) for position, tokens in enumerate(sequences) for token in tokens)
    expected.update(
        pair for s in sequences for at in range(1, len(s)) for pair in [(s[at - 1], s[at]), (s[at], s[at - 1])]
    )
    assert sum(found, Counter()) == expected + expected


def test_the_radius_is_uniform(pool):
    found = sum(sequence_pairs([list(range(20_000))], pool, window=4, blocks=4), Counter())
    by_distance = Counter(context - centre for centre, context in found.elements())
    assert by_distance == pytest.approx({d: 20_000 * (5 - abs(d)) / 4 for d in (-4, -3, -2, -1, 1, 2, 3, 4)}, rel=0.04)
    assert found.total() == pytest.approx(expected_pairs(np.array([20_000]), 4), rel=0.01)


def test_expected_pairs_of_short_sequences():
    assert [expected_pairs(np.array([length]), 2) for length in (0, 1, 2, 3, 4)] == [0, 0, 2, 5, 8]


def test_subsampling_follows_word2vecs_formula(pool):
    found = sum(
        sequence_pairs([[0] * 9 + [n] for n in range(1, 2001)], pool, sample=0.009, blocks=2, sequence_vectors=True),
        Counter(),
    )
    kept = Counter(token for centre, token in found.elements() if isinstance(centre, str))
    assert kept.pop(0) / 18_000 == pytest.approx(0.1 + 0.01, abs=0.008)  # sqrt(r) + r, with r = 0.009 / 0.9
    assert kept.total() == 2000


def test_episodes_of_sorted_input_mix_its_topics(pool):
    found = sequence_pairs([[0, 1] * 5] * 2000 + [[2, 3] * 5] * 2000, pool, blocks=1, episode_size=9000)
    assert len(found) == 11
    assert all(0.3 < 2 * pairs[0, 1] / pairs.total() < 0.7 for pairs in found[3:])  # after the short ones


ARCS = [(0, 1, 1), (1, 0, 2), (1, 2, 3), (2, 2, 4), (3, 4, 5), (2, 4, 5)]


@pytest.mark.parametrize("blocks", [1, 2, 5])
@pytest.mark.parametrize(
    ("one_matrix", "weights"),
    [
        (False, {(a, b): weight for a, b, weight in ARCS}),
        (True, {(0, 1): 3, (1, 0): 3, (1, 2): 3, (2, 1): 3, (3, 4): 5, (4, 3): 5, (2, 4): 5, (4, 2): 5}),
    ],
)
def test_edges_are_drawn_by_weight_and_negatives_are_spread_by_noise(pool, blocks, one_matrix, weights):
    corpus = edge_corpus([(*arc, weight) for arc, weight in weights.items()], 50_001, one_matrix)
    pairs, takers, grids = zip(*episodes_of(corpus, pool, blocks=blocks, one_matrix=one_matrix), strict=True)
    pairs, takers, total = sum(pairs, Counter()), sum(takers, Counter()), sum(weights.values())
    assert pairs.total() == 50_001
    assert pairs == pytest.approx({arc: 50_001 * weight / total for arc, weight in weights.items()}, rel=0.02)

    leaving, arriving = (np.bincount(ends, list(weights.values()), 5) for ends in zip(*weights, strict=True))
    noise = arriving**0.75 / np.sum(arriving**0.75)
    for node, block in np.ndindex(5, blocks):
        expected = 50_001 * leaving[node] / total * noise[grids[0].layout.tokens(block)].sum()
        assert takers[node, block] == pytest.approx(expected, abs=50)


def test_few_draws_among_many_edges_still_go_by_weight(pool):
    arcs = [(node, node + 1, 300 if node == 77 else 1) for node in range(701)]
    corpus = edge_corpus(arcs, 2000, one_matrix=False)
    pairs = sum((pairs for pairs, _, _ in episodes_of(corpus, pool, blocks=1, episode_size=10)), Counter())
    assert pairs.pop((77, 78)) == 600
    assert pairs.total() == 1400
    assert {target - source for source, target in pairs} == {1}
    assert len(pairs) > 550  # of 700, each drawn twice on average
