"""A knowledge graph's model, from its fit to its store."""

import gc
import io
import json
from contextlib import closing
from copy import copy

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from samples import bits, communities, facts

import neembed as ne
from neembed.cli import main
from neembed.embedding import Contents
from neembed.knowledge.choosing import climb
from neembed.knowledge.predictor import Predictor
from neembed.table import Table

FACTS = facts()
IS_HELD = (FACTS["relation"] != "is_in") & (np.random.default_rng(0).random(len(FACTS)) < 0.1)
TRAIN, TEST = FACTS[~IS_HELD], FACTS[IS_HELD]
GRAPH = ne.Graph.from_edges(TRAIN, directed=True)
NEW = [("ann", "knows", "p1"), ("p13", "knows", "ann"), ("ann", "knows", "p25"), ("bob", "knows", "ann")]


@pytest.fixture(scope="module")
def _model():
    return ne.ComplEx(dim=32).fit(GRAPH)


@pytest.fixture
def model(_model):
    return copy(_model)


def answers(model):
    found = (
        model.predict(["p1", "p2"], "knows"),
        model.predict(None, "is_in", "country1"),
        model.predict("p1", None, "p2"),
    )
    return [it.to_csv() for it in found], model.score_triples("p1", "knows", ["p2", "p3"]).tobytes()


def test_it_learns_a_planted_graph(model):
    scores = ne.evaluate.triples(model, TEST)
    assert scores["mrr"] > 0.9 > 0.3 > scores["frequency_mrr"]
    assert model.relation_embedding_.ids.tolist() == ["citizen_of", "is_in", "knows", "lives_in"]
    held = TEST[TEST["relation"] == "lives_in"]
    assert model.predict(held["head"], "lives_in", k=1)["tail"].tolist() == held["tail"].tolist()
    assert (model.predict(TEST["head"], None, TEST["tail"], k=1)["relation"] == TEST["relation"].to_numpy()).all()
    heads = model.predict(None, "is_in", "country1", k=3, exclude_known=False)["head"]
    assert set(heads) == {"city1", "city5", "city9"}


def test_a_score_is_the_real_part_of_a_product_plus_a_prior(model):
    head, tail = (model.embedding_[TEST[end]].view(np.complex64) for end in ("head", "tail"))
    products = (head * model.relation_embedding_[TEST["relation"]].view(np.complex64) * tail.conj()).real.sum(axis=1)
    counts = pd.concat([TRAIN["head"], TRAIN["tail"]]).value_counts()[TEST["tail"]]
    assert np.allclose(model.score_triples(*TEST.to_numpy().T), products + np.log1p(counts) / 2, atol=1e-4)


@pytest.mark.parametrize("wanted", ["head", "relation", "tail"])
def test_predict_lists_all_but_the_known(model, wanted):
    given = {name: it for name, it in {"head": "p1", "relation": "knows", "tail": "p13"}.items() if name != wanted}
    known = set(TRAIN.merge(pd.DataFrame([given]))[wanted])
    everything = set((model.relation_embedding_ if wanted == "relation" else model.embedding_).ids)
    found = model.predict(**given, k=1000)
    assert list(found) == ["head", "relation", "tail", "rank", "score"]
    assert known
    assert set(found[wanted]) == everything - known
    assert set(model.predict(**given, k=1000, exclude_known=False)[wanted]) == everything
    assert found["rank"].tolist() == list(range(1, len(found) + 1))
    assert found["score"].is_monotonic_decreasing
    assert wanted == "head" or np.allclose(model.score_triples(*found.to_numpy().T[:3]), found["score"], atol=1e-4)
    assert model.predict(**given, among=(some := found[wanted][1:3].tolist()))[wanted].tolist() == some
    assert model.predict(**dict.fromkeys(given, ())).shape == (0, 5)


def test_candidates_are_of_the_types_that_a_relation_joins(tmp_path):
    tables = {
        ("person", "lives_in", "city"): [(1, 1), (2, 2), (3, 1)],
        ("person", "likes", "city"): [(1, 2)],
        ("person", "likes", "dish"): [(2, 1)],
    }
    ne.ComplEx(dim=4, epochs=2).fit(ne.Graph.from_relations(tables, directed=True)).save(tmp_path)
    model = ne.ComplEx.load(tmp_path).update([("person:1", "lives_in", "city:3")])
    found = model.predict("person:3", ["lives_in", "likes", "lives_in"])
    assert found["relation"].tolist() == ["lives_in"] * 2 + ["likes"] * 4 + ["lives_in"] * 2
    assert set(found["tail"][:2]) == {"city:2", "city:3"}
    assert set(model.predict(None, "likes", "dish:1")["head"]) == {"person:1", "person:3"}
    assert model.predict("person:3", "lives_in", among="dish")["tail"].tolist() == ["dish:1"]
    assert model.predict("person:1", None, ["dish:1", "person:2"])["relation"].tolist() == ["likes"]
    test = ne.Graph.from_relations({("person", "likes", "dish"): [(3, 1), (9, 1)]}, directed=True)
    assert ne.evaluate.triples(model, test)["unknown"] == 1


def test_scores_worked_by_hand():
    """The vectors of a to e are the numbers 1, 2, 2, 3 and 1/2. The relation is 1, and its reverse -1."""
    train = pd.DataFrame({"head": [*"abec"], "relation": "r", "tail": [*"ddbe"]})
    graph, model, rows = ne.Graph.from_edges(train, directed=True), ne.ComplEx(), np.zeros((5, 3), np.float32)
    rows[:, 0] = 1, 2, 2, 3, 0.5
    candidates = Contents(graph.nodes, Table.of(rows, np.ones(5, bool)))
    model._adopt(Predictor(candidates, np.float32([[1, 0], [-1, 0]]), graph))
    test = [("a", "r", "b"), ("a", "r", "z"), ("a", "s", "b")]
    # The tail b ties with c, and d is known. The head a is first, since e is known.
    # By frequency, the tail b ties with e, and the head a with b and c.
    expected = {"mrr": 1 / 2 + 1, "hits_at_1": 1, "hits_at_3": 2, "hits_at_10": 2, "frequency_mrr": 1 / 2 + 1 / 3}
    expected = {name: it / 6 for name, it in expected.items()} | {"unknown": 2}
    assert ne.evaluate.triples(model, test) == pytest.approx(expected)
    known = pd.DataFrame({"tail": ["c"], "head": "a", "relation": "r"})
    assert ne.evaluate.triples(model, test, [known])["mrr"] == ne.evaluate.triples(model, test, known)["mrr"] == 2 / 6
    assert ne.evaluate.triples(model, test, [("a", "r", "c")])["mrr"] == 2 / 6
    with pytest.warns(UserWarning, match="learnt from 1 of the test triples"):
        assert ne.evaluate.triples(model, [*test, ("a", "r", "d")]) == pytest.approx(expected)


def test_the_same_bits_on_threads_on_workers_and_after_a_resume(client, tmp_path):
    model = ne.ComplEx(dim=16, epochs=3, blocks=3, threads=1).fit(GRAPH)
    expected, scores = (bits(model), answers(model)), ne.evaluate.triples(model, TEST)
    assert (bits(model.set_params(threads=3).fit(GRAPH)), answers(model)) == expected
    model.fit(GRAPH, checkpoint=tmp_path / "on", callbacks=[lambda record: record["episode"] == 1])
    assert len(model.history_) == 2
    model.fit(GRAPH, checkpoint=tmp_path / "on", callbacks=[(seen := []).append])
    assert (bits(model), answers(model), seen[0]["episode"]) == (*expected, 2)
    updated = bits(model.update(NEW))

    with closing(ne.Graph.from_edges(TRAIN, directed=True, gather=False, client=client)) as graph:
        model.fit(graph, client=client, gather=False).save(tmp_path / "saved")
        assert "workers" in repr(model.embedding_)
        assert (bits(ne.ComplEx.load(tmp_path / "saved")), answers(model)) == expected
        assert ne.evaluate.triples(model, TEST) == scores
        assert bits(model.update(NEW)) == updated
    gc.collect()


def test_a_shard_may_have_no_triple(client):
    star = pd.DataFrame({"head": 0, "relation": ["a", "b"] * 600, "tail": range(1, 1201)})
    model = ne.ComplEx(dim=4, epochs=1, penalty=0.01, blocks=3)
    expected = bits(model.fit(ne.Graph.from_edges(star, directed=True)))
    with closing(ne.Graph.from_edges(star, directed=True, gather=False, client=client)) as graph:
        assert 0 in graph.parts.edges.group.map(lambda edges: len(edges.keys))
        assert bits(model.fit(graph, client=client)) == expected


def test_update_places_new_entities_and_moves_nothing_else(model):
    old, relations, score = model.embedding_, model.relation_embedding_.vectors, answers(model)[1]
    with pytest.warns(UserWarning, match="2 entities, such as 'away', 'far', are too far"):
        assert model.update([*NEW, ("far", "knows", "away"), ("p1", "knows", "p2")]) is model
    assert model.embedding_[old.ids].tobytes() == old.vectors.tobytes()
    assert (model.relation_embedding_.vectors.tobytes(), answers(model)[1]) == (relations.tobytes(), score)
    assert model.predict(["ann", "bob"], "lives_in", k=1)["tail"].tolist() == ["city1", "city1"]
    assert "p2" not in set(model.predict("p1", "knows", k=1000)["tail"])
    assert model.embedding_.ids[~model.embedding_.trained].tolist() == ["away", "far"]
    with pytest.raises(KeyError, match="no vector for the head 'far'"):
        model.predict("far", "knows")
    assert model.update([("far", "knows", "p2")]).embedding_.trained.all()
    assert answers(model) == answers(copy(model).update([]))


def test_a_selected_graph_lacks_its_other_relations():
    model = ne.ComplEx(dim=4, epochs=1).fit(GRAPH.select(["knows", "lives_in"])).update(NEW)
    assert set(model.predict("ann", None, "p2")["relation"]) == {"knows", "lives_in"}
    with pytest.raises(KeyError, match="the relation 'is_in'"):
        model.predict("p1", "is_in")
    assert ne.evaluate.triples(model, TEST)["unknown"] == np.count_nonzero(TEST["relation"] == "citizen_of") > 0
    with pytest.raises(ne.InputError, match="'is_in'"):
        model.update([("town", "is_in", "country1")])


def test_a_loaded_model_answers_and_updates_alike(model, tmp_path):
    model.save(tmp_path)
    loaded = ne.ComplEx.load(tmp_path)
    assert (bits(loaded), answers(loaded), repr(loaded)) == (bits(model), answers(model), repr(model))
    assert (loaded.epochs_, loaded.penalty_) == (model.epochs_, model.penalty_)
    loaded.update(NEW).save(tmp_path)
    assert bits(ne.ComplEx.load(tmp_path)) == bits(model.update(NEW))
    with pytest.raises(ne.InputError, match="holds no ComplEx model"):
        model.save(tmp_path.parent)
    with pytest.raises(ne.InputError, match=r"has no complex\.npz"):
        ne.ComplEx.load(tmp_path.parent)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda m: m.fit(ne.Graph.from_edges([(1, 2)], directed=True)), ne.InputError, "has no relations"),
        (lambda m: m.fit(ne.Graph.from_edges(TRAIN)), ne.InputError, "directed=True"),
        (lambda m: m.set_params(dim=7).fit(GRAPH), ne.InputError, "dim must be even"),
        (lambda m: m.fit(GRAPH, validation=TEST), ne.InputError, "evaluate.triples"),
        (lambda m: m.fit(GRAPH, init=m.embedding_), ne.InputError, "takes no init"),
        (lambda m: m.predict("p1"), ne.InputError, "Give two"),
        (lambda m: m.predict("p1", "knows", "p2"), ne.InputError, "Give two"),
        (lambda m: m.predict("p1", "knows", k=0), ne.InputError, "k must"),
        (lambda m: m.predict(["p1"], ["knows"] * 2), ne.InputError, "differ in length"),
        (lambda m: m.predict("p1", "eats"), KeyError, "the relation 'eats'.*'citizen_of'"),
        (lambda m: m.score_triples("p1", "knows", ["p2", "zed"]), KeyError, "the tail 'zed'.*update"),
        (lambda m: m.update([*NEW, ("ann", "eats", "p1")]), ne.InputError, "'eats'.*a new fit"),
        (lambda m: m.update([("P1", "knows", "p2")]), ne.InputError, "write them alike"),
        (lambda m: m.update(TEST[["head", "tail"]]), ne.InputError, "has no relations"),
        (lambda m: ne.evaluate.triples(m, TEST.assign(label=TEST.index % 2)), ne.InputError, "'label' may say"),
        (lambda m: ne.evaluate.triples(m, GRAPH), ne.InputError, "without them"),
        (lambda m: ne.evaluate.triples(m, [("knows", "p1", "p2")]), ne.InputError, "in the order head"),
        (lambda m: ne.evaluate.triples(m, ne.Graph.from_edges(TEST)), ne.InputError, "test is undirected"),
        (lambda m: ne.evaluate.triples(m.embedding_, TEST), ne.InputError, "not a fitted ComplEx"),
        (lambda _: ne.ComplEx().predict("p1", "knows"), ne.InputError, "not a fitted ComplEx"),
    ],
)
def test_a_slip_is_explained_and_changes_nothing(model, call, error, message):
    before = answers(model)
    with pytest.raises(error, match=message):
        call(model)
    assert answers(model) == before


def test_the_most_relations(monkeypatch):
    numbers = np.arange(65_535)
    rows = pd.DataFrame({"head": numbers % 5000, "relation": numbers, "tail": numbers % 4999})
    graph, model = ne.Graph.from_edges(rows, directed=True), ne.ComplEx(dim=2, epochs=1, penalty=0.01)
    with monkeypatch.context() as patch:
        patch.setattr("neembed.models.complex._COPIES_BYTES", 8 * 65_535 * 2)
        assert bits(model.fit(graph)) == bits(copy(model).set_params(blocks=1).fit(graph))
    assert 534 not in set(model.update([(5000, 65_534, 3)]).predict(None, 65_534, 547, k=10_000)["head"])
    table = rows.set_axis(["source", "relation", "target"], axis=1)
    with pytest.raises(ne.InputError, match="over 65,535 relations"):
        ne.Graph.from_relations({("a", "a"): table, ("a", "more", "a"): [(1, 2)]})
    monkeypatch.setattr("neembed.base.memory.available_memory", lambda: 2**28)
    with pytest.raises(ne.InputError, match="copies of 65,535 relations needs"):
        model.set_params(blocks=64).fit(graph)


def test_the_commands(tmp_path, monkeypatch):
    def run(command, status=0):
        result = CliRunner().invoke(main, command.split())
        assert result.exit_code == status, result.output
        return result.stderr if status else result.stdout

    monkeypatch.chdir(tmp_path)
    model = ne.ComplEx(dim=32, epochs=5).fit(GRAPH)
    for name, table in {"train": TRAIN, "test": TEST[::2], "valid": TEST[1::2]}.items():
        table.to_csv(f"{name}.tsv", sep="\t", header=False, index=False)
    run("triples fit train.tsv --format triples --dim 32 --epochs 5 -o model")
    printed = pd.read_csv(io.StringIO(run("triples predict model --relation knows --tail p1 -k 3")), sep="\t")
    assert printed["head"].tolist() == model.predict(None, "knows", "p1", k=3)["head"].tolist()
    scores = json.loads(run("evaluate triples model test.tsv --known valid.tsv --json"))
    assert scores == ne.evaluate.triples(model, TEST[::2], [TEST[1::2]])
    run("embed train.tsv --format triples --model complex --dim 32 --epochs 5 -o e.parquet")
    assert np.array_equal(ne.read_embedding("e.parquet").vectors, model.embedding_.vectors)
    among = run("triples predict model --head p1 --relation lives_in --among city2 --among city3").splitlines()
    assert sorted(line.split("\t")[2] for line in among[1:]) == ["city2", "city3"]
    score = run("triples predict model --head p1 --relation knows --tail p13").splitlines()[1].split("\t")[-1]
    assert float(score) == pytest.approx(model.score_triples("p1", "knows", "p13")[0], abs=1e-3)
    assert len(run("triples predict model --head p1 --head p2 --relation knows -k 3").splitlines()) == 1 + 6
    pd.DataFrame(NEW).to_csv("new.csv", header=False, index=False)
    run("triples update model new.csv")
    assert bits(ne.ComplEx.load("model")) == bits(model.update(NEW))
    assert "--overwrite" in run("triples fit train.tsv --format triples -o model", 2)
    assert "the head 'zed'" in run("triples predict model --head zed --tail p1", 2)


def test_new_entities_get_their_share_of_the_answers():
    """One entity in twenty is new, and is like any other."""
    rows = pd.DataFrame(communities(count=4, size=100, degree=40), columns=["head", "tail"]).assign(relation="r")
    is_late = (rows[["head", "tail"]] % 20 == 0).any(axis=1)
    model = ne.ComplEx(dim=16, epochs=10, penalty=0.05).fit(ne.Graph.from_edges(rows[~is_late], directed=True))
    found = model.update(rows[is_late]).predict(range(400), "r", k=20)
    assert 0.01 < np.mean(found["tail"] % 20 == 0) < 0.12
    assert np.mean((found["head"] // 100 == found["tail"] // 100)[found["head"] % 20 == 0]) > 0.9


def test_a_chain_of_new_entities_leaves_the_old_answers_alone():
    model, people = ne.ComplEx(dim=16, epochs=100, penalty=0.0015).fit(GRAPH), [f"p{i}" for i in range(120)]
    longest = np.linalg.norm(model.embedding_.vectors, axis=1).max()
    with pytest.warns(UserWarning, match="293 entities"):
        model.update([("city0", "is_in", "n0"), *((f"n{i}", "is_in", f"n{i + 1}") for i in range(300))])
    assert np.linalg.norm(model.embedding_.vectors, axis=1).max() < 1.5 * longest
    assert np.mean(model.predict(people, "lives_in", k=1, exclude_known=False)["tail"].str.startswith("city")) > 0.95
    assert np.count_nonzero(model.embedding_.trained) == len(GRAPH.ids) + 8


def test_a_prefix_that_nobody_declared_is_a_part_of_an_id():
    rows = FACTS.assign(head="wd:" + FACTS["head"], tail="wd:" + FACTS["tail"])
    model = ne.ComplEx(dim=4, epochs=1, penalty=0.01).fit(ne.Graph.from_edges(rows[~IS_HELD], directed=True))
    more = [("wd:p1", "knows", "geo:5"), ("wd:p1", "knows", "plain")]
    assert ne.evaluate.triples(model, [*rows[IS_HELD].itertuples(index=False, name=None), *more])["unknown"] == 2
    assert {"wd:p1", "geo:5", "plain"} < set(model.update(more).embedding_.ids)


def test_trials_never_see_the_slice_and_leave_no_files(tmp_path, monkeypatch):
    fits, train = [], ne.ComplEx._train_vectors

    def noted(model, fit, edges, count, epochs, penalty):
        fits.append((sum(edges.counts), penalty))
        return train(model, fit, edges, count, epochs, penalty)

    monkeypatch.setattr(ne.ComplEx, "_train_vectors", noted)
    model = ne.ComplEx(dim=8, epochs=5).fit(GRAPH, checkpoint=tmp_path, checkpoint_every=0)
    *trials, last = fits
    assert last == (len(TRAIN), model.penalty_)
    assert len(trials) >= 3
    assert all(0.85 * len(TRAIN) < size < 0.95 * len(TRAIN) for size, _ in trials)
    assert sorted(path.name.split("-")[0] for path in tmp_path.iterdir()) == ["checkpoint.json", "snapshot"]
    assert bits(ne.ComplEx(dim=8, epochs=5).fit(GRAPH, checkpoint=tmp_path)) == bits(model)
    assert fits[len(trials) + 1 :] == [last]


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ({0.012: 0.2, 0.025: 0.3, 0.05: 0.2}, 0.03),
        ({0.025: 0.2, 0.05: 0.3, 0.1: 0.4, 0.2: 0.5}, 0.2),
        ({0.003: 0.1, 0.006: 0.4, 0.012: 0.3, 0.025: 0.2, 0.05: 0.1}, 0.0086),
        ({0.012: 0.2, 0.025: 0.3, 0.05: 0.3}, 0.042),
    ],
)
def test_the_search_for_a_penalty(scores, expected):
    """The tops are at 0.025, past 0.2, 0.006 * 2 ** 0.25 and 0.025 * 2 ** 0.5. Each is raised by a fifth."""
    assert climb(scores.__getitem__, epochs=10) == (max(scores, key=scores.get), expected)


def test_random_triples_are_said_to_have_no_pattern():
    rows = pd.DataFrame(np.random.default_rng(0).integers([300, 3, 300], size=(4000, 3)), columns=FACTS.columns)
    with pytest.warns(UserWarning, match="learnt nothing beyond"):
        ne.ComplEx(dim=8, epochs=5).fit(ne.Graph.from_edges(rows, directed=True))


def test_the_first_row_of_an_update_is_never_lost(model, tmp_path):
    (path := tmp_path / "new.tsv").write_text("dan\tknows\tp1\np2\tknows\t1990\n")
    assert {"dan", "1990"} < set(model.update(path).embedding_.ids)
    path.write_text("#ai\tknows\tp1\n")
    with pytest.raises(ne.InputError, match="is a comment"):
        model.update(path)


def test_a_short_fit_on_many_blocks_learns_its_own_triples():
    """If the slots' copies of the relations are merged only once an epoch, each slot learns its own."""
    heads = np.arange(40_000) // 2
    relations = np.arange(len(heads)) % 2
    ring = pd.DataFrame({"head": heads, "relation": relations, "tail": (heads + 1 + relations) % 20_000})
    model = ne.ComplEx(dim=128, epochs=2, penalty=0.025, blocks=16).fit(ne.Graph.from_edges(ring, directed=True))
    found = model.predict(range(0, 20_000, 100), 0, k=10, exclude_known=False)
    assert (found["tail"] == found["head"] + 1).sum() > 190
