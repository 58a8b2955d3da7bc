"""`neembed evaluate` and `neembed plot`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import neembed as ne
from neembed.cli import main

DATA = Path(__file__).parents[2] / "data"
KARATE, FACTIONS = str(DATA / "karate.csv"), str(DATA / "karate_factions.csv")
SPLIT = ("--train", "train.csv", "--held-out", "held.csv")


def embed(ids):
    e = ne.Embedding(ids, np.random.default_rng(0).normal(size=(len(ids), 4)))
    e.to_parquet("e.parquet", overwrite=True)
    return e


@pytest.fixture(autouse=True)
def karate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return embed(range(34))


def run(*arguments, status=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def test_labels_score_as_in_python(karate):
    labels = pd.read_csv(FACTIONS, index_col="id")["faction"]
    expected = ne.evaluate.node_classification(karate, labels, train_fraction=0.7, seed=3)
    command = ("evaluate", "labels", "e.parquet", FACTIONS, "--train-fraction", "0.7", "--seed", "3")
    assert json.loads(run(*command, "--json").stdout) == expected
    assert run(*command).stdout == "micro_f1\t{micro_f1:.4f}\nmacro_f1\t{macro_f1:.4f}\n".format(**expected)


@pytest.mark.filterwarnings("default")
def test_a_column_of_the_airports():
    ids = pd.read_csv(DATA / "airports.csv")["id"]
    embed(ids[:20])
    command = ("evaluate", "labels", "e.parquet", str(DATA / "airports.csv"))
    assert "pass --label-column 'state'." in run(*command, status=2).stderr
    result = run(*command, "--label-column", "state")
    for note in ("labels from 'state'", "4 rows with no label", "Left out 281 of 301"):
        assert note in result.stderr
    result = run(*command, "--label-column", "name", status=2)
    assert "No two nodes share a label" in result.stderr


@pytest.mark.parametrize("directed", [False, True])
def test_a_split_reads_back_and_scores_as_in_python(directed):
    names = ["#a", 'b "c"', "d,e", "007", "NA", "source", "é", "f\ng"]
    edges = [(a, b, 1.234 + len(a)) for a in names for b in names if (len(a) + 2 * len(b)) % 3]
    pd.DataFrame(edges, columns=["from", "to", "weight"]).to_parquet("edges.parquet")
    run("evaluate", "split", "edges.parquet", *SPLIT, "--fraction", "0.3", "--seed", "2", *["--directed"] * directed)
    train, pairs = ne.evaluate.split_edges(ne.Graph.from_edges(edges, directed=directed), 0.3, 2)
    assert ne.read_graph("train.csv").directed == directed
    assert ne.read_graph("train.csv").to_pandas().equals(train.to_pandas())
    expected = ne.evaluate.link_prediction(embed(names), train, pairs)
    assert json.loads(run("evaluate", "links", "e.parquet", "train.csv", "held.csv", "--json").stdout) == expected


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")])
def test_pictures(name, start):
    Path(name).write_text("earlier")
    assert "already exists" in run("plot", "e.parquet", "-o", name, status=2).stderr
    assert Path(name).read_text() == "earlier"
    run("plot", "e.parquet", "-o", name, "--labels", FACTIONS, "--overwrite")
    assert Path(name).read_bytes().startswith(start)
    assert name != "a.SVG" or "Mr. Hi" in Path(name).read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("evaluate", "labels", "e.parquet", "none.csv"), "none.csv does not exist"),
        (("evaluate", "labels", "e.parquet", FACTIONS, "--label-column", "7"), "no column 7 for --label-column."),
        (("evaluate", "split", KARATE, "--train", "a.csv", "--held-out", "./a.csv"), "three different files"),
        (("evaluate", "split", KARATE, "--train", "a.csv", "--held-out", "b.parquet"), "ends in .csv"),
        (("evaluate", "split", KARATE, "--train", "a.csv", "--held-out", "none/b.csv"), "there is no folder"),
        (("evaluate", "links", "e.parquet", KARATE, str(DATA / "flights.csv")), "lacks 305 of the pairs' ids"),
        (("plot", "e.parquet", "-o", "a.txt"), "End it in .png"),
        (("plot", "e.parquet", "-o", "a.png", "--label-column", "x"), "--label-column needs --labels"),
    ],
)
def test_bad_input_writes_nothing(arguments, message):
    assert message in run(*arguments, status=2).stderr
    assert [path.name for path in Path().iterdir()] == ["e.parquet"]
