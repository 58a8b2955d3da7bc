import inspect

import numpy as np
import pytest
from sklearn.base import clone

import neembed as ne

GRAPH = ne.Graph.from_edges([(0, 1), (1, 2)])
COMMON = {
    "dim": 128,
    "loss": "ns",
    "negative": 5,
    "ns_exponent": 0.75,
    "learning_rate": 0.025,
    "seed": 0,
    "threads": None,
    "blocks": None,
    "episode_size": None,
}
WALKS = {"num_walks": 10, "walk_length": 80, "window": 10, "epochs": 1, "sample": 0}


@pytest.mark.parametrize(
    ("kind", "own"),
    [
        (ne.DeepWalk, WALKS),
        (ne.Node2Vec, {**WALKS, "p": 1, "q": 1}),
        (ne.LINE, {"order": "both", "edge_samples": None}),
        (ne.Word2Vec, {"window": 5, "epochs": "auto", "sample": "auto", "min_count": 1, "sequence_vectors": False}),
    ],
)
def test_defaults_and_scikit_learns_protocol(kind, own):
    assert kind().get_params() == COMMON | own
    assert set(inspect.signature(kind).parameters) == set(COMMON | own)
    model = clone(kind(dim="checked only by fit").set_params(seed=3))
    assert repr(model) == f"{kind.__name__}(dim='checked only by fit', seed=3)"
    with pytest.raises(TypeError, match="keywords only"):
        kind(GRAPH)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [("vector_size", "dim"), ("dimensions", "dim"), ("workers", "threads"), ("hs", "loss"), ("windw", "window")],
)
def test_another_tools_keyword_names_ours(theirs, ours):
    with pytest.raises(ne.InputError, match=f"'{theirs}'. Use {ours}"):
        ne.Node2Vec(**{theirs: 1})
    with pytest.raises(ne.InputError, match=f"Use {ours}"):
        ne.Node2Vec().set_params(**{theirs: 1})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[
            (name, 0)
            for name in (
                "dim",
                "negative",
                "learning_rate",
                "threads",
                "blocks",
                "episode_size",
                "num_walks",
                "window",
                "epochs",
                "p",
                "q",
            )
        ],
        *[("dim", value) for value in (1.5, "8", True, None)],
        *[("learning_rate", value) for value in (-1, np.nan, np.inf)],
        ("loss", "softmax"),
        ("walk_length", 1),
        ("sample", -1),
        ("seed", -1),
        ("ns_exponent", np.inf),
        ("blocks", 10**6),
    ],
)
def test_a_parameter_out_of_range(name, value):
    with pytest.raises(ne.InputError, match=name):
        ne.Node2Vec(**{name: value}).fit(GRAPH)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"dim": 7}, "even"),
        ({"loss": "hs"}, "one matrix"),
        ({"order": 1, "loss": "both"}, "one matrix"),
        ({"order": 3}, "order"),
        ({"order": True}, "order"),
        ({"edge_samples": 0}, "edge_samples"),
    ],
)
def test_lines_parameters(parameters, message):
    with pytest.raises(ne.InputError, match=message):
        ne.LINE(**parameters).fit(GRAPH)


@pytest.mark.parametrize(
    "options",
    [
        {"client": "tcp://127.0.0.1:1"},
        {"worker_addresses": ["a"]},
        {"progress": "yes"},
        {"callbacks": [3]},
        {"checkpoint_every": -1},
        {"gather": "no"},
        {"freeze": True},
        {"init": 3},
    ],
    ids=lambda options: next(iter(options)),
)
def test_bad_options_of_fit(options):
    with pytest.raises(ne.InputError, match=next(iter(options))):
        ne.DeepWalk().fit(GRAPH, **options)


def test_numpy_numbers_and_more_blocks_than_nodes_are_fine():
    model = ne.DeepWalk(
        dim=np.int64(4), learning_rate=np.float32(0.01), blocks=64, negative=0, loss="hs", episode_size=1e3
    )
    assert model.fit(GRAPH).embedding_.vectors.shape == (3, 4)


@pytest.mark.parametrize(
    "model", [ne.DeepWalk(dim=10**13), ne.LINE(dim=10**13), ne.LINE(edge_samples=10**14, episode_size=10**14)], ids=repr
)
def test_a_model_that_will_not_fit(model):
    with pytest.raises(ne.InputError, match="memory"):
        model.fit(GRAPH)


def test_data_that_is_no_graph():
    with pytest.raises(ne.InputError, match="from_edges"):
        ne.DeepWalk().fit([(0, 1)])
