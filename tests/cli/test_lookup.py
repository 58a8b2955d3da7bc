"""`neembed lookup`, and the columns that it and `--features` find in a table."""

import io
import shlex
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import neembed as ne
from neembed.cli import main
from neembed.cli.tables import TableFile, read_features
from neembed.embedding import contents_of

LARGE = 2**60 + 1  # as a float, it would be the id before it
E = ne.Embedding([7, LARGE - 1, LARGE], [[1], [2], [3]])


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    E.to_parquet("e.parquet")


def looked_up(table):
    command = f"lookup e.parquet {table} --column user --unknown zeros -o out.parquet"
    result = CliRunner().invoke(main, shlex.split(command))
    assert result.exit_code == 0, result.output
    return pq.read_table("out.parquet").to_pydict()


@pytest.mark.parametrize("kind", ["int64[pyarrow]", "Int64", "UInt64", "index", "arrow"])
def test_large_ids_beside_missing_ones(kind):
    ids = [LARGE, None, 7]
    if kind == "arrow":
        pq.write_table(pa.table({"user": ids}), "t.parquet")
    elif kind == "index":
        pd.DataFrame(index=pd.Index(ids, "Int64", name="user")).to_parquet("t.parquet")
    else:
        pd.DataFrame({"user": pd.array(ids, kind)}).to_parquet("t.parquet")
    assert looked_up("t.parquet") == {"user": ids, "user_0": [3, 0, 1]}


@pytest.mark.parametrize("pattern", ["t", "t/*", "t/*/*/*.parquet"])
def test_partition_columns_are_kept(pattern):
    sales = {"price": [1.5, 2.5], "shop": ["007", "a/b"], "user": [LARGE, 7]}
    pd.DataFrame(sales).to_parquet("t", partition_cols=["shop", "user"])
    Path("t/_temporary/0").mkdir(parents=True)
    pd.DataFrame(sales).to_parquet("t/_temporary/0/part.parquet")
    assert looked_up(pattern) == {**sales, "user_0": [3, 1]}


def test_partition_columns_of_text():
    for shop in ("1", "__HIVE_DEFAULT_PARTITION__"):
        Path(f"t/shop={shop}").mkdir(parents=True)
        Path(f"t/shop={shop}/part.csv").write_text("user,price\n7,2\n")
    assert looked_up("t") == {"user": ["7", "7"], "price": ["2", "2"], "shop": ["1", None], "user_0": [1, 1]}


def test_saved_row_numbers_are_no_feature():
    Path("t.csv").write_text(",Unnamed: 0,id,size\n0,0,7,1.5\n1,1,8,2.5\n")
    features = read_features("t.csv", TableFile(), contents_of(E).nodes)
    assert (features.index.name, features.to_dict()) == ("id", {"size": {"7": 1.5, "8": 2.5}})


def test_a_query_in_a_url_does_not_hide_the_suffix():
    pd.DataFrame({"user": [7]}).to_csv("t.csv", index=False)
    Path("g.csv").write_text("source,target\n" + "".join(f"{n},{(n + k) % 9}\n" for n in range(9) for k in (1, 2)))
    here = Path.cwd().as_uri()
    for command in (
        f"lookup e.parquet t.csv --column user -o {here}/out.parquet?v=1",
        f"evaluate split g.csv --train {here}/a.csv?v=1 --held-out {here}/b.csv?v=1",
    ):
        result = CliRunner().invoke(main, shlex.split(command))
        assert result.exit_code == 0, result.output
    assert pd.read_parquet(io.BytesIO(next(Path().glob("out.parquet*")).read_bytes()))["user_0"].tolist() == [1]
