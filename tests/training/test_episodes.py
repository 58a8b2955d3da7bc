"""The episodes that a run gets, and their memory."""

from pathlib import Path

import numpy as np
import pytest
from samples import bits, model_and_data

import neembed as ne
from neembed.runtime.cluster.placement import bytes_on_each
from neembed.training.grid import NO_ROW, Episodes, Layout

RING = ne.Graph.from_edges([(node, (node + 1) % 600) for node in range(600)])


@pytest.mark.parametrize(
    ("episode_size", "short", "long"), [(None, 100, 209), (600 * 50, 50, 50), (600 * 400, 100, 400)]
)
def test_a_long_run_starts_with_short_episodes(episode_size, short, long):
    """Long ones at the start cost a sparse graph a fifth of its link MRR."""
    pairs = ne.DeepWalk(dim=16, blocks=2, episode_size=episode_size).fit(RING).history_["pairs"].to_numpy() / 600
    assert pairs == pytest.approx([short] * 8 + [long] * (len(pairs) - 8), rel=0.07)


@pytest.mark.parametrize("per_row", [30, 900, 9000])
def test_no_size_of_model_changes_the_episodes_much(per_row):
    """As a model of 128 columns grows, 64 MB of pairs gives way to as much as the model."""
    firsts, lasts = [], []
    for rows in (1000 * 1.05 ** np.arange(200)).astype(int).tolist():
        episodes = Episodes.choose(per_row * rows, rows, max(2**26, 1024 * rows) // 6, None, per_row * rows)
        lengths = [len(episodes.part_of(per_row * rows, it)) / rows for it in range(episodes.number)]
        assert sum(lengths) == pytest.approx(per_row)
        firsts, lasts = [*firsts, lengths[0]], [*lasts, lengths[-1]]
    assert max(firsts) <= 100
    assert np.abs(np.diff(np.log(lasts))).max() < 0.15


@pytest.mark.parametrize("name", ["node2vec-both", "word2vec-sequences", "line-both"])
def test_blocks_too_large_for_16_bits_give_the_same_vectors(monkeypatch, name):
    model, data = model_and_data(name)
    expected = bits(model.fit(data))
    monkeypatch.setattr("neembed.training.grid._MAX_NARROW_ROWS", 0)
    assert bits(model.fit(data)) == expected


def test_a_side_of_the_layout_keeps_its_tokens_in_their_blocks():
    layout = Layout(np.array([9.0, 8, 7, 6, 5, 4]), 2)
    side = layout.only(np.array([False, True, True, False, True, True]))
    assert [layout.tokens(block).tolist() for block in (0, 1)] == [[0, 3, 4], [1, 2, 5]]
    assert [side.tokens(block).tolist() for block in (0, 1)] == [[4], [1, 2, 5]]
    assert side.codes.tolist() == [NO_ROW, 0b01, 0b11, NO_ROW, 0b00, 0b101]


def test_the_largest_benchmark_is_not_refused(monkeypatch):
    """Six workers of 1.2 GB each have about 365 MiB left beside its graph, and it needs less."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    from cost_model import plan_of

    trainer, _, _ = plan_of(ne.DeepWalk(dim=16, num_walks=1, walk_length=10, window=3), 4 * 10**6)
    assert 300 < bytes_on_each(trainer.footprint, 6) / 2**20 < 365


def test_sequences_are_cut_into_episodes_as_walks_are():
    walked = ne.DeepWalk(dim=16, num_walks=2, window=5).fit(RING).history_["pairs"]
    read = ne.Word2Vec(dim=16, epochs=1, sample=0).fit(ne.random_walks(RING, num_walks=2)).history_["pairs"]
    assert read.tolist() == pytest.approx(walked.tolist(), rel=0.2)


def test_a_long_tail_of_rare_words_does_not_lengthen_the_episodes():
    """If it did, a text's common words would share a quarter fewer neighbours with gensim's."""
    common = np.random.default_rng(0).integers(100, size=(500, 40)).tolist()
    rare = np.arange(100, 4100).reshape(-1, 2).tolist()
    model = ne.Word2Vec(dim=16, epochs=3, sample=0, min_count=1)
    assert max(model.fit(common + rare).history_["pairs"]) < 1.5 * max(model.fit(common).history_["pairs"]) < 50_000
