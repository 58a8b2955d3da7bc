"""The episodes that a large model gets, and their memory."""

import json
from pathlib import Path

import numpy as np
import pytest
from samples import bits

import neembed as ne
from neembed.runtime.cluster.placement import bytes_on_each

RING = ne.Graph.from_edges([(node, (node + 1) % 600) for node in range(600)])


@pytest.fixture
def every_model_is_large(monkeypatch):
    monkeypatch.setattr("neembed.training.plan._SMALL_MODEL_BYTES", 0)


def pairs_a_node(**parameters):
    return ne.DeepWalk(blocks=2, **parameters).fit(RING).history_["pairs"].to_numpy() / RING.num_nodes


@pytest.mark.parametrize(("episode_size", "longest"), [(None, 490), (600 * 200, 200), (600 * 700, 700)])
def test_a_long_run_starts_with_short_episodes(every_model_is_large, episode_size, longest):
    """Long ones at the start cost a sparse graph a fifth of its link MRR."""
    pairs = pairs_a_node(episode_size=episode_size)
    assert pairs[0] < longest / 10
    assert np.all(np.diff(pairs[:8]) > 0)
    assert pairs[8:] == pytest.approx(np.full(len(pairs) - 8, longest), rel=0.2)


@pytest.mark.parametrize("parameters", [{"num_walks": 1}, {"num_walks": 4, "loss": "hs"}])
def test_a_short_run_or_a_softmax_keeps_to_plain_episodes(every_model_is_large, parameters):
    pairs = pairs_a_node(**parameters)
    assert pairs == pytest.approx(np.full(len(pairs), 90), rel=0.2)


def test_packed_sequences_go_on_from_within_the_ramp(every_model_is_large, tmp_path):
    walks, model = (
        ne.random_walks(RING).compute(),
        ne.Word2Vec(blocks=2, sample=0, epochs=2, sequence_vectors=True, dim=16),
    )
    expected = bits(model.fit(walks))
    model.fit(walks, checkpoint=tmp_path, callbacks=[lambda record: record["episode"] == 2])
    assert json.loads((tmp_path / "checkpoint.json").read_text())["stages"]["0"]["packed"]
    assert bits(model.set_params(threads=1).fit(walks, checkpoint=tmp_path)) == expected


def test_the_largest_benchmark_is_not_refused(monkeypatch):
    """Six workers of 1.2 GB each have about 365 MiB left beside its graph, and it needs less."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    from cost_model import plan_of

    size, _, _ = plan_of(ne.DeepWalk(dim=16, num_walks=1, walk_length=10, window=3), 4 * 10**6)
    assert 300 < bytes_on_each(size.footprint(), 6) / 2**20 < 365
