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
    model = ne.Recommender(dim=8, num_walks=1, popularity=1, blend=0).fit(graph)
    with pytest.raises(ne.InputError, match="held-out pairs seem to be among them"):
        score(model, *split_edges(graph))


def test_other_edges_than_the_pairs_are_no_leak():
    as_strings = ne.Graph.from_edges(TRAIN.to_pandas(), weight=None, id_type="string", nodes=["idle"])
    for graph in (TRAIN, as_strings, split_edges(TRAIN, 0.3)[0], plus(TRAIN, HELD[1::2])):
        e = fitted(graph)
        foreign = ne.Embedding(e.ids, e.vectors, trained=e.trained)
        assert link_prediction(e, TRAIN, HELD[::2]) == link_prediction(foreign, TRAIN, HELD[::2])


@pytest.mark.parametrize(("held", "asked"), [(3, 3), (20_000, 3), (20_000, 20_000)])
def test_a_graph_far_larger_than_its_sketch(held, asked):
    graph = ne.Graph.from_edges(np.random.default_rng(0).integers(30_000, size=(200_000, 2)))
    train, pairs = split_edges(graph, held / graph.num_edges)
    ends = pairs[:asked].to_numpy().T
    assert EdgeSketch.of(graph).may_hold(*ends, beside=train)
    assert not EdgeSketch.of(train).may_hold(*ends, beside=train)


def test_the_stored_hashes_never_change():
    """Exports hold them, and the ids' hashes are pandas's."""
    sketch = EdgeSketch.of(ne.Graph.from_edges([("a", "7"), ("7", "é")]))
    assert EdgeSketch.from_json(sketch.to_json()).bits.tolist() == sketch.bits.tolist()
    assert (sketch.arcs, sketch.total, np.flatnonzero(sketch.bits).tolist()) == (4, 0xCAAF7D4FB0B5E1C4, [3, 7, 14])
