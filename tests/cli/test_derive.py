"""The commands that make one embedding from another, and the reading of features."""

import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from samples import communities

import neembed as ne
from neembed.cli import main

ROOT = Path(__file__).resolve().parents[2]
IDS = np.arange(210)  # the last ten are new
GRAPH = ne.Graph.from_edges(communities())
E = ne.Embedding(GRAPH.ids, np.eye(6)[GRAPH.ids // 50] + np.random.default_rng(0).normal(0, 0.1, (200, 6)))
TABLE = pd.DataFrame(
    {
        "size": np.where(IDS % 9, IDS / 4, np.nan),
        "zone": (IDS // 50).astype(str),
        "tags": [[f"t{id // 30}", "x"] for id in IDS],
    },
    pd.RangeIndex(210, name="paper"),
)
TEXT = TABLE.assign(tags=TABLE["tags"].str.join(" "))


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    E.to_parquet("e.parquet")
    GRAPH.to_pandas().to_csv("graph.csv", index=False)


def run(command, status=0):
    result = CliRunner().invoke(main, [*shlex.split(command), "-o", "out.parquet", "--overwrite"])
    assert result.exit_code == status, result.output
    return result.output if status else ne.read_embedding("out.parquet")


def same(one, other):
    return (list(one), one.vectors.tobytes()) == (list(other), other.vectors.tobytes())


@pytest.mark.parametrize(
    ("write", "flags"),
    [
        (TABLE.to_parquet, ""),
        (TEXT.to_csv, "--tokens tags --category zone"),
        (TABLE.to_csv, "--tokens tags --category zone"),
        (
            lambda path: TEXT.to_csv(path, sep=";", decimal=",", na_rep="NA"),
            "--tokens tags --category zone --table-decimal ,",
        ),
        (
            lambda path: TEXT.to_csv(path, sep="\t", header=False),
            "--tokens tags --category zone --table-columns id,size,zone,tags",
        ),
        (lambda path: TEXT.reset_index().to_csv(path), "--tokens tags --category zone --id-column paper"),
    ],
)
def test_files_of_features(write, flags):
    write("features")
    assert same(run(f"refine e.parquet graph.csv --features features {flags}"), E.refine(GRAPH, features=TABLE))
    assert same(run(f"encode e.parquet features {flags}"), ne.FeatureEncoder(E).fit(TABLE).transform(TABLE[200:]))


@pytest.mark.parametrize(
    "save",
    [
        lambda table: "Papers, by zone\n\n" + table.to_csv(sep=";", decimal=","),
        lambda table: "sep=;\n" + table.to_csv(sep=";"),
        lambda table: "Papers,,,,,\nExported,2024,,,,\n,,,,,\n" + table.to_csv(),
        lambda table: "# one, two, three, four, five, six\n" + table.to_csv(),
        lambda table: table[:99].to_csv() + "  \n" + table[99:].to_csv(),
        lambda table: table.rename(float).to_csv(),
        lambda table: table.reset_index()[[*table, "paper"]].to_csv(index=False),
    ],
)
def test_tables_as_people_save_them(save):
    more = {"day": pd.date_range("2024-01-01", periods=210), "open": IDS < 100}
    Path("features.csv").write_text(save(TEXT.assign(**more)))
    table = TABLE.assign(**more)
    expected = ne.FeatureEncoder(E).fit(table).transform(table[200:])
    assert same(run("encode e.parquet features.csv --tokens tags --category zone"), expected)


@pytest.mark.parametrize(("spelling", "flags"), [("%Y/%m/%d", ""), ("%d %b %Y", ""), ("%m/%d/%Y", "--table-decimal .")])
def test_dates_and_thousands_in_features(spelling, flags):
    table = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=210), "price": IDS * 25}, TABLE.index)
    price = table["price"].map("{:,}".format) if flags else table["price"]
    table.assign(day=table["day"].dt.strftime(spelling), price=price).to_csv("features.csv")
    assert same(run(f"encode e.parquet features.csv {flags}"), ne.FeatureEncoder(E).fit(table).transform(table[200:]))


def test_a_table_of_one_type_has_bare_ids():
    typed = ne.Embedding([f"paper:{id}" for id in E.ids], E.vectors)
    typed.to_parquet("typed")
    TABLE[["size"]].fillna(0).rename_axis("PaperID").to_csv("papers.csv")
    table = TABLE[["size"]].fillna(0).rename("paper:{}".format)
    found = run("encode typed papers.csv")
    assert same(found, ne.FeatureEncoder(typed).fit(table).transform(table[200:]))


def test_a_row_for_each_token_and_an_embedding_as_features():
    TABLE["tags"].explode().to_csv("tags.csv")
    assert same(
        run("refine e.parquet graph.csv --features tags.csv --tokens tags"), E.refine(GRAPH, features=TABLE[["tags"]])
    )
    assert same(
        run("refine e.parquet graph.csv --features e.parquet --iterations 1"), E.refine(GRAPH, iterations=1, features=E)
    )


def test_new_features_are_read_as_the_old_ones_were():
    old = TABLE[["zone"]].replace({"0": "a", "1": "b", "2": "c"})
    old.to_csv("old.csv")
    Path("new.csv").write_text("paper,zone\nnew,3\n")
    expected = ne.FeatureEncoder(E).fit(old).transform(pd.DataFrame({"zone": ["3"]}, ["new"]))
    assert same(run("encode e.parquet old.csv new.csv --concat"), E.concat(expected))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,a\n1,2\n2,3\n3,?\n", "column 'a', id '3': the value '?' is not a number"),
        (
            "id;a\n1;2.500\n2;350\n",
            "'2.500' may set off decimals or thousands. Name the decimal mark: --table-decimal ','",
        ),
        ('id,a\n1,"1,250"\n2,350\n', "'1,250' may set off decimals or thousands"),
        ("id,a\n1,03/01/2024\n2,01/02/2024\n", "may start with the day or the month"),
        ("id,a\n1,2\n,3\n", "the row ['', '3'] has no id in 'id'"),
        ("a,b\n1,2,3\n2,3,4\n", "line 2: found 3 fields"),
        ("id,a\n1,x|y\n2,y|z\n", "--tokens a"),
        ("id,a\n" + "".join(f"{id},on {'x' * id}\n" for id in range(30)), "looks like text"),
        ("id,a\n1,red\n2,Red\n3,blue\n", "as they are, pass --category a"),
        ("id,a\n1,2\n2,inf\n", "infinite for the id 2"),
        ("id,a\n1,2\n1,3\n", "repeated ids"),
        ("1,2\n2,3\n", "--table-columns"),
        ("Features\nid,a\n1,2\n2,3,4\n3,4\n", "line 4: found 3 fields"),
        ("id,a\n1,2\n2,3\nTotal,5\n", "may hold totals"),
        ("id,a,a\n1,2,3\n", "two columns have one name"),
        ("", "has no rows"),
    ],
)
def test_doubtful_files_are_refused(text, cause):
    Path("features.csv").write_text(text)
    assert cause in run("refine e.parquet graph.csv --features features.csv", 2)


def test_infer_with_types_in_another_process():
    ne.Embedding(["item:1", "item:2", "user:1"], [[2], [4], [9]]).to_parquet("typed")
    Path("clicks.csv").write_text("user,item\n2,1\n2,2\n")
    subprocess.run([sys.executable, "-m", "neembed", "infer", "typed", "clicks.csv", "-o", "new.parquet"], check=True)
    assert ne.read_embedding("new.parquet").to_pandas()[0].to_dict() == {"user:2": 3}


def test_relations_stand_in_for_the_graph():
    typed = ne.Embedding(["item:1", "item:2", "user:1"], [[2], [4], [9]])
    typed.to_parquet("typed")
    Path("clicks.csv").write_text("user_id,item_id\n2,1\n2,2\n1,1\n")
    assert run("infer typed --relation clicks.csv").to_pandas()[0].to_dict() == {"user:2": 3}
    graph = ne.Graph.from_relations({("user", "item"): [(2, 1), (2, 2), (1, 1)]})
    assert same(run("refine typed --relation clicks.csv"), typed.refine(graph))
    assert "Missing argument" in run("infer typed", 2)


def test_concat_and_align(client):
    for start in (0, 1, 2):
        E.select(E.ids[start::3]).to_parquet(f"{start}.parquet")
    assert same(run("concat 0.parquet 1.parquet 2.parquet"), E)
    ne.Embedding(E.ids, E.vectors[:, ::-1]).to_parquet("turned")
    aligned = run(f"align turned 0.parquet --scheduler {client.scheduler.address}")
    np.testing.assert_allclose(aligned.vectors, E.vectors, atol=1e-5)


def test_lookup():
    Path("sales.csv").write_text("user,price\n7,1.50\nnobody,2\n")
    assert "'nobody' is not in the embedding" in run("lookup e.parquet sales.csv --column user", 2)
    CliRunner().invoke(main, shlex.split("lookup e.parquet sales.csv --column user --unknown zeros -o sales.parquet"))
    found = pd.read_parquet("sales.parquet")
    assert list(found)[:3] == ["user", "price", "user_0"]
    assert found.iloc[:, 2:].to_numpy().tolist() == [E[7].tolist(), [0] * 6]


def test_saved_row_numbers_are_ids_only_if_the_user_says_so():
    TABLE[["size"]].rename_axis(None).to_csv("features.csv")
    assert "may only number the rows" in run("encode e.parquet features.csv", 2)
    expected = ne.FeatureEncoder(E).fit(TABLE[["size"]]).transform(TABLE[["size"]].iloc[200:])
    assert same(run("encode e.parquet features.csv --id-column 0"), expected)


def test_lookup_of_large_integers_beside_a_gap():
    ne.Embedding([2**60, 2**60 + 1], [[1], [2]]).to_parquet("large.parquet")
    pq.write_table(pa.table({"user": [2**60 + 1, None]}), "users.parquet")
    arguments = "lookup large.parquet users.parquet --column user --unknown zeros -o out.parquet"
    assert CliRunner().invoke(main, arguments.split()).exit_code == 0
    assert pq.read_table("out.parquet").to_pydict() == {"user": [2**60 + 1, None], "user_0": [2, 0]}
