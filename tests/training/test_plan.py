"""The episodes that a large model gets by default."""

import numpy as np
import pytest

import neembed as ne

RING = ne.Graph.from_edges([(node, (node + 1) % 600) for node in range(600)])


@pytest.fixture(autouse=True)
def every_model_is_large(monkeypatch):
    monkeypatch.setattr("neembed.training.plan._SMALL_MODEL_BYTES", 0)


def pairs_a_node(**parameters):
    return ne.DeepWalk(blocks=2, **parameters).fit(RING).history_["pairs"].to_numpy() / RING.num_nodes


def test_a_long_run_starts_with_short_episodes_and_goes_on_with_packed_ones():
    """Long ones at the start cost a sparse graph a fifth of its link MRR."""
    pairs = pairs_a_node()
    assert pairs[0] < 40
    assert np.all(np.diff(pairs[:8]) > 0)
    assert np.all(pairs[8:] > 250)


@pytest.mark.parametrize("parameters", [{"num_walks": 1}, {"num_walks": 4, "loss": "hs"}])
def test_a_short_run_or_a_softmax_keeps_to_plain_episodes(parameters):
    pairs = pairs_a_node(**parameters)
    assert pairs == pytest.approx(np.full(len(pairs), 90), rel=0.2)
