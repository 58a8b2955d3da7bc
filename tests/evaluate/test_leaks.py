"""A model that learnt from the held-out pairs gets no score."""

import numpy as np
import pandas as pd
import pytest
from samples import clicks, communities

import neembed as ne
from neembed.evaluate import link_prediction, ranking, split_edges
from neembed.graph.sketch import EdgeSketch

pytestmark = pytest.mark.filterwarnings("ignore:.*(untrained|have no vector)")

GRAPH = ne.Graph.from_edges(communities(size=100, weighted=True))
TRAIN, HELD = split_edges(GRAPH)


def fitted(graph, **options):
    return ne.DeepWalk(dim=8, num_walks=2, walk_length=10).fit(graph, **options).embedding_


def plus(graph, pairs):
    return ne.Graph.from_edges(pd.concat([graph.to_pandas(), pairs]), weight=None)


LEAKS = {
    "the whole graph": lambda: fitted(GRAPH),
    "another split": lambda: fitted(split_edges(GRAPH, seed=1)[0]),
    "a tenth of the pairs": lambda: fitted(plus(TRAIN, HELD[::10])),
    "directed": lambda: fitted(ne.Graph.from_edges(GRAPH.to_pandas(), directed=True)),
    "smooth": lambda: fitted(TRAIN).smooth(GRAPH),
    "refine": lambda: fitted(TRAIN).refine(GRAPH),
    "init": lambda: fitted(TRAIN, init=fitted(GRAPH)),
    "infer": lambda: (old := fitted(TRAIN).select(range(0, 400, 2))).concat(old.infer(GRAPH)),
}


@pytest.mark.parametrize("leak", LEAKS)
def test_a_leak_is_refused_also_after_an_export(leak, tmp_path):
    LEAKS[leak]().to_parquet(tmp_path / "e.parquet")
    for score in (link_prediction, ranking):
        with pytest.raises(ne.InputError, match="held-out pairs seem to be among them"):
            score(ne.read_embedding(tmp_path / "e.parquet"), TRAIN, HELD)


@pytest.mark.parametrize("score", [link_prediction, ranking])
def test_a_recommender_that_saw_the_answers_is_refused(score):
    graph = ne.Graph.from_edges(clicks(), bipartite=True)
    model = ne.Recommender(dim=8, epochs=1, popularity=1).fit(graph)
    with pytest.raises(ne.InputError, match="held-out pairs seem to be among them"):
        score(model, *split_edges(graph))


def test_other_edges_than_the_pairs_are_no_leak():
    as_strings = ne.Graph.from_edges(TRAIN.to_pandas(), weight=None, id_type="string", nodes=["idle"])
    for graph in (TRAIN, as_strings, split_edges(TRAIN, 0.3)[0], plus(TRAIN, HELD[1::2])):
        e = fitted(graph)
        foreign = ne.Embedding(e.ids, e.vectors, trained=e.trained)
        assert link_prediction(e, TRAIN, HELD[::2]) == link_prediction(foreign, TRAIN, HELD[::2])


def random_pairs(count, nodes, seed):
    ends = np.random.default_rng(seed).integers(nodes, size=(count, 2))
    return pd.DataFrame(ends[ends[:, 0] != ends[:, 1]], columns=["source", "target"])


def noise_that_saw(graph):
    return ne.Embedding(graph.ids, np.random.default_rng(0).normal(size=(graph.num_nodes, 8))).smooth(graph, 1)


@pytest.mark.filterwarnings("ignore:.*are edges of the training graph")
def test_a_small_graph_beside_a_large_training_graph():
    old, week = ne.Graph.from_edges(random_pairs(20_000, 2000, 0)), random_pairs(100, 2000, 1)
    e = fitted(ne.Graph.from_edges(week), init=noise_that_saw(old))
    with pytest.raises(ne.InputError, match="seem to be among them"):
        link_prediction(e, old, week)
    assert link_prediction(e, old, random_pairs(500, 2000, 2))["auc"] == pytest.approx(0.5, abs=0.06)


def test_a_leak_is_remembered_after_many_larger_graphs():
    e = fitted(TRAIN).smooth(ne.Graph.from_edges(HELD), 1)
    for seed in range(12):
        e = e.smooth(split_edges(TRAIN, seed=seed)[0], 1)
    with pytest.raises(ne.InputError, match="seem to be among them"):
        link_prediction(e, TRAIN, HELD)


@pytest.fixture(scope="module")
def large():
    """Far larger than its sketch."""
    return ne.Graph.from_edges(random_pairs(200_000, 20_000, 0))


@pytest.mark.parametrize(
    ("held", "asked", "message"),
    [(3, 3, "can't tell.*more pairs, or give the graph"), (20_000, 3, "can't tell"), (20_000, 2000, "seem to be")],
)
def test_a_leak_in_a_large_graph(large, held, asked, message):
    train, pairs = split_edges(large, held / large.num_edges)
    with pytest.raises(ne.InputError, match=message):
        link_prediction(noise_that_saw(large), train, pairs[:asked])
    assert EdgeSketch.of(train).holds(*pairs[:asked].to_numpy().T, beside=train) is False


@pytest.mark.parametrize(("lacking", "asked"), [(1, 30), (20_000, 1000)])
def test_unseen_pairs_pass_though_the_training_graph_lacks_some_edges(large, lacking, asked):
    train, sketch = split_edges(large, lacking / large.num_edges)[0], EdgeSketch.of(large)
    for seed in range(1, 11):
        assert sketch.holds(*random_pairs(asked, 20_000, seed).to_numpy().T, beside=train) is False


def test_the_stored_hashes_never_change():
    """Exports hold them, and the ids' hashes are pandas's."""
    sketch = EdgeSketch.of(ne.Graph.from_edges([("a", "7"), ("7", "é")]))
    assert EdgeSketch.from_json(sketch.to_json()).bits.tolist() == sketch.bits.tolist()
    assert (sketch.arcs, sketch.total, np.flatnonzero(sketch.bits).tolist()) == (4, 0xCAAF7D4FB0B5E1C4, [3, 7, 14])


@pytest.mark.parametrize("as_walks", [False, True])
def test_validation_refuses_pairs_that_init_learnt_from(as_walks):
    model = ne.Word2Vec(dim=8, epochs=1) if as_walks else ne.DeepWalk(dim=8, num_walks=2, walk_length=10)
    data = ne.random_walks(TRAIN, num_walks=2, walk_length=10) if as_walks else TRAIN
    with pytest.raises(ne.InputError, match=r"seem to be among them.*all the earlier fits"):
        model.fit(data, init=fitted(GRAPH), validation=HELD)
    clean = ne.QuickWalk(dim=8).fit(TRAIN).embedding_
    assert model.fit(data, init=clean, validation=HELD).history_["validation_auc"].iloc[-1] > 0.6


def test_only_the_refusal_of_a_refresh_speaks_of_earlier_fits():
    for leak in ("init", "smooth"):
        with pytest.raises(ne.InputError) as error:
            link_prediction(LEAKS[leak](), TRAIN, HELD)
        assert ("edges of all the earlier fits" in str(error.value)) == (leak == "init")
