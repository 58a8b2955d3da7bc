"""What the releases stored still opens. Never write these samples again.

Commit 192618f wrote version_1/. Commit 3417787 wrote version_2/, with its sizes for packed pairs and a head start
lowered so that small fits have them.
"""

import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import neembed as ne
from neembed.cli import main

STORED = Path(__file__).with_name("version_1")
FOLDERS = STORED, STORED.with_name("version_2")
EXPECTED = {name: it for folder in FOLDERS for name, it in json.loads((folder / "expected.json").read_text()).items()}
EDGES = [(f"n{node}", f"n{(node + gap) % 9}", gap) for node in range(9) for gap in (1, 3)]
GRAPH = ne.Graph.from_edges(EDGES)
FITS = {
    "deepwalk": (ne.DeepWalk(dim=4, loss="both", blocks=2, walk_length=20, window=3, episode_size=1700), GRAPH),
    "line": (ne.LINE(dim=4, blocks=2, edge_samples=3000, episode_size=1000), GRAPH),
    "word2vec": (
        ne.Word2Vec(dim=4, blocks=2, sample=0, sequence_vectors=True, episode_size=2000),
        [[source, target] * 4 for source, target, _ in EDGES],
    ),
    "default-word2vec": (ne.Word2Vec(dim=4), [[source, target] * 20 for source, target, _ in EDGES]),
    "directed-deepwalk": (ne.DeepWalk(dim=4), ne.Graph.from_edges([(n, n // 3) for n in range(1, 12)], directed=True)),
    "line-head-start": (ne.LINE(dim=4, edge_samples=3000, episode_size=1000), GRAPH),
}


def copy_of(name, tmp_path):
    (stored,) = STORED.parent.glob(f"version_*/{name}")
    return shutil.copytree(stored, tmp_path / "it")


@pytest.mark.parametrize("name", ["vectors.parquet", "vectors"])
@pytest.mark.parametrize("gather", [True, False])
def test_an_export_opens(client, name, gather):
    with closing(ne.read_embedding(STORED / name, client=client, gather=gather)) as e:
        assert list(e) == [f"n{node}" for node in range(9)]
        assert e.pull(e.ids).tolist() == EXPECTED["deepwalk"]["vectors"]
        assert e.trained.all()
        assert "DeepWalk" in e._repr_html_()


def test_neighbors_open_and_are_replaced_only_on_request(tmp_path):
    folder, e = copy_of("neighbors", tmp_path), ne.Embedding(["east", "north", "northeast"], [[1, 0], [0, 2], [3, 4]])
    assert pd.read_parquet(folder).equals(e.neighbors(k=1))
    with pytest.raises(ne.InputError, match="already exists"):
        e.neighbors(output=folder)
    (part,) = folder.iterdir()
    shutil.copy(part, part.with_name(f".{part.name}"))  # the draft that a kill could leave
    e.neighbors(output=folder, overwrite=True)
    assert pd.read_parquet(folder).equals(e.neighbors())
    assert len(list(folder.iterdir())) == 1


def test_a_saved_recommender_opens(tmp_path):
    (edges := tmp_path / "edges.csv").write_text("source,target\n" + "".join(f"{a},{b}\n" for a, b, _ in EDGES))
    result = CliRunner().invoke(main, ["recommend", str(edges), "n0", "--load", str(FOLDERS[1] / "recommender")])
    assert result.stdout.splitlines()[1:4] == ["n0\tn5\t1\t-1.485905", "n0\tn2\t2\t-1.486171", "n0\tn4\t3\t-1.657257"]


def test_a_saved_recommender_serves_new_edges_and_is_checked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    copy_of("recommender", tmp_path)
    Path("new.csv").write_text("source,target\nann,n1\n")
    for name, edges in (("edges.csv", EDGES), ("other.csv", EDGES[1:])):
        Path(name).write_text("source,target\n" + "".join(f"{a},{b}\n" for a, b, _ in edges))

    def output(arguments):
        return CliRunner().invoke(main, f"recommend --load it {arguments}".split()).output

    lists = (output(f"edges.csv {it} --include-known").split("score\n")[1] for it in ("n1", "ann --new-edges new.csv"))
    own, new = ([line.split("\t")[1::2] for line in it.splitlines() if line.split("\t")[1] != "n1"] for it in lists)
    assert own == new  # the mean of one vector
    assert "trained on other edges" in output("other.csv n1")
    assert "needs its training file" in output("")
    with pytest.raises(ne.InputError, match="earlier release"):
        ne.Recommender.load("it")
    shutil.copy(STORED / "vectors.parquet", "it/queries.parquet")
    assert "different fits" in output("edges.csv n1")
    (model := ne.Recommender(dim=4).fit(GRAPH)).save("it")
    assert np.array_equal(ne.read_embedding("it/queries.parquet").vectors, model.queries_.vectors)


@pytest.mark.parametrize("on_workers", [False, True])
def test_a_recommenders_checkpoint_is_the_start_of_a_new_fit(client, on_workers, tmp_path):
    saved, options = copy_of("recommender-finished", tmp_path), {"client": client if on_workers else None}
    old = np.array(json.loads((FOLDERS[1] / "recommender.json").read_text()))
    with pytest.raises(ne.InputError, match="dim"):
        ne.Recommender(dim=8).fit(GRAPH, checkpoint=saved)
    with pytest.raises(ne.InputError, match="other data"):
        ne.Recommender(dim=4).fit(ne.Graph.from_edges([*EDGES, ("n0", "n9", 1)]), checkpoint=saved)
    for _ in range(2):  # the second finds what the first saved
        model = ne.Recommender(dim=4, learning_rate=1e-9).fit(GRAPH, checkpoint=saved, **options)
        np.testing.assert_allclose(model.embedding_.vectors, old / np.linalg.norm(old, axis=1)[:, None], atol=1e-5)


def test_walks_open():
    assert ne.read_sequences(STORED / "walks.parquet").compute() == EXPECTED["walks"]


@pytest.mark.parametrize("name", FITS)
def test_a_finished_checkpoint_gives_its_result_with_no_training(name, tmp_path):
    (model, data), seen = FITS[name], []
    model.fit(data, checkpoint=copy_of(f"{name}-finished", tmp_path), callbacks=[seen.append])
    assert not seen
    assert model.embedding_.vectors.tolist() == EXPECTED[name]["vectors"]
    assert model.history_["loss"].tolist() == EXPECTED[name]["losses"]


@pytest.mark.parametrize("name", FITS)
@pytest.mark.parametrize("on_workers", [False, True])
def test_a_midway_checkpoint_goes_on(client, name, on_workers, tmp_path):
    (model, data), seen = FITS[name], []
    saved = copy_of(f"{name}-midway", tmp_path)
    model.fit(data, client=client if on_workers else None, checkpoint=saved, callbacks=[seen.append])
    history, losses = model.history_, EXPECTED[name]["losses"]
    assert len(history) - 2 == len(seen) >= len(losses) - 2  # packed episodes are now cut in three
    assert history["loss"][:2].tolist() == losses[:2]
    assert history["learning_rate"][:3].is_monotonic_decreasing
    if name != "directed-deepwalk":  # whose walks now ignore direction
        assert history["loss"].iloc[-1] == pytest.approx(losses[-1], rel=0.1)
    assert json.loads((saved / "checkpoint.json").read_text())["format_version"] == (3 if seen else 1)


@pytest.mark.parametrize("name", ["refresh-finished", "refresh-midway"])
@pytest.mark.parametrize("options", [{}, {"keep_missing": False}])
def test_a_refresh_goes_on_as_it_began(name, options, tmp_path):
    """It left out missing ids, and kept all of each move. New nodes are now held still for the first half."""
    init = ne.Embedding(["gone", "n0", "n1", "n2", "n3"], np.arange(20).reshape(5, 4) % 7 / 7 - 0.4)
    saved, expected = copy_of(name, tmp_path), json.loads((FOLDERS[1] / "refresh.json").read_text())
    for callbacks in ([lambda _: True], []):  # the second goes on from what the first saved
        model = ne.DeepWalk(dim=4, walk_length=20, window=3, episode_size=1000)
        e = model.fit(GRAPH, init=init, checkpoint=saved, callbacks=callbacks, **options).embedding_
    assert list(e) == list(GRAPH.ids)
    np.testing.assert_allclose(e.vectors, expected, atol=0.2 if name == "refresh-midway" else 0)
