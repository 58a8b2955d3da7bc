"""A graph that stays on the workers is the whole graph, and every job on it gives the whole graph's bits."""

import os
import pickle
import warnings
from contextlib import closing

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from samples import bits, clicks, communities, dated_clicks, events, model_and_data

import neembed as ne
from neembed.cli import main
from neembed.graph import edge_list, sorting

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(communities(weighted=True) * 2 + communities(seed=1, weighted=True), columns=["a", "b", "weight"])
ROWS = pd.concat([ROWS, pd.DataFrame({"a": 7, "b": range(200), "weight": 0.25})])  # a hub
ROWS = ROWS.assign(weight=ROWS["weight"] * RANDOM.integers(0, 9, len(ROWS))).rename(columns={"a": "src", "b": "dst"})
NAMED = ROWS.assign(src="n" + ROWS["src"].astype(str), dst="n" + ROWS["dst"].astype(str))
SHELVES = pd.DataFrame({"item": range(120), "shelf": np.arange(120) % 6, "weight": np.arange(1, 121) / 7})
EVENTS = events()
MESSAGES = EVENTS.assign(user=EVENTS["user"] // 4, item=EVENTS["item"] // 4).rename(
    columns={"user": "from", "item": "to"}
)


def lazy(frame, partitions=5):
    return dd.from_pandas(frame.sample(frac=1, random_state=partitions).reset_index(drop=True), partitions)


def contents(graph):
    with closing(graph):
        whole = graph.gather()
    arrays = [*whole.adjacency, *(whole.parts.left_out or ()), whole.nodes.codes]
    arrays = [None if array is None else (array.dtype, array.tobytes()) for array in arrays]
    sizes = graph.num_edges, graph.num_pairs, graph.node_types, graph.relations
    return graph.ids.tolist(), sizes, graph.weighted, repr(whole), arrays, whole.to_pandas().to_csv()


def outcome(read, **options):
    """The graph or the error, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            result = contents(read(**options))
        except ne.InputError as error:
            result = str(error)
    return result, [str(it.message) for it in caught if it.category is UserWarning]


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (ROWS, {}),
        (ROWS, {"directed": True, "min_weight": 2, "nodes": [-5, "far"]}),
        (NAMED, {"weight": None}),
        (NAMED, {"weight": None, "count_repeats": True, "min_weight": 3}),
        (ROWS, {"bipartite": True, "directed": True, "weight": None}),
        (ROWS.assign(dst=ROWS["dst"] * 10**15), {"id_type": "string"}),
        (ROWS, {"min_weight": 99}),
        (ROWS.assign(weight=1e308), {}),
        (EVENTS, {"min_weight": 2, "nodes": ["item:99"]}),
        (EVENTS.drop(columns="event"), {"directed": True, "bipartite": True}),
        (MESSAGES.drop(columns="time"), {"weight": None, "count_repeats": True, "min_weight": 8}),
        (MESSAGES.assign(source_type=np.where(MESSAGES["to"] % 3, "bot", "person"), target_type="person"), {}),
        (MESSAGES[:2], {"weight": None}),  # so that a worker has no edge
    ],
)
def test_a_dask_frame_means_what_it_does_here(client, frame, options):
    expected = outcome(ne.Graph.from_edges, edges=frame, **options)
    assert outcome(ne.Graph.from_edges, edges=lazy(frame), gather=False, client=client, **options) == expected


@pytest.mark.parametrize(
    ("form", "options"),
    [("csv", {}), ("parquet", {"directed": True, "min_weight": 2}), ("csv", {"weight": None, "count_repeats": True})],
)
def test_relations_and_times_are_those_that_pandas_finds(client, tmp_path, form, options):
    rows = MESSAGES.set_axis(["source", "target", "relation", "weight", "time"], axis=1)
    for number, (_, part) in enumerate(rows.groupby("relation")):  # so that each file has other names
        getattr(part, f"to_{form}")(tmp_path / f"{number}.{form}", index=False)
    with closing(ne.read_graph(tmp_path, gather=False, client=client, **options)) as graph:
        assert "on 3 Dask workers" in repr(graph)
        whole = graph.gather()
    if not graph.directed:
        rows[["source", "target"]] = np.sort(rows[["source", "target"]])
    is_light = rows["weight"] < options.get("min_weight", 0)
    sums = {"weight": "size" if "count_repeats" in options else "sum", "time": "max"}
    expected = rows[~is_light].groupby(["source", "target", "relation"], as_index=False).agg(sums)
    pd.testing.assert_frame_equal(whole.to_pandas(), expected, check_like=True, check_dtype=False)
    assert (graph.relations, graph.num_edges) == (expected["relation"].value_counts().to_dict(), len(expected))
    if light := whole.parts.left_out:
        assert {*zip(light.sources(), light.targets, strict=True)} == {*map(tuple, rows[is_light].iloc[:, :2].values)}
    assert bool(light) == is_light.any()
    assert contents(whole) == contents(ne.read_graph(tmp_path, **options))


def test_one_file_settles_the_dates_of_all(client, tmp_path):
    for number, date in enumerate(["01/03/2020", "02/13/2020", "04/05/2020"]):
        (tmp_path / f"{number}.csv").write_text(f"source,target,date\n{number},9,{date}\n")
    with closing(ne.read_graph(tmp_path, gather=False, client=client)) as graph:
        assert graph.gather().to_pandas()["time"].astype(str).tolist() == ["2020-01-03", "2020-02-13", "2020-04-05"]
    (tmp_path / "1.csv").unlink()
    with pytest.raises(ne.InputError, match="may start with the day or the month"):
        ne.read_graph(tmp_path, gather=False, client=client)


@pytest.mark.parametrize("directed", [False, True])
def test_named_relations_are_joined_as_they_are_here(client, directed):
    def join(lazy, **where):
        tables = {("user", name, "item"): lazy(rows.drop(columns="event")) for name, rows in EVENTS.groupby("event")}
        tables["user", "view", "item"] = tables["user", "view", "item"], {"min_weight": 2}
        tables["item", "shelf"] = lazy(SHELVES[["item", "shelf"]]), {"directed": False}
        return ne.Graph.from_relations(tables, directed=directed, **where)

    graph = join(lambda rows: lazy(rows, 2), gather=False, client=client)
    assert list(graph.relations) == ["buy", "cart", "item-shelf", "view"]
    assert contents(graph) == contents(join(lambda rows: rows))


@pytest.mark.parametrize("relations", [["cart"], {"buy": 5, "view": 0.1}])
def test_a_selection_outlives_its_graph(both, relations):
    whole, sharded = both(MESSAGES, min_weight=1)
    with closing(sharded):
        selection = sharded.select(relations)
    assert "Dask worker" in repr(selection)
    assert contents(selection) == contents(whole.select(relations))


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("weight", ["auto", None])
@pytest.mark.parametrize("frame", [NAMED, MESSAGES], ids=["plain", "relations"])
def test_many_pieces_and_buckets_give_the_same_graph(monkeypatch, frame, directed, weight):
    expected = outcome(ne.Graph.from_edges, edges=frame, directed=directed, weight=weight)
    for name in ("io.tables.columnar.BATCH_ROWS", "graph.spooled_rows._PIECE_ROWS", "graph.sorting._BUCKET_KEYS"):
        monkeypatch.setattr(f"neembed.{name}", 70)
    monkeypatch.setattr("neembed.graph.sorting._SAMPLE_BITS", 10)
    found = outcome(ne.Graph.from_edges, edges=lazy(frame), directed=directed, weight=weight, gather=False, client=None)
    assert found == expected


@pytest.mark.parametrize(
    "texts",
    [
        ["source;target;weight\n1;2;0,5\n2;3;1,5\n", "source;target;weight\nx;2;3\n2;1;4\n"],
        ["1 2 1700000000\n2 3 1700000001\n", "3 4 1700000002\n"],
        ["Source,Target,Type\na,b,Directed\n", "Source,Target,Type\nb,c,Undirected\n"],
        [":START_ID(Actor),:END_ID(Film)\n1,1\n2,1\n", ":START_ID(Actor),:END_ID(Film)\n2,3\n"],
        ["user_id,item_id\n1,1\n2,1\n", "user_id,item_id\n2,3\n"],
        ["1,1,5\n1,2,3\n2,1,4\n", "3,3,1\n2,2,2\n9,2,5\n"],
        ["from,to\na,b\nb,c\n", "from,to,n\nc,d,1\nTotal,x,3\n"],
        ["source,target,weight\na,b,1\n", "source,target,weight\na,c,2\nb,c,heavy\n"],
        ["4 4\n1 2\n2 3\n3 1\n1 3\n"],
        ["source,target\n", ""],
    ],
)
def test_files_mean_what_they_do_here(client, tmp_path, texts):
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.csv").write_text(text)
    assert outcome(ne.read_graph, path=tmp_path, gather=False, client=client) == outcome(ne.read_graph, path=tmp_path)


def test_parquet_on_an_object_store(client, s3_options):
    how = {"write_index": False, "storage_options": s3_options, "compute_kwargs": {"scheduler": "sync"}}
    lazy(NAMED).to_parquet("s3://bucket/edges", **how)
    graph = ne.read_graph("s3://bucket/edges", storage_options=s3_options, gather=False, client=client)
    assert contents(graph) == contents(ne.Graph.from_edges(NAMED))


def test_a_bad_row_is_reported_with_its_partition(client):
    frame = dd.from_pandas(pd.DataFrame({"source": [1, 2, 3, 4], "target": 5, "weight": [1, 1, 1, -1]}), 2)
    with pytest.raises(ne.InputError, match="partition 1, column 'weight', row 1: the weight -1 is negative"):
        ne.Graph.from_edges(frame, gather=False, client=client)


@pytest.mark.parametrize("gather", [True, False])
def test_a_partitions_columns_are_found_by_name(client, gather):
    first = pd.DataFrame({"source": [1], "target": [2], "weight": [3]})

    def read(other):
        frame = dd.from_delayed([dask.delayed(first), dask.delayed(other)], first[:0], verify_meta=False)
        with closing(ne.Graph.from_edges(frame, directed=True, gather=gather, client=client)) as graph:
            return graph.gather().to_pandas().to_numpy().tolist()

    assert read(pd.DataFrame({"weight": [9], "target": [6], "source": [5]})) == [[1, 2, 3], [5, 6, 9]]
    with pytest.raises(ne.InputError, match=r"partition 1 has the columns \['source', 'target'\]"):
        read(first[["source", "target"]])


def test_no_worker_can_read_a_pipe(client, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ne.InputError, match="is a pipe"):
        ne.read_graph(tmp_path / "pipe", gather=False, client=client)


def test_rows_on_few_edges_are_merged_a_few_at_a_time(monkeypatch):
    frame, sizes, sum_runs = pd.DataFrame({"a": np.arange(8000) % 16, "b": 99, "weight": 0.1}), [], edge_list.sum_runs
    monkeypatch.setattr(sorting, "_BUCKET_KEYS", 512)
    monkeypatch.setattr(sorting, "_CACHED_KEYS", 512)
    monkeypatch.setattr(sorting, "_SAMPLE_BITS", 8)
    monkeypatch.setattr(edge_list, "sum_runs", lambda *run: sizes.append(len(run[0])) or sum_runs(*run))
    assert contents(ne.Graph.from_edges(frame, gather=False, client=None)) == contents(ne.Graph.from_edges(frame))
    assert max(sizes) <= 1500


def test_walks_say_that_their_graph_is_gone(client):
    with closing(ne.Graph.from_edges(lazy(ROWS), gather=False, client=client)) as graph:
        walks = ne.random_walks(graph)
    assert "closed" in repr(graph)
    with pytest.raises(ne.WorkerLost, match="Call random_walks again") as caught:
        walks.compute(scheduler=client)
    assert caught.value.address is None


def test_what_needs_all_the_edges_points_to_gather(client):
    graph = ne.Graph.from_edges(ROWS, gather=False, client=client)
    assert "on 3 Dask workers" in repr(graph)
    assert "on 3 Dask workers" in graph._repr_html_()
    for call in (ne.Graph.to_pandas, ne.Graph.to_scipy, pickle.dumps, ne.evaluate.split_edges):
        with pytest.raises(ne.InputError, match=r"graph\.gather\(\)"):
            call(graph)
    graph.close()
    with pytest.raises(ne.InputError, match="closed"):
        ne.DeepWalk().fit(graph)


@pytest.fixture
def both(client):
    """both(make, *tables, **options) gives a graph that is whole, and the same in shards."""
    graphs = []

    def build(frame, **options):
        if isinstance(frame, list):
            make, there = ne.Graph.from_relations, list(map(lazy, frame))
        else:
            make, there = ne.Graph.from_edges, lazy(frame)
        graphs.append(make(there, gather=False, client=client, **options))
        return make(frame, **options), graphs[-1]

    yield build
    for graph in graphs:
        graph.close()


@pytest.mark.parametrize("options", [{}, {"directed": True, "weight": None}], ids=["weighted", "directed"])
def test_walks_are_those_of_the_whole_graph(both, options):
    whole, sharded = both(ROWS, **options)
    for p, q in [(1, 1), (0.25, 4), (3, 0.2), (1e3, 1e3)]:
        walks = (ne.random_walks(graph, num_walks=2, walk_length=7, p=p, q=q).compute() for graph in (whole, sharded))
        assert next(walks) == next(walks)


@pytest.mark.parametrize("name", ["deepwalk", "node2vec-both", "quickwalk", "line-both", "line-2-hs"])
def test_a_model_gives_the_whole_graphs_bits(both, client, name):
    whole, sharded = both(NAMED, directed=name in ("quickwalk", "line-both"))
    (model, _), workers = model_and_data(name), list(client.nthreads())[: 2 + (name == "deepwalk")]
    expected = bits(model.set_params(episode_size=30_000).fit(whole))
    assert bits(model.fit(sharded, client=client, worker_addresses=workers)) == expected


@pytest.mark.parametrize("metapaths", [None, [["user", "item", "shelf", "item", "user"], ["shelf", "item", "shelf"]]])
def test_a_typed_graph_and_its_walks(both, client, metapaths):
    whole, sharded = both([clicks()[["user", "item"]], SHELVES])
    model = ne.MetaPath2Vec(dim=8, num_walks=2, walk_length=8, episode_size=20_000, metapaths=metapaths)
    expected = bits(model.fit(whole))
    assert bits(model.fit(sharded, client=client)) == expected
    assert contents(sharded) == contents(whole)


@pytest.mark.filterwarnings("ignore::UserWarning")  # not every node is reached
@pytest.mark.parametrize(
    ("frame", "options", "path"),
    [
        (EVENTS, {}, ["user", "buy", "item", "user", "view", "item", "cart", "user"]),
        (EVENTS, {"directed": True, "weight": None}, ["user", "cart", "item", "view", "user"]),  # a fit goes both ways
        (MESSAGES, {"directed": True}, ["buy", "view"]),
        (MESSAGES.assign(event=np.where(MESSAGES.index < 1, "rare", "usual")), {}, ["rare", "usual"]),
    ],
)
def test_metapaths_of_relations(both, client, tmp_path, frame, options, path):
    whole, sharded = both(frame, **options)
    model = ne.MetaPath2Vec(dim=8, num_walks=4, walk_length=9, episode_size=20_000, metapaths=[path])
    old = {"init": ne.Embedding([-1, *whole.ids], np.eye(whole.num_nodes + 1, 8) + 1), "keep_missing": True}
    more = old if frame is MESSAGES else {}
    expected = bits(model.fit(whole, **more))
    model.fit(whole, checkpoint=tmp_path, callbacks=[lambda record: True], **more)
    assert bits(model.fit(sharded, client=client, checkpoint=tmp_path, **more)) == expected
    if whole.weighted:
        assert list(ne.random_walks(sharded, metapaths=[path])) == list(ne.random_walks(whole, metapaths=[path]))


@pytest.mark.parametrize(
    ("name", "options"), [("deepwalk", {}), ("line-2-hs", {"weight": None, "count_repeats": True})]
)
def test_a_model_that_knows_no_relations_does_not_see_them(both, client, name, options):
    (whole, sharded), model = both(MESSAGES, **options), model_and_data(name)[0].set_params(episode_size=30_000)
    expected = bits(model.fit(ne.Graph.from_edges(MESSAGES, relation=None, time=None, **options)))
    assert bits(model.fit(whole)) == bits(model.fit(sharded, client=client)) == expected


def test_a_recommender(both, client):
    whole, sharded = both(rows := dated_clicks(), weight="stars", min_weight=2, directed=True)

    def life(graph, **options):
        model = ne.Recommender(dim=16, epochs=3, blocks=3).fit(graph, **options)
        lists = [model.recommend(["user:ann", "user:7", "item:1"], new_edges=[("ann", 2, 5.0), (7, 1, 3.0)])]
        lists += [model.recommend(["user:7"]), model.recommend_for(["item:2"]), model.similar(["item:2"])]
        lists.append(model.update(rows[:30].assign(user=900)).recommend())
        return model.half_life_, bits(model), [it.to_csv() for it in lists]

    assert life(sharded, client=client, gather=False) == life(whole, client=None)


def test_smoothing_refining_and_refreshing(both, client, tmp_path):
    whole, sharded = both(ROWS, directed=True)
    e = ne.Embedding(range(20, 230), RANDOM.normal(size=(210, 20)), trained=RANDOM.random(210) < 0.9)
    e.to_parquet(tmp_path / "e")
    with closing(ne.read_embedding(tmp_path / "e", client=client, gather=False)) as there:
        for derive in (ne.Embedding.smooth, lambda e, graph: e.refine(graph, iterations=2)):
            with pytest.warns(UserWarning, match="have no vector"), closing(derive(there, sharded)) as result:
                assert np.array_equal(result.gather().vectors, derive(e, whole).vectors)
    model = model_and_data("deepwalk")[0].set_params(episode_size=30_000)
    with warnings.catch_warnings(action="ignore"):
        expected = bits(model.fit(whole, init=e, keep_missing=True))
        assert bits(model.fit(sharded, init=e, keep_missing=True, client=None)) == expected


def test_a_checkpoint_of_the_whole_graph_goes_on_in_shards(both, client, tmp_path):
    (whole, sharded), (model, _) = both(ROWS), model_and_data("deepwalk")
    expected = bits(model.fit(whole))
    model.fit(whole, checkpoint=tmp_path, callbacks=[lambda record: record["episode"] == 2])
    assert bits(model.fit(sharded, client=client, checkpoint=tmp_path)) == expected


def test_the_command_line(client, tmp_path):
    ROWS.to_csv(tmp_path / "edges.csv", index=False)
    common = f"embed {tmp_path}/edges.csv --model quickwalk --dim 8 --smooth -o {tmp_path}"
    result = CliRunner().invoke(main, f"{common}/there --no-gather --scheduler {client.scheduler.address}".split())
    assert "on 3 Dask workers" in result.stderr
    CliRunner().invoke(main, f"{common}/here".split())
    assert np.array_equal(*(ne.read_embedding(tmp_path / name).vectors for name in ("here", "there")))
    assert "needs --scheduler" in CliRunner().invoke(main, f"{common}/more --no-gather".split()).stderr
