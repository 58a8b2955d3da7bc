"""Exports and checkpoints on FTP, on S3 and behind a cache."""

import errno
import json
import os
import shutil
import uuid
from contextlib import closing

import numpy as np
import pytest
import s3fs
from click.testing import CliRunner
from samples import bits, model_and_data

import neembed as ne
from neembed.cli import main
from neembed.io.folders import Folder


def vectors(seed, count=20, dim=4):
    return ne.Embedding(range(count), np.random.default_rng(seed).random((count, dim)))


@pytest.fixture(params=["ftp", "simplecache::ftp", "simplecache::file"])
def place(request, tmp_path):
    """An empty folder's URL, and where it is on this disk."""
    cache, name = "simplecache::" * ("::" in request.param), uuid.uuid4().hex
    url, root = request.getfixturevalue("ftp_server") if "ftp" in request.param else (f"file://{tmp_path}", tmp_path)
    (root / name).mkdir()
    return f"{cache}{url}/{name}", root / name


@pytest.mark.filterwarnings("ignore:.*stopped training early")
def test_a_checkpoint_is_shared_with_a_fit_on_the_disk_behind_it(place):
    (url, folder), (model, graph) = place, model_and_data("deepwalk")
    expected, seen = bits(model.fit(graph)), []
    for checkpoint in (f"{url}/new/run", folder / "new" / "run", f"{url}/new/run"):
        model.fit(graph, checkpoint=checkpoint, callbacks=[seen.append, lambda _: True])
    assert bits(model.fit(graph, checkpoint=f"{url}/new/run", callbacks=[seen.append])) == expected
    assert [record["episode"] for record in seen] == model.history_["episode"].tolist()
    assert sorted(name[:9] for name in os.listdir(folder / "new" / "run")) == ["checkpoin", "snapshot-"]


@pytest.mark.parametrize("name", ["vectors.parquet", "new/vectors"])
def test_an_export_is_replaced_and_read(place, name):
    (url, folder), (model, graph) = place, model_and_data("deepwalk")
    model.fit(graph).embedding_.to_parquet(f"{url}/{name}")
    with pytest.raises(ne.InputError, match="already exists"):
        vectors(0).to_parquet(f"{url}/{name}")
    new = model.set_params(dim=512, num_walks=1).fit(graph).embedding_  # larger than a block of FTP
    new.to_parquet(f"{url}/{name}", overwrite=True)
    for path in (f"{url}/{name}", folder / name):
        assert np.array_equal(ne.read_embedding(path).vectors, new.vectors)
    assert len([path for path in folder.rglob("*") if path.is_file()]) == (1 if "." in name else 6)


@pytest.mark.parametrize("name", ["vectors.parquet", "vectors"])
@pytest.mark.parametrize("cache", ["simplecache", "filecache"])
def test_a_cache_does_not_hide_a_new_export(tmp_path, name, cache):
    url, options = f"{cache}::file://{tmp_path}/{name}", {cache: {"cache_storage": str(tmp_path / "cache")}}
    for seed in (0, 1):
        vectors(seed).to_parquet(url, overwrite=True, storage_options=options)
        assert np.array_equal(ne.read_embedding(url, storage_options=options).vectors, vectors(seed).vectors)


@pytest.mark.parametrize("name", ["a.parquet::b.parquet", "a.parquet::b", "file:a.parquet"])
def test_a_local_name_is_taken_as_it_is(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.parquet").write_text("mine")
    vectors(0).to_parquet(name, overwrite=True)
    assert np.array_equal(ne.read_embedding(name).vectors, vectors(0).vectors)
    with pytest.raises(ne.InputError, match="can only follow an archive"):
        vectors(0).to_parquet(f"file://{tmp_path}/a.parquet::b.parquet", overwrite=True)
    assert (set(os.listdir()), (tmp_path / "a.parquet").read_text()) == ({"a.parquet", name}, "mine")


@pytest.mark.parametrize("name", ["vectors.parquet", "vectors"])
def test_an_export_in_an_archive(tmp_path, name):
    (tmp_path / "inside").mkdir()
    vectors(0).to_parquet(tmp_path / "inside" / name)
    archive = shutil.make_archive(tmp_path / "archive", "zip", tmp_path / "inside")
    assert np.array_equal(ne.read_embedding(f"zip://{name}::{archive}").vectors, vectors(0).vectors)


@pytest.mark.parametrize("store", ["ftp", "s3"])
def test_a_recommender_is_replaced(store, ftp_server, s3_options, tmp_path):
    url, options = ("s3://bucket/pair", s3_options) if store == "s3" else (f"{ftp_server[0]}/pair", {})
    (edges := tmp_path / "edges.csv").write_text("".join(f"{a},{b}\n" for a in range(12) for b in range(a)))

    def listed(flags):
        arguments = ["recommend", str(edges), "1", "--include-known", "--storage-options", json.dumps(options)]
        result = CliRunner().invoke(main, arguments + flags.split())
        assert result.exit_code == 0, result.stderr
        return result.stdout

    old, new = (listed(f"--dim {dim} --popularity 1 --save {url} --overwrite") for dim in (4, 8))
    assert old != new == listed(f"--load {url}")
    assert len(Folder(url, options).names()) == 3


def test_workers_save_export_and_load_on_ftp(client, ftp_server):
    url, (model, graph) = f"{ftp_server[0]}/workers", model_and_data("deepwalk")
    expected = model.fit(graph, client=None).embedding_.vectors
    with closing(model.fit(graph, client=client, gather=False, checkpoint=f"{url}/run").embedding_) as e:
        e.to_parquet(f"{url}/vectors")
    with closing(ne.read_embedding(f"{url}/vectors", client=client, gather=False)) as e:
        assert np.array_equal(e[e.ids], expected)
    assert np.array_equal(model.fit(graph, client=None, checkpoint=f"{url}/run").embedding_.vectors, expected)


@pytest.fixture
def before_a_conditional_write(monkeypatch):
    """Takes a function, which runs once when a writer has made its last check and is about to take the name."""
    waiting, call_s3, link = [], s3fs.S3File._call_s3, os.link

    def on_s3(file, method, *arguments, **request):
        if waiting and "IfNoneMatch" in request:
            waiting.pop()()
        return call_s3(file, method, *arguments, **request)

    def on_disk(*paths):
        if waiting:
            waiting.pop()()
        link(*paths)

    monkeypatch.setattr(s3fs.S3File, "_call_s3", on_s3)
    monkeypatch.setattr(os, "link", on_disk)
    return waiting.append


@pytest.mark.parametrize("name", ["raced.parquet", "raced"])
@pytest.mark.parametrize("store", ["disk", "s3"])
def test_the_second_of_two_writers_is_refused(store, name, tmp_path, s3_options, before_a_conditional_write):
    url, options = (f"s3://bucket/{name}", s3_options) if store == "s3" else (tmp_path / name, None)
    before_a_conditional_write(lambda: vectors(0).to_parquet(url, overwrite=True, storage_options=options))
    with pytest.raises(ne.InputError, match="already exists"):
        vectors(1).to_parquet(url, storage_options=options)
    assert np.array_equal(ne.read_embedding(url, storage_options=options).vectors, vectors(0).vectors)
    assert not s3fs.S3FileSystem(**s3_options).list_multipart_uploads("bucket")
    assert not list(tmp_path.rglob("*.tmp"))


@pytest.mark.parametrize("store", ["disk", "s3"])
def test_a_store_without_conditional_writes(store, tmp_path, s3_options, before_a_conditional_write):
    def refuse():
        raise OSError(errno.ENOSYS if store == "s3" else errno.EPERM, "Not implemented")

    url, options = ("s3://bucket/plain.parquet", s3_options) if store == "s3" else (tmp_path / "plain.parquet", None)
    before_a_conditional_write(refuse)
    vectors(0).to_parquet(url, storage_options=options)
    assert np.array_equal(ne.read_embedding(url, storage_options=options).vectors, vectors(0).vectors)
