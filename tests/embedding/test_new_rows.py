"""`infer`, `concat` and `align`."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.linalg import orthogonal_procrustes
from scipy.stats import ortho_group

import neembed as ne
from neembed.embedding import contents_of, embedding_of

E = ne.Embedding(["a", "b", "idle"], [[4, 0], [0, 8], [9, 9]], trained=[True, True, False])
TYPED = ne.Embedding(["item:1", "item:2", "user:1"], [[2, 0], [0, 2], [5, 5]])


def rows(e):
    return {id: e[id].tolist() if flag else None for id, flag in zip(e, e.trained, strict=True)}


def random_embedding(ids, dim=6, seed=0):
    random = np.random.default_rng(seed)
    return ne.Embedding(ids, random.normal(size=(len(ids), dim)), trained=np.arange(len(ids)) % 9 > 0)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("unit", [1, 4e307])
def test_infer_by_hand(directed, unit):
    edges = [("x", "a", 3), ("b", "x", 1), ("x", "idle", 4), ("x", "x", 1), ("w", "b", 1), ("a", "b", 1)]
    edges += [("y", "x", 1), ("y", "w", 1), ("y", "z", 2), ("lost", "idle", 1), ("p", "q", 1)]
    graph = ne.Graph.from_edges([(a, b, w * unit) for a, b, w in edges], weight=2, directed=directed)
    with pytest.warns(UserWarning, match="3 of the 7 new nodes, such as 'lost', 'p', 'q', have no path"):
        new = E.infer(graph)
    assert rows(new) == {"x": [3, 2], "w": [0, 8], "y": [1.5, 5], "z": [1.5, 5], "lost": None, "p": None, "q": None}


def test_infer_reads_only_the_neighbours(monkeypatch):
    e, asked = ne.Embedding(range(1000), np.arange(1000)[:, None]), []
    monkeypatch.setattr(contents_of(e).table, "take", lambda positions: asked.extend(positions) or e.vectors[positions])
    chain = [(node, node + 1) for node in range(1000, 1500)]
    assert e.infer(iter([(1000, 2), (1000, 4), *chain])).vectors.tolist() == [[3]] * 501
    assert asked == [2, 4]
    assert len(e.infer([(1, 2)])) == 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "edges",
    [
        pd.DataFrame({"user": [2, 2, 1], "item": [1, 2, 3]}),
        pa.table({"item": ["1", "2", "3"], "user": [2, 2, 1]}),
        pd.DataFrame({"user": ["user:2", "user:2", "user:1"], "item": ["item:1", "item:2", "item:3"]}),
        pd.DataFrame({"UserID": [2, 2, 1], "items": ["1.0", "2.0", "3.0"]}),
        pd.DataFrame({"user": [2, 2, 1], "item": ["item:1", "item:2", "item:3"]}),
        ne.Graph.from_relations([pd.DataFrame({"user_id": [2, 2, 1], "item_id": [1, 2, 3]})]),
        [("user:2", "item:1"), ("user:2", "item:2"), ("user:1", "item:3")],
    ],
)
def test_infer_with_types(edges):
    assert rows(TYPED.infer(edges)) == {"item:3": [5, 5], "user:2": [1, 1]}


@pytest.mark.parametrize(
    "edges",
    [
        [(2, 1)],
        [("7", "item:1")],
        ne.Graph.from_edges([(2, 1)]),
        pd.DataFrame({"buyer": [7], "thing": [1]}),
        ne.Graph.from_edges([(2, 1)], bipartite=True),
    ],
)
def test_ids_without_their_type_are_refused(edges):
    with pytest.raises(ne.InputError, match="start with 'item:' or 'user:'"):
        TYPED.infer(edges)


def test_infer_within_one_type():
    edges = pd.DataFrame({"from_item": [7, 2], "to_item": [1, 7], "weight": [3, 1]})
    assert rows(TYPED.infer(edges)) == {"item:7": [1.5, 0.5]}


@pytest.mark.parametrize("id", ["A", "a "])
def test_a_new_id_that_looks_like_an_old_one(id):
    with pytest.raises(ne.InputError, match=f"such as '{id}', where the embedding has 'a'"):
        E.infer([(id, "b")])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("mean", [0, 1])
def test_align_refuses_ids_that_were_numbered_anew(mean):
    random = np.random.default_rng(0)
    vectors = random.normal(mean, size=(500, 8))
    e = ne.Embedding(range(500), vectors)
    e.align(ne.Embedding(range(500), vectors[:, ::-1] + random.normal(size=vectors.shape)))
    with pytest.raises(ne.InputError, match="hardly better than shuffled"):
        e.align(ne.Embedding(random.permutation(500), vectors))


def test_concat():
    numbers, names = random_embedding([2, 10, 30]), random_embedding(["3", "x"], seed=1)
    for one, other in [(numbers, random_embedding([1, 20])), (numbers, names), (names, numbers)]:
        both = one.concat(other)
        assert {str(id): row for id, row in rows(both).items()} == {
            str(id): row for id, row in (rows(one) | rows(other)).items()
        }
        assert list(both) == sorted(both)
    assert rows(numbers.concat(names.select([]))) == rows(names.select([]).concat(numbers)) == rows(numbers)


@pytest.mark.parametrize(("count", "dim", "decay"), [(200, 33, 1), (200, 16, 0.5), (5, 16, 1), (20, 1, 1)])
def test_align_undoes_a_rotation(count, dim, decay):
    vectors = np.random.default_rng(0).normal(size=(count, dim)) * decay ** np.arange(dim)
    turned = ne.Embedding(range(count), vectors @ (ortho_group.rvs(dim, random_state=0) if dim > 1 else [[-1]]))
    reference = ne.Embedding(range(count), vectors).select(range(count // 2 if count > dim else count))
    np.testing.assert_allclose(turned.align(reference).vectors, vectors, atol=1e-5)


def test_align_solves_procrustes_on_the_trained_ids_in_common():
    e, noise = random_embedding(range(100)), random_embedding(range(40, 150), seed=1)
    reference = ne.Embedding(noise.ids.astype(str).astype(object), noise.vectors, trained=noise.trained)
    reference.push(range(40, 100), e[range(40, 100)][:, ::-1])
    shared = [id for id in e.ids[e.trained] if str(id) in reference.ids[reference.trained]]
    rotation, _ = orthogonal_procrustes(e[shared], reference[shared])
    np.testing.assert_allclose(e.align(reference).vectors, e.vectors @ rotation, atol=1e-4)
    with pytest.raises(ne.InputError, match="fix only 2 of the 6 directions"):
        e.align(reference.select(shared[:2]))


def test_bad_arguments_are_named():
    wide = ne.Embedding([0], np.ones((1, 2049)))
    for use, cause in {
        lambda: E.concat(E.select(["b"])): "have 1 of the ids, such as 'b'",
        lambda: ne.Embedding([7], [[1, 2]]).concat(ne.Embedding(["7", "x"], np.eye(2))): "such as '7'",
        lambda: E.concat(wide): "one width, but these have 2 and 2,049",
        lambda: E.align(wide): "one width",
        lambda: wide.align(wide): "up to 2,048",
        lambda: E.align(E.vectors): "Expected an Embedding",
        lambda: E.align(E.select(["idle"])): "no trained id in common",
        lambda: E.infer("edges.csv"): "does not exist",
    }.items():
        with pytest.raises(ne.InputError, match=cause):
            use()


def test_an_export_of_the_first_release_takes_new_nodes():
    e = ne.read_embedding(Path(__file__).parents[1] / "released" / "version_1" / "vectors")
    known = e.ids[e.trained][:2].tolist()
    both = e.concat(e.infer([("new", id) for id in known]))
    np.testing.assert_allclose(both["new"], e[known].mean(axis=0), atol=1e-7)
    np.testing.assert_array_equal(both[e.ids], e.vectors)


def test_the_same_bits_in_actors(client, tmp_path):
    local, other = random_embedding(range(0, 600, 2)), random_embedding([*range(1, 99, 2), "x"], seed=1)
    local = embedding_of(replace(contents_of(local), blocks=np.arange(300) % 5))
    reference = random_embedding(range(100), seed=2)
    reference.push(range(0, 100, 2), local[range(0, 100, 2)][:, ::-1])
    local.to_parquet(tmp_path / "e")
    edges = np.random.default_rng(0).integers(100, size=(400, 2))

    def results(e, name):
        made = [e.concat(other), e.align(reference), e.infer(edges), other.concat(e), reference.align(e)]
        assert ["Dask worker" in repr(it) for it in made] == [e is not local] * 2 + [False] * 3
        made[0].to_parquet(tmp_path / name)
        found = [(list(it), it.gather().vectors.tobytes(), it.trained.tolist()) for it in made]
        for it in made:
            it.close()
        return found, [path.read_bytes() for path in sorted((tmp_path / name).glob("part-*"))]

    with closing(ne.read_embedding(tmp_path / "e", client=client, gather=False)) as remote:
        assert results(remote, "there") == results(local, "here")
