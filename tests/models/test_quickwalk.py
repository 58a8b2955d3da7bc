from contextlib import closing

import numpy as np
import pytest
from click.testing import CliRunner
from samples import communities, model_and_data, nearest_agree

import neembed as ne
from neembed.cli import main

GRAPH = ne.Graph.from_edges(communities())


def test_it_is_short_walks_and_then_refine():
    quick = ne.QuickWalk(dim=16, episode_size=9000, iterations=3).fit(GRAPH)
    shared = {name: value for name, value in quick.get_params().items() if name != "iterations"}
    expected = ne.DeepWalk(**shared).fit(GRAPH).embedding_.refine(GRAPH, iterations=3)
    assert quick.embedding_.vectors.tobytes() == expected.vectors.tobytes()


def test_it_finds_communities_and_marks_a_node_with_no_edge():
    e = ne.QuickWalk().fit(ne.Graph.from_edges(communities(), nodes=[999])).embedding_
    assert nearest_agree(e.vectors[:200], e.ids[:200] // 50) > 0.95
    assert e.ids[~e.trained].tolist() == [999]


def test_sinks_that_no_walk_reaches_get_good_vectors():
    sinks = [(node, 1000 + node, 1e-9) for node in range(0, 200, 5)]
    e = ne.QuickWalk().fit(ne.Graph.from_edges(communities(weighted=True) + sinks, directed=True)).embedding_
    assert e.trained.all()
    nearest = e.neighbors(e.ids[200:], k=1, among=range(200))
    assert np.mean((nearest["id"] - 1000) // 50 == nearest["neighbor"] // 50) > 0.9


def test_a_hub_with_heavy_edges_hides_no_groups():
    edges = [(*edge, 1) for edge in communities()] + [(node, 200, 300) for node in range(200)]
    assert nearest_agree(ne.QuickWalk().fit(ne.Graph.from_edges(edges)).embedding_.vectors[:200], GRAPH.ids // 50) > 0.9


def test_one_column_parts_two_communities():
    e = ne.QuickWalk(dim=1).fit(ne.Graph.from_edges(communities(count=2))).embedding_
    assert abs(np.corrcoef(e.vectors[:, 0], e.ids // 50)[0, 1]) > 0.8


def test_faint_groups_in_a_complete_graph_are_found():
    edges = [(a, b, 2 if a % 4 == b % 4 else 1) for a in range(200) for b in range(a)]
    e = ne.QuickWalk().fit(ne.Graph.from_edges(edges)).embedding_
    assert nearest_agree(e.vectors, e.ids % 4) == 1


def test_its_result_can_stay_in_actors(client):
    model, graph = model_and_data("quickwalk")
    with closing(model.fit(graph, client=client, gather=False).embedding_) as there:
        assert "on 3 Dask workers" in repr(there)
        assert there.pull(there.ids).tobytes() == model.fit(graph).embedding_.vectors.tobytes()


@pytest.mark.parametrize("option", ["init", "freeze", "keep_context"])
def test_it_refuses_what_needs_the_trained_space(option):
    value = ne.Embedding([0], np.ones((1, 128))) if option == "init" else True
    with pytest.raises(ne.InputError, match=f"QuickWalk takes no {option}.*DeepWalk"):
        ne.QuickWalk().fit(GRAPH, **{option: value})


def test_too_wide_a_model_is_refused_before_training():
    with pytest.raises(ne.InputError, match="up to 1,024"):
        ne.QuickWalk(dim=1025).fit(GRAPH, callbacks=[lambda _: 1 / 0])


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--model quickwalk --iterations 1", lambda: ne.QuickWalk(dim=8, iterations=1).fit(GRAPH).embedding_),
        ("--refine --num-walks 1", lambda: ne.DeepWalk(dim=8, num_walks=1).fit(GRAPH).embedding_.refine(GRAPH)),
    ],
)
def test_the_command_line(tmp_path, flags, expected):
    GRAPH.to_pandas().to_csv(edges := tmp_path / "edges.csv", index=False)
    command = ["embed", str(edges), "-o", str(tmp_path / "e.parquet"), "--dim", "8", *flags.split()]
    assert CliRunner().invoke(main, command).exit_code == 0
    assert ne.read_embedding(tmp_path / "e.parquet").vectors.tobytes() == expected().vectors.tobytes()
