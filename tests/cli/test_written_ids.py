"""Ids in the text that commands write read back the same or are refused, and never run as formulas."""

import csv
import itertools
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import neembed as ne
from neembed.cli import main

SPLIT = ("evaluate", "split", "g.parquet", "--train", "train.csv", "--held-out", "held.csv", "--fraction", "0.3")
FORMULAS = ["=1+1", "+a", "-a", "@a"]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(ids, *arguments):
    pd.DataFrame(itertools.combinations(ids, 2), columns=["from", "to"]).to_parquet("g.parquet")
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def cells(name):
    return {cell for row in csv.reader(Path(name).read_text().splitlines()) for cell in row}


@pytest.mark.parametrize("id", ["a\rb", "\ufeffa", "a\0b"])
@pytest.mark.parametrize("command", [SPLIT, ("walks", "g.parquet", "-o", "walks.txt")])
def test_ids_that_text_would_lose(command, id):
    result = run([id, "b", "c", "d"], *command)
    assert (result.exit_code, repr(id) in result.stderr) == (2, True)
    assert [path.name for path in Path().iterdir()] == ["g.parquet"]


def test_a_split_reads_back_and_holds_no_formula():
    assert run([*FORMULAS, "-5", "source", "target", "a\nb", '"a",b', "#a"], *SPLIT).exit_code == 0
    both = pd.concat([ne.read_graph(name).to_pandas() for name in ("train.csv", "held.csv")])
    assert ne.Graph.from_edges(both).to_pandas().equals(ne.read_graph("g.parquet").to_pandas())
    assert {cell for cell in cells("train.csv") | cells("held.csv") if cell[0] in "=+-@"} == {"-5"}


def test_neighbours_in_csv_hold_no_formula():
    ne.Embedding([*FORMULAS, "-5"], [[1, 1]] * 5).to_parquet("e.parquet")
    assert "keeps them exact" in run([], "similar", "e.parquet", "--all", "-o", "all.csv").stderr
    assert set(pd.read_csv("all.csv")["id"]) == {"-5", *(f"'{id}" for id in FORMULAS)}
    assert run([], "similar", "e.parquet", "--all", "-o", "all.tsv").stderr == ""
    assert set(pd.read_csv("all.tsv", sep="\t")["id"]) == {"-5", *FORMULAS}
