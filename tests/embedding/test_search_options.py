"""Dot products, other queries, excluded edges, sides, output folders and approximate search."""

import sys

import numpy as np
import pandas as pd
import pytest

import neembed as ne

RANDOM = np.random.default_rng(0)
IDS = sorted(f"{side}:{number}" for side in ("item", "user") for number in range(150))
TRAINED = RANDOM.random(300) < 0.9
E = ne.Embedding(IDS, RANDOM.integers(-3, 4, (300, 19)), trained=TRAINED)  # with many ties
QUERIES = ne.Embedding(IDS[100:], RANDOM.integers(-3, 4, (200, 19)))
EDGES = [(IDS[a], IDS[b]) for a, b in RANDOM.integers(300, size=(9000, 2))]


def brute_force(ids, k, metric, directed, side):
    excluded = {*EDGES, *((b, a) for a, b in EDGES if not directed)}
    rows = []
    for id in ids:
        query, vectors = QUERIES[id].astype(float), E.vectors.astype(float)
        scores = vectors @ query / (np.sqrt((vectors**2).sum(1) * (query @ query)) if metric == "cosine" else 1)
        ranked = sorted(zip(-scores.astype(np.float32), IDS, TRAINED, strict=True))
        kept = [row for row in ranked if row[2] and row[1].startswith(side) and row[1] != id]
        kept = [row for row in kept if (id, row[1]) not in excluded]
        rows += [(id, other, rank, -score) for rank, (score, other, _) in enumerate(kept[:k], 1)]
    return rows


@pytest.mark.parametrize("metric", ["cosine", "dot"])
@pytest.mark.parametrize(
    ("count", "k", "directed", "side"), [(3, 5, False, "item"), (200, 5, True, ""), (40, 999, False, "")]
)
def test_all_options_agree_with_brute_force(metric, count, k, directed, side):
    graph, ids = ne.Graph.from_edges(EDGES, directed=directed), IDS[::-1][:count]
    found = E.neighbors(ids, k, among=side or None, queries=QUERIES, metric=metric, exclude=graph)
    assert list(found) == ["id", "neighbor", "rank", metric]
    assert list(found.itertuples(index=False, name=None)) == brute_force(ids, k, metric, directed, side)


def test_actors_find_the_same_and_write_it(client, tmp_path):
    E.to_parquet(tmp_path / "e")
    options = {"among": "item", "queries": QUERIES, "metric": "dot", "exclude": ne.Graph.from_edges(EDGES)}
    there, expected = ne.read_embedding(tmp_path / "e", client=client, gather=False), E.neighbors(**options)
    assert there.neighbors(**options).equals(expected)
    assert there.neighbors(output=tmp_path / "found", **options) is None
    there.close()
    assert pd.read_parquet(tmp_path / "found").equals(expected)


def test_an_output_replaces_only_a_result_and_only_if_asked(tmp_path):
    E.neighbors(k=3, queries=QUERIES, output=tmp_path)
    with pytest.raises(ne.InputError, match="overwrite=True"):
        E.neighbors(k=2, queries=QUERIES, output=tmp_path)
    with pytest.raises(ne.InputError, match="too large for a float32"):
        ne.Embedding([1, 2], [[3e38], [3e38]]).neighbors(metric="dot", output=tmp_path, overwrite=True)
    assert len(pd.read_parquet(tmp_path)) == 600
    E.neighbors(k=2, queries=QUERIES, output=tmp_path, overwrite=True)
    assert pd.read_parquet(tmp_path).equals(E.neighbors(k=2, queries=QUERIES))
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ne.InputError, match=r"notes\.txt"):
        E.neighbors(queries=QUERIES, output=tmp_path, overwrite=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "euclidean"}, "metric must be"),
        ({"among": "film"}, "'item' or 'user'"),
        ({"queries": ne.Embedding([1], [[1, 2]])}, "width 2"),
        ({"queries": np.eye(19)}, "Expected an Embedding"),
        ({"exclude": EDGES}, "takes a neembed Graph"),
        ({"exclude": ne.Graph.from_edges([(1, 2)])}, "would exclude nothing"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ne.InputError, match=message):
        E.neighbors(**options)


def test_a_result_too_large_to_hold_is_refused_at_once():
    with pytest.raises(ne.InputError, match="Lower k"):
        ne.Embedding(np.arange(10**6), np.ones((10**6, 1), np.float32)).neighbors(k=10**9)


@pytest.fixture(scope="module")
def clustered():
    random = np.random.default_rng(1)
    vectors = np.repeat(random.standard_normal((600, 16)), 100, axis=0) + 0.25 * random.standard_normal((60_000, 16))
    return ne.Embedding(np.arange(60_000), random.permutation(vectors), trained=np.arange(60_000) % 50 != 49)


@pytest.mark.parametrize(("metric", "in_actors"), [("cosine", False), ("dot", False), ("cosine", True)])
def test_approximate_search_finds_nearly_all_and_nothing_forbidden(clustered, metric, in_actors, client, tmp_path):
    ids, e = clustered.ids[clustered.trained][:4000], clustered
    nearest = clustered.neighbors(ids, 40, metric=metric)
    exclude = ne.Graph.from_edges(nearest[nearest["id"] % 9 == 0], source="id", target="neighbor", directed=True)
    if in_actors:
        clustered.to_parquet(tmp_path / "e")
        e = ne.read_embedding(tmp_path / "e", client=client, gather=False)
    found = e.neighbors(ids, metric=metric, exclude=exclude, approximate=True)
    if in_actors:
        e.close()
    true = clustered.neighbors(ids, metric=metric, exclude=exclude)
    assert found[["id", "rank"]].equals(true[["id", "rank"]])
    both = found.merge(true, on=["id", "neighbor"])
    assert 0.95 < len(both) / len(true) < 1  # with all of them, the search was exact
    assert both[f"{metric}_x"].equals(both[f"{metric}_y"])
    assert found.merge(exclude.to_pandas(), left_on=["id", "neighbor"], right_on=["source", "target"]).empty
    assert clustered.trained[found["neighbor"]].all()
    assert (found["id"] != found["neighbor"]).all()


def test_approximate_search_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "faiss", None)
    with pytest.raises(Exception, match="faiss-cpu"):
        E.neighbors(queries=QUERIES, approximate=True)


TYPED = ["user:ann", "user:bob"], ["item:007", "item:pen"]


def search_without(edge, users, items, **options):
    queries, e = ne.Embedding(users, np.eye(2)), ne.Embedding(items, np.eye(2))
    return e.neighbors(queries=queries, exclude=ne.Graph.from_edges([edge], **options))


@pytest.mark.parametrize(
    ("edge", "ids"),
    [
        (("user:ann", "movie:pen"), TYPED),
        (("ann", "pen"), TYPED),
        (("user:ann", "item:7"), TYPED),
        (("user:Ann", "item:pen"), TYPED),
        (("item:pen", "user:ann"), TYPED),
        (("user:pen", "item:ann"), TYPED),
        (("user:ann", "item:pen"), (["ann", "bob"], TYPED[1])),
        ((1, 2), (["ann", "bob"], ["ink", "pen"])),
        ((3, 1), ([1, 2], [3, 4])),
    ],
)
def test_an_exclude_in_another_spelling_or_order_is_refused(edge, ids):
    with pytest.raises(ne.InputError, match=r"exclude nothing|exclude has ids such as"):
        search_without(edge, *ids, directed=True)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    ("edge", "ids"),
    [
        (("user:new", "item:pen"), TYPED),
        (("user:ann", "item:new"), TYPED),
        (("user:new", "item:new"), TYPED),
        ((8, 9), ([1, 2], [3, 4])),
        ((9, "Dune: Part Two"), ([1, 2], ["ink", "pen"])),
    ],
)
def test_a_quiet_weeks_edges_may_exclude_nothing(edge, ids, directed):
    assert len(search_without(edge, *ids, directed=directed)) == 4
