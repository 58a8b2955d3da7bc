"""The episodes that a large model gets."""

import json

import numpy as np
import pytest
from samples import bits

import neembed as ne

RING = ne.Graph.from_edges([(node, (node + 1) % 600) for node in range(600)])


@pytest.fixture(autouse=True)
def every_model_is_large(monkeypatch):
    monkeypatch.setattr("neembed.training.plan._SMALL_MODEL_BYTES", 0)


def pairs_a_node(**parameters):
    return ne.DeepWalk(blocks=2, **parameters).fit(RING).history_["pairs"].to_numpy() / RING.num_nodes


@pytest.mark.parametrize(("episode_size", "longest"), [(None, 490), (600 * 200, 200), (600 * 700, 700)])
def test_a_long_run_starts_with_short_episodes(episode_size, longest):
    """Long ones at the start cost a sparse graph a fifth of its link MRR."""
    pairs = pairs_a_node(episode_size=episode_size)
    assert pairs[0] < longest / 10
    assert np.all(np.diff(pairs[:8]) > 0)
    assert pairs[8:] == pytest.approx(np.full(len(pairs) - 8, longest), rel=0.2)


@pytest.mark.parametrize("parameters", [{"num_walks": 1}, {"num_walks": 4, "loss": "hs"}])
def test_a_short_run_or_a_softmax_keeps_to_plain_episodes(parameters):
    pairs = pairs_a_node(**parameters)
    assert pairs == pytest.approx(np.full(len(pairs), 90), rel=0.2)


def test_packed_sequences_go_on_from_within_the_ramp(tmp_path):
    walks, model = (
        ne.random_walks(RING).compute(),
        ne.Word2Vec(blocks=2, sample=0, epochs=2, sequence_vectors=True, dim=16),
    )
    expected = bits(model.fit(walks))
    model.fit(walks, checkpoint=tmp_path, callbacks=[lambda record: record["episode"] == 2])
    assert json.loads((tmp_path / "checkpoint.json").read_text())["stages"]["0"]["packed"]
    assert bits(model.set_params(threads=1).fit(walks, checkpoint=tmp_path)) == expected
