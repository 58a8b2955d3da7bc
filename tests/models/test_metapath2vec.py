"""Typed walks, the model that trains on them, and their commands."""

import json
from collections import Counter
from itertools import cycle, pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure
from samples import bits, events, nearest_agree

import neembed as ne
from neembed.cli import main

APA, APVPA = ["author", "paper", "author"], ["author", "paper", "venue", "paper", "author"]
QUICK = {"dim": 16, "num_walks": 2, "walk_length": 12, "window": 4, "blocks": 3, "episode_size": 8000}


def library(papers=120):
    """Paper i is in group i % 3, as its authors are. Venues say nothing, and have most of the weight."""
    random, ids = np.random.default_rng(0), np.arange(papers).repeat(3)
    return [
        pd.DataFrame({"paper": ids, "author": 3 * random.integers(papers // 6, size=len(ids)) + ids % 3}),
        pd.DataFrame({"paper": ids, "venue": random.integers(30, size=len(ids)), "weight": 50 + ids}),
    ]


GRAPH = ne.Graph.from_relations(library())


def kind(id):
    return id.partition(":")[0]


def shares_after(walks, node):
    counts = Counter(after for walk in walks for before, after in pairwise(walk) if before == node)
    return {after: count / counts.total() for after, count in counts.items()}


@pytest.mark.parametrize(
    ("weights", "metapaths", "expected"),
    [
        ((), "even", [1 / 9, 1 / 9, 1 / 9, 1 / 3, 1 / 6, 1 / 6]),
        ((1, 2, 5, 100, 1, 3), "even", [1 / 24, 2 / 24, 5 / 24, 1 / 3, 1 / 12, 3 / 12]),
        ((1, 2, 5, 100, 1, 3), None, [1 / 112, 2 / 112, 5 / 112, 100 / 112, 1 / 112, 3 / 112]),
        ((), [["p", "a", "p"]], [1 / 3, 1 / 3, 1 / 3, 0, 0, 0]),
        ((1, 2, 5, 100, 1, 3), [["p", "a", "p"], ["p", "v", "p"]], [1 / 16, 2 / 16, 5 / 16, 0, 1 / 8, 3 / 8]),
    ],
)
def test_step_frequencies(weights, metapaths, expected):
    rows = [(0, end, *weights[at : at + 1]) for at, end in enumerate([1, 2, 3, 1, 1, 2])]
    graph = ne.Graph.from_relations({("p", "a"): rows[:3], ("p", "p"): rows[3:4], ("p", "v"): rows[4:]})
    shares = shares_after(ne.random_walks(graph, metapaths=metapaths, num_walks=1500, walk_length=30), "p:0")
    found = [shares.get(id, 0) for id in ("a:1", "a:2", "a:3", "p:1", "v:1", "v:2")]
    assert found == pytest.approx(expected, abs=0.01)


def test_walks_start_at_the_first_type_and_repeat_their_metapath():
    paths = [APVPA, ["venue", "paper", "venue"]]
    walks = ne.random_walks(GRAPH, metapaths=paths, num_walks=3, walk_length=11).compute()
    assert Counter(walk[0] for walk in walks) == {id: 3 for id in GRAPH.ids if kind(id) != "paper"}
    edges = set(map(frozenset, GRAPH.to_pandas()[["source", "target"]].to_numpy()))
    for walk in walks:
        types = cycle(paths[kind(walk[0]) == "venue"][:-1])
        assert list(map(kind, walk)) == [next(types) for _ in range(11)]
        assert set(map(frozenset, pairwise(walk))) <= edges


def test_a_walk_that_cannot_continue_ends():
    relations = {("author", "paper"): [(1, 1)], ("paper", "venue"): [(2, 1)], ("paper", "paper"): [(1, 2)]}
    graph = ne.Graph.from_relations(relations)
    assert ne.random_walks(graph, metapaths=[APVPA], num_walks=1).compute() == [["author:1", "paper:1"]]
    walks = ne.random_walks(ne.Graph.from_relations(relations, directed=True), metapaths="even", num_walks=1)
    chain = ["author:1", "paper:1", "paper:2", "venue:1"]
    assert sorted(walks) == [chain[at:] for at in range(4)]


def test_with_one_type_of_neighbour_the_even_pick_is_a_plain_walk():
    for graph in (ne.Graph.from_edges(library()[1], bipartite=True), ne.Graph.from_edges([(1, 2), (2, 3)])):
        assert ne.random_walks(graph, metapaths="even").compute() == ne.random_walks(graph).compute()


@pytest.mark.parametrize(
    ("metapaths", "cause"),
    [
        ([["author", "papre", "author"]], r"\['author', 'papre', 'author'\] has the unknown type 'papre'"),
        ([APA, ["author", "venue", "author"]], "from 'author' to 'venue', which no relation gives.*'paper'"),
        ([["paper", "paper"]], "from 'paper' to 'paper', which no relation gives"),
        ([APVPA[:3]], r"\['author', 'paper', 'venue'\] is not a cycle"),
        ([["author"]], "two or more types"),
        (APA, "list of one or more lists"),
        ([], "list of one or more lists"),
        (False, "list of one or more lists"),
    ],
)
def test_bad_metapaths(metapaths, cause):
    with pytest.raises(ne.InputError, match=cause):
        ne.random_walks(GRAPH, metapaths=metapaths)
    with pytest.raises(ne.InputError, match=cause):
        ne.MetaPath2Vec(metapaths=metapaths).fit(GRAPH)


def test_graphs_and_options_that_metapaths_cannot_go_with():
    with pytest.raises(ne.InputError, match="this graph has none"):
        ne.MetaPath2Vec().fit(ne.Graph.from_edges([(1, 2)]))
    with pytest.raises(ne.InputError, match="only the other way"):
        ne.random_walks(ne.Graph.from_relations(library(), directed=True), metapaths=[APA])
    with pytest.raises(ne.InputError, match=r"relations as a metapath, as in \[\['buy', 'cart'\]\]"):
        ne.MetaPath2Vec().fit(ne.Graph.from_edges(events(), bipartite=False))
    with pytest.raises(ne.InputError, match="no p or q"):
        ne.random_walks(GRAPH, metapaths=[APA], q=2)


@pytest.mark.filterwarnings("error")
def test_it_finds_groups_that_a_heavy_relation_hides_from_deepwalk():
    def agreement(model):
        papers = model(dim=16, walk_length=40).fit(GRAPH).embedding_.select(side="paper")
        return nearest_agree(papers.vectors, papers.ids % 3)

    assert agreement(ne.MetaPath2Vec) > 0.9
    assert agreement(ne.DeepWalk) < 0.6


@pytest.mark.parametrize("loss", ["ns", "hs"])
def test_nodes_that_no_metapath_reaches_are_untrained_and_named(loss):
    with pytest.warns(UserWarning, match="untrained: no metapath reaches 30 of the 30 of type 'venue'"):
        e = ne.MetaPath2Vec(metapaths=[APA], loss=loss, **QUICK | {"walk_length": 40}).fit(GRAPH).embedding_
    assert e.trained.tolist() == [kind(id) != "venue" for id in e.ids]


def test_even_one_node_that_no_metapath_reaches_is_named():
    writes, appears = library()
    appears.loc[len(appears)] = 999, 99, 1
    graph = ne.Graph.from_relations([writes, appears])
    with pytest.warns(UserWarning, match="reaches 1 of the 121 of type 'paper', or 1 of the 31 of type 'venue'"):
        e = ne.MetaPath2Vec(metapaths=[APVPA], **QUICK | {"walk_length": 40}).fit(graph).embedding_
    assert e.ids[~e.trained].tolist() == ["paper:999", "venue:99"]


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_metapath_with_few_starts_gets_more_walks():
    graph = ne.Graph.from_relations({("venue", "paper"): [(paper % 4, paper) for paper in range(400)]})
    model = ne.MetaPath2Vec(metapaths=[["venue", "paper", "venue"]], dim=32)
    papers = model.fit(graph).embedding_.select(side="paper")
    assert papers.trained.all()
    assert nearest_agree(papers.vectors, papers.ids % 4) == 1


@pytest.mark.parametrize("metapaths", [None, (tuple(APVPA), APA)])
def test_the_same_bits_on_threads_on_workers_and_after_a_resume(metapaths, client, tmp_path):
    model = ne.MetaPath2Vec(metapaths=metapaths, threads=1, **QUICK)
    expected = bits(model.fit(GRAPH))
    assert bits(model.fit(GRAPH, client=client)) == expected
    assert len(model.fit(GRAPH, checkpoint=tmp_path, callbacks=[lambda record: True]).history_) == 1
    assert bits(model.set_params(threads=3).fit(GRAPH, checkpoint=tmp_path)) == expected
    with pytest.raises(ne.InputError, match="metapaths was"):
        model.set_params(metapaths=[APVPA]).fit(GRAPH, checkpoint=tmp_path)


@pytest.mark.filterwarnings("error", "ignore:The vectors have collapsed")  # as those of random views do
@pytest.mark.parametrize("directed", [False, True])
def test_one_relation_finds_groups_that_the_others_hide(directed):
    def agreement(path):
        graph = ne.Graph.from_edges(events(2000), directed=directed)
        e = ne.MetaPath2Vec(metapaths=[path], dim=16, walk_length=40).fit(graph).embedding_
        return nearest_agree(e.vectors[::2], e.ids[::2] // 2 % 3)

    assert agreement(["user", "buy", "item", "buy", "user"]) == 1
    assert agreement(["user", "view", "item", "view", "user"]) < 0.6


@pytest.mark.parametrize("directed", [False, True])
def test_one_relation_trains_as_the_graph_of_that_relation_does(directed):
    """Both lighten a heavy self loop and, where walks would end at once, ignore direction."""
    rows = events().assign(weight=lambda rows: np.ceil(rows["weight"]))
    rows.loc[len(rows)] = 0, 0, "view", 1000, rows["time"][0]
    graph = ne.Graph.from_edges(rows, bipartite=False, directed=directed)
    expected = bits(ne.DeepWalk(**QUICK).fit(ne.Graph.from_edges(rows, bipartite=False).select(["view"])))
    assert bits(ne.MetaPath2Vec(metapaths=[["view"]], **QUICK).fit(graph)) == expected


def test_nodes_without_types_that_no_relation_reaches_are_counted():
    rows = pd.concat([events(), pd.DataFrame({"user": [100], "item": [101], "event": "cart", "weight": 1})])
    with pytest.warns(UserWarning, match="no metapath reaches 2 of the 62 nodes. Add one that does, or use DeepWalk"):
        e = ne.MetaPath2Vec(metapaths=[["view"]], **QUICK).fit(ne.Graph.from_edges(rows, bipartite=False)).embedding_
    assert e.ids[~e.trained].tolist() == [100, 101]


def test_a_checkpoint_knows_the_relations_and_the_types_that_walks_use(tmp_path):
    rows, model = events(), ne.MetaPath2Vec(metapaths=[["user", "buy", "item", "user"]], **QUICK)
    rows = rows.assign(weight=1)
    expected = bits(model.fit(ne.Graph.from_edges(rows)))
    model.fit(ne.Graph.from_edges(rows), checkpoint=tmp_path, callbacks=[lambda record: True])
    for other in (rows.replace({"buy": "view", "view": "buy"}), rows.rename(columns={"user": "item", "item": "user"})):
        with pytest.raises(ne.InputError, match="data"):
            model.fit(ne.Graph.from_edges(other), checkpoint=tmp_path)
    assert bits(model.fit(ne.Graph.from_edges(rows.replace({"cart": "view"})), checkpoint=tmp_path)) == expected


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_refresh_with_more_nodes_keeps_the_relations():
    old = ne.Embedding([-1, 0, 1, 1000], np.ones((4, 16)))
    model = ne.MetaPath2Vec(metapaths=[["user", "buy", "item", "buy", "user"]], dim=16, walk_length=40)
    e = model.fit(ne.Graph.from_edges(events(2000)), init=old, keep_missing=True).embedding_
    assert e[-1].tolist() == e[1000].tolist() == [1] * 16
    assert nearest_agree(e.vectors[1:-1:2], e.ids[1:-1:2] // 2 % 3) == 1


def test_types_survive_a_refresh_and_parquet_and_serve_select_and_plots(tmp_path):
    old = ne.Embedding(["author:0", "author:gone", "editor:1"], np.ones((3, 16)))
    ne.MetaPath2Vec(metapaths=[APVPA], **QUICK).fit(GRAPH, init=old, keep_missing=True).embedding_.to_parquet(
        path := tmp_path / "e.parquet"
    )
    e = ne.read_embedding(path)
    assert e.select(side="venue").ids.tolist() == list(range(30))
    assert e["author:gone"].tolist() == e["editor:1"].tolist() == [1] * 16
    with pytest.raises(ne.InputError, match="Give side as 'paper' or 'author' or 'venue' or 'editor'"):
        e.select(side="tag")
    ax = ne.plot(e, ax=Figure().subplots())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["author", "editor", "paper", "venue"]
    assert sorted(len(points.get_offsets()) for points in ax.collections) == sorted(
        Counter(map(kind, e.ids[e.trained])).values()
    )


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    writes, appears = library()
    writes.to_csv("writes.csv", index=False)
    appears.to_csv("appears in.csv", index=False, header=["source", "target", "weight"])
    return lambda *arguments: CliRunner().invoke(main, arguments, catch_exceptions=False)


RELATIONS = ("--relation", "writes.csv", "--relation", "paper,venue=appears in.csv")


def test_the_commands_give_the_librarys_results(run):
    flags = ("--metapath", ",".join(APVPA), "--metapath", ",".join(APA), "--num-walks", "2", "--walk-length", "12")
    options = {"metapaths": [APVPA, APA], "num_walks": 2, "walk_length": 12}
    run("embed", *RELATIONS, *flags, "--dim", "8", "-o", "e.parquet")
    expected = ne.MetaPath2Vec(dim=8, **options).fit(GRAPH).embedding_
    assert np.array_equal(ne.read_embedding("e.parquet").vectors, expected.vectors)
    for given, parameters in ((flags, options), (("--even-types",), {"metapaths": "even"}), ((), {})):
        run("walks", *RELATIONS[1:], *given, "-o", "walks.txt", "--overwrite")
        walks = [line.split() for line in Path("walks.txt").read_text().splitlines()]
        assert walks == ne.random_walks(GRAPH, **parameters).compute()


def test_the_commands_take_relations(run):
    (rows := events()).to_csv("events.csv", index=False)
    rows[rows["event"] == "buy"].drop(columns="event").to_csv("buys.csv", index=False)
    path = ["user", "buy", "item", "user"]
    for given, graph in (
        (["events.csv"], ne.Graph.from_edges(rows)),
        (["--relation", "user,buy,item=buys.csv"], ne.Graph.from_relations({("user", "buy", "item"): "buys.csv"})),
    ):
        run("walks", *given, "--metapath", ",".join(path), "-o", "walks.txt", "--overwrite")
        walks = [line.split() for line in Path("walks.txt").read_text().splitlines()]
        assert walks == [list(map(str, walk)) for walk in ne.random_walks(graph, metapaths=[path])]


def test_info_and_the_flags_of_one_relation(run):
    facts = json.loads(run("info", "--json", *RELATIONS).stdout)
    assert facts["node_types"] == {"paper": 120, "author": library()[0]["author"].nunique(), "venue": 30}
    assert [(one["name"], one["weighted"]) for one in facts["relations"]] == [
        ("writes.csv", False),
        ("appears in.csv", True),
    ]
    assert ", unweighted" in run("info", *RELATIONS[:3], f"{RELATIONS[3]} --weight none").stdout
    for arguments, cause in (
        ((), "Missing argument 'INPUT'"),
        (("--relation", "appears in.csv"), "as in --relation paper,author=FILE"),
        (("--relation", "writes.csv --wieght 2"), "writes.csv has flags that can't be read"),
        (("--relation", "writes.csv --weight stars"), 'quote flags with it: --relation "FILE'),
    ):
        result = run("info", *arguments)
        assert (result.exit_code, cause in result.stderr) == (2, True), result.stderr


def test_links_of_a_typed_graph_from_the_command_line(run):
    assert run("evaluate", "split", *RELATIONS, "--train", "writes.csv", "--held-out", "h.csv", "--overwrite").exit_code
    run("evaluate", "split", *RELATIONS, "--train", "t.csv", "--held-out", "h.csv")
    run("embed", "--relation", "t.csv", "--model", "metapath2vec", "--dim", "16", "--num-walks", "3", "-o", "e.parquet")
    assert json.loads(run("evaluate", "links", "e.parquet", "t.csv", "h.csv", "--json").stdout)["auc"] > 0.55
