import json
import os
import uuid
from pathlib import Path

import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from exports import as_if_fitted, parameters_of

from neembed import Embedding, InputError, __version__, read_embedding

# Written by neembed 0.1.0. Every later release must read it, so never write it again.
VERSION_1 = Path(__file__).with_name("version_1.parquet")


def everything(embedding):
    return (
        list(embedding),
        embedding.vectors.tobytes(),
        embedding.dim,
        embedding.trained.tolist(),
        parameters_of(embedding),
    )


@pytest.fixture
def path(tmp_path):
    return tmp_path / "vectors.parquet"


def test_the_version_1_file_is_still_read():
    embedding = read_embedding(VERSION_1)
    assert list(embedding) == ["007", "7", "NA", "zoë\tx"]
    assert embedding.vectors.tolist() == [[1, 0, -0.5], [0.25, 2, 3], [0, 0, 0], [-4, 1.5, 1024]]
    assert embedding.trained.tolist() == [True, True, False, True]
    assert parameters_of(embedding) == {"model": "Node2Vec", "dim": 3, "q": 0.5}


@pytest.mark.parametrize(
    "ids",
    [[-(2**63), 2**53, 2**53 + 1], ["a\nb", "NA", "\U0001f600"], pa.array(["1", "10", "2"]), [], [5]],
    ids=["integers", "strings", "digit strings", "none", "one"],
)
def test_a_round_trip_changes_nothing(path, ids):
    vectors = np.random.default_rng(0).standard_normal((len(ids), 7))
    embedding = Embedding(ids, vectors, trained=np.arange(len(ids)) != 1)
    parameters = {"model": "DeepWalk", "blocks": None}
    as_if_fitted(embedding, parameters).to_parquet(path)
    assert everything(read_embedding(path)) == (*everything(embedding)[:-1], parameters)


@pytest.mark.parametrize(("ids", "id_type"), [([2, 1], pa.int64()), (["b", "a"], pa.string())])
def test_other_programs_see_the_documented_columns(path, ids, id_type):
    Embedding(ids, [[1, 2], [3, 4]], trained=[True, False]).to_parquet(path)
    schema = pq.read_schema(path)
    assert schema.types == [id_type, pa.list_(pa.float32(), 2), pa.bool_()]
    assert json.loads(schema.metadata[b"neembed"]) == {
        "format_version": 1,
        "package_version": __version__,
        "parameters": {},
    }
    frame = pd.read_parquet(path)
    assert frame["id"].tolist() == sorted(ids)
    assert frame["trained"].tolist() == [False, True]
    assert Embedding(frame["id"], frame["vector"]).vectors.tolist() == [[3, 4], [1, 2]]


@pytest.mark.parametrize(("count", "dim"), [(5_000, 1_000), (300_000, 1)])
def test_a_large_embedding_is_written_in_row_groups(path, count, dim):
    generator = np.random.default_rng(0)
    ids = [f"n{number:06}" for number in range(count)]
    embedding = Embedding(ids, generator.random((count, dim), np.float32), trained=generator.random(count) < 0.5)
    embedding.to_parquet(path)
    assert pq.read_metadata(path).num_row_groups > 1
    assert everything(read_embedding(path)) == everything(embedding)


def test_a_url_takes_storage_options():
    folder = f"/{uuid.uuid4().hex}"
    options = {"path": folder, "target_protocol": "memory"}
    Embedding(["a"], [[1, 2]]).to_parquet("dir://vectors.parquet", storage_options=options)
    assert read_embedding("dir://vectors.parquet", storage_options=options)["a"].tolist() == [1, 2]
    assert fsspec.filesystem("memory").ls(folder, detail=False) == [f"{folder}/vectors.parquet"]


def test_an_export_replaces_a_file_only_on_request(path):
    Embedding(["old"], [[1]]).to_parquet(path)
    with pytest.raises(InputError, match="already exists"):
        Embedding(["new"], [[1]]).to_parquet(path)
    assert list(read_embedding(path)) == ["old"]
    Embedding(["new"], [[1]]).to_parquet(path, overwrite=True)
    assert list(read_embedding(path)) == ["new"]
    assert os.listdir(path.parent) == [path.name]


def test_a_wrong_path_or_format_is_named(tmp_path):
    (tmp_path / "vectors.txt").touch()
    with pytest.raises(InputError, match=r"does not end in \.parquet.*word2vec"):
        read_embedding(tmp_path / "vectors.txt")
    with pytest.raises(InputError, match=r"gone\.parquet: There is no such file"):
        read_embedding(tmp_path / "gone.parquet")
    (tmp_path / "parts.parquet").mkdir()
    with pytest.raises(InputError, match="is a folder"):
        read_embedding(tmp_path / "parts.parquet")
    with pytest.raises(InputError, match="format must be"):
        read_embedding(VERSION_1, format="glove")


def test_rows_that_arrow_has_filtered_and_reordered_are_read(path):
    pq.write_table(pq.read_table(VERSION_1).take([3, 1]), path)
    embedding = read_embedding(path)
    assert list(embedding) == ["7", "zoë\tx"]
    assert embedding.vectors.tolist() == [[0.25, 2, 3], [-4, 1.5, 1024]]


def with_header(text):
    return lambda table: table.replace_schema_metadata({"neembed": text})


def with_vectors(values, kind):
    return lambda table: table.set_column(1, "vector", pa.array([values] * len(table), kind))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.replace_schema_metadata(None), "not written by neembed"),
        (with_header('{"format_version": 3, "package_version": "9.0"}'), r"version 3, from neembed 9\.0.*Upgrade"),
        (with_header('{"format_version": "one"}'), "metadata cannot be read"),
        (with_header("{"), "metadata cannot be read"),
        (lambda table: table.drop_columns("trained"), "Expected the columns"),
        (with_vectors([1, 2], pa.list_(pa.float32())), "Expected the columns"),
        (with_vectors([1, None], pa.list_(pa.float32(), 2)), "missing values"),
        (with_vectors([1, np.nan], pa.list_(pa.float32(), 2)), "has nan"),
        (lambda table: pa.concat_tables([table, table]), "'007' is repeated"),
    ],
)
def test_a_foreign_or_newer_file_is_refused(path, change, message):
    pq.write_table(change(pq.read_table(VERSION_1)), path)
    with pytest.raises(InputError, match=rf"vectors\.parquet: .*{message}"):
        read_embedding(path)


@pytest.mark.parametrize("kept", [0, 3, 500, -1])
def test_a_file_that_is_cut_short_is_refused(path, kept):
    path.write_bytes(VERSION_1.read_bytes()[:kept])
    with pytest.raises(InputError, match="cut short"):
        read_embedding(path)


def test_one_changed_bit_in_a_vector_is_noticed(path):
    embedding = Embedding(range(100), np.random.default_rng(0).random((100, 8)))
    embedding.to_parquet(path)
    data = bytearray(path.read_bytes())
    data[data.index(embedding[50].tobytes()[:8])] ^= 1
    path.write_bytes(data)
    with pytest.raises(InputError, match=r"damaged.*checksum"):
        read_embedding(path)
