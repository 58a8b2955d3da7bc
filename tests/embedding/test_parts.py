"""Folders of Parquet parts, from and to this process."""

import errno
import json
import os
import shutil
from pathlib import Path

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
import s3fs
from exports import as_if_fitted, parameters_of

from neembed import Embedding, InputError, read_embedding
from neembed.embedding import check_export

# Written by neembed 0.1.0. Every later release must read it, so never write it again.
VERSION_1 = Path(__file__).with_name("version_1_folder")


def in_three_blocks(seed):
    generator = np.random.default_rng(seed)
    embedding = Embedding([f"n{n:02}" for n in range(20)], generator.random((20, 4)), trained=np.arange(20) % 6 > 0)
    return as_if_fitted(embedding, {"seed": seed}, blocks=3)


def everything(embedding):
    return list(embedding), embedding.vectors.tolist(), embedding.trained.tolist(), parameters_of(embedding)


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def folder(tmp_path):
    in_three_blocks(0).to_parquet(tmp_path / "run[1]")
    return tmp_path / "run[1]"


def test_the_version_1_folder_is_still_read():
    assert everything(read_embedding(VERSION_1)) == (
        ["007", "7", "NA"],
        [[1, -0.5], [0.25, 2], [0, 1024]],
        [True, True, False],
        {"model": "DeepWalk"},
    )


def test_a_round_trip_changes_nothing(folder):
    assert everything(read_embedding(folder)) == everything(in_three_blocks(0))
    assert len(os.listdir(folder)) == 4


@pytest.mark.parametrize(("count", "dim", "blocks"), [(0, 3, 1), (600_000, 1, 2)])
def test_vectors_from_elsewhere_are_cut_into_runs(tmp_path, count, dim, blocks):
    embedding = Embedding(range(count), np.random.default_rng(0).random((count, dim)))
    embedding.to_parquet(tmp_path / "new" / "deeper")
    again = read_embedding(tmp_path / "new" / "deeper")
    np.testing.assert_array_equal(again.vectors, embedding.vectors, strict=True)
    assert len(list(tmp_path.rglob("*.parquet"))) == blocks


@pytest.mark.parametrize(
    "read",
    [
        pd.read_parquet,
        lambda path: dd.read_parquet(path).compute(scheduler="synchronous"),
        lambda path: duckdb.sql(f"from '{path}/*.parquet'").df(),
        lambda path: pl.read_parquet(f"{path}/*.parquet").to_pandas(),
    ],
    ids=["pandas", "dask", "duckdb", "polars"],
)
def test_other_programs_read_a_folder_that_was_overwritten(tmp_path, read):
    in_three_blocks(0).to_parquet(tmp_path)
    new = in_three_blocks(1)
    new.to_parquet(tmp_path, overwrite=True)
    frame = read(str(tmp_path)).sort_values("id")
    assert (list(frame["id"]), np.stack(frame["vector"]).tolist(), list(frame["trained"])) == everything(new)[:3]


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("step", ["*-2.tmp", "part-00002-*", "_manifest.json"], ids=["writing", "renaming", "manifest"])
def test_a_failed_overwrite_leaves_the_old_export(monkeypatch, folder, step, error):
    before, new, replace = files(folder), in_three_blocks(1), os.replace

    def failing(source, target):
        if Path(target).match(".*"):  # this is also what a kill would leave
            assert len(pd.read_parquet(folder)) == 20
        if Path(target).match(step):
            raise error
        replace(source, target)

    monkeypatch.setattr(os, "replace", failing)
    with pytest.raises(type(error)):
        new.to_parquet(folder, overwrite=True)
    assert files(folder) == before


def test_an_interrupt_just_after_the_manifest_keeps_the_new_export(monkeypatch, folder):
    replace = os.replace

    def replace_then_fail(source, target):
        replace(source, target)
        if Path(target).name == "_manifest.json":
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", replace_then_fail)
    with pytest.raises(KeyboardInterrupt):
        in_three_blocks(1).to_parquet(folder, overwrite=True)
    assert everything(read_embedding(folder)) == everything(in_three_blocks(1))
    assert len(os.listdir(folder)) == 4


def test_an_overwrite_clears_what_a_kill_left_and_nothing_else(folder):
    shutil.copy(next(folder.glob("part-*")), folder / "part-00007-0123456789ab.parquet")
    (folder / ".neembed-0123456789ab-1.tmp").touch()
    (folder / "notes.txt").write_text("mine")
    assert len(read_embedding(folder)) == 20
    Embedding([1], [[1]]).to_parquet(folder, overwrite=True)
    assert [name[:9] for name in sorted(os.listdir(folder))] == ["_manifest", "notes.txt", "part-0000"]


@pytest.mark.parametrize("export", [check_export, in_three_blocks(1).to_parquet], ids=["check", "export"])
def test_a_place_that_is_taken_is_refused(folder, export):
    before = files(folder)
    (folder.parent / "notes").write_text("mine")
    for path, overwrite, message in [
        (folder, False, "already exists.*overwrite=True"),
        (folder.parent, True, "holds other files, such as notes"),
        (folder.parent / "notes", True, "is a file"),
        (folder.parent / "notes" / "below", True, "Cannot write"),
        (next(folder.glob("part-*")), False, "already exists"),
    ]:
        with pytest.raises(InputError, match=message):
            export(path, overwrite=overwrite)
    assert files(folder) == before


def test_a_check_leaves_nothing_behind(tmp_path):
    check_export(tmp_path / "new" / "deeper", overwrite=False)
    check_export(tmp_path / "new.parquet", overwrite=False)
    assert os.listdir(tmp_path) == []


def edit_manifest(change):
    def edit(folder, _part):
        manifest = json.loads((folder / "_manifest.json").read_text())
        change(manifest)
        (folder / "_manifest.json").write_text(json.dumps(manifest))

    return edit


def flip_a_bit(_folder, part):
    data = bytearray(part.read_bytes())
    data[data.index(in_three_blocks(0)["n01"].tobytes()[:8])] ^= 1
    part.write_bytes(data)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder, _: (folder / "_manifest.json").unlink(), "no _manifest.json"),
        (lambda folder, _: (folder / "_manifest.json").write_text('{"format'), "cut short or damaged"),
        (edit_manifest(lambda manifest: manifest["parts"].pop()), "row counts disagree"),
        (edit_manifest(lambda manifest: manifest["parts"][0].update(name="../other.parquet")), "other files"),
        (edit_manifest(lambda manifest: manifest.update(format_version=3)), "version 3.*Upgrade"),
        (lambda _, part: part.unlink(), "part-00001.* is missing"),
        (lambda _, part: part.write_bytes(part.read_bytes()[:-9]), "part-00001.* is cut short"),
        (flip_a_bit, "part-00001.*damaged.*checksum"),
    ],
)
def test_damage_is_named(folder, damage, message):
    damage(folder, next(folder.glob("part-00001-*")))
    with pytest.raises(InputError, match=rf"run\[1\]: .*{message}"):
        read_embedding(folder)


def test_a_failed_overwrite_on_s3_leaves_the_old_export(monkeypatch, s3_options):
    url, bucket = "s3://bucket/failed", s3fs.S3FileSystem(**s3_options, use_listings_cache=False)
    in_three_blocks(0).to_parquet(url, storage_options=s3_options)
    before = bucket.find(url)
    store = s3fs.S3FileSystem(**s3_options)  # fsspec hands the same object to neembed
    copy = store.cp_file
    monkeypatch.setattr(store, "cp_file", lambda old, new: 1 / 0 if new.endswith(".json") else copy(old, new))
    with pytest.raises(ZeroDivisionError):
        in_three_blocks(1).to_parquet(url, overwrite=True, storage_options=s3_options)
    assert bucket.find(url) == before
    assert everything(read_embedding(url, storage_options=s3_options)) == everything(in_three_blocks(0))
    with pytest.raises(InputError, match="Cannot write"):
        check_export("s3://no-such-bucket/vectors", overwrite=False, storage_options=s3_options)
