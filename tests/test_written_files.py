"""What a written file is: its format, its checksums, its permissions and its metadata."""

import bz2
import gzip
import json
import lzma
import os
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import neembed as ne
from neembed.cli import main

E = ne.Embedding(range(200), np.random.default_rng(0).normal(size=(200, 4)))
FIT = "edges.csv --dim 4 --num-walks 1"
SAVE = "recommend edges.csv --dim 4 --epochs 1 --save"


@pytest.fixture(autouse=True)
def _beside_the_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("edges.csv").write_text("source,target\n" + "".join(f"{a},{b}\n" for a in range(12) for b in range(a)))
    E.to_parquet("e.parquet")


def run(command, status=0):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


@pytest.mark.parametrize(
    "command",
    [
        *(f"embed {FIT} -o out.{suffix}" for suffix in ("csv", "NPY", "parquet.gz", "zip")),
        *(f"similar e.parquet --all -o out.{suffix}" for suffix in ("json", "xlsx", "csv.lz4", "parquet.gz", "tar.gz")),
        "refine e.parquet edges.csv -o out.tsv",
        "walks edges.csv -o out.csv",
        f"{SAVE} out.parquet",
    ],
)
def test_a_command_refuses_the_suffix_of_another_format(command):
    assert "End its name in" in run(command, 2).stderr
    assert sorted(os.listdir()) == ["e.parquet", "edges.csv"]


@pytest.mark.parametrize(
    "write",
    [
        lambda: E.to_parquet("out.csv"),
        lambda: E.to_parquet("out.w2v"),
        lambda: E.neighbors(output="out.TAB"),
        lambda: E.neighbors(output="out.csv"),
        lambda: E.to_word2vec("out.parquet"),
        lambda: E.to_word2vec("out.bin.gz"),
        lambda: E.to_word2vec("out.txt", binary=True),
    ],
)
def test_so_does_an_export(write):
    with pytest.raises(ne.InputError, match="End its name in"):
        write()


@pytest.mark.parametrize("name", ["x.parquet", "X.PARQUET", "run.v2", "p0.5", "x.csv/", "x.tab/", "x.dim8", "x.final"])
def test_only_the_suffix_of_parquet_makes_one_file(name):
    E.to_parquet(f"vectors-{name}")
    E.neighbors(output=name)
    assert Path(name).is_file() == Path(f"vectors-{name}").is_file() == name.lower().endswith(".parquet")
    assert np.array_equal(ne.read_embedding(f"vectors-{name}").vectors, E.vectors)
    assert pd.read_parquet(name).equals(E.neighbors())
    assert len(pl.read_parquet(name)) == 2000


@pytest.mark.parametrize(
    ("suffix", "unpack"),
    [
        ("gz", gzip.decompress),
        ("GZ", gzip.decompress),
        ("bz2", bz2.decompress),
        ("xz", lzma.decompress),
        ("zst", lambda data: pa.CompressedInputStream(pa.BufferReader(data), "zstd").read()),
        ("zip", lambda data: zipfile.ZipFile(pa.BufferReader(data)).read("out.txt")),
    ],
)
@pytest.mark.parametrize("command", [None, "walks edges.csv -o", "similar e.parquet --all -o"])
def test_a_suffix_of_compression_compresses(suffix, unpack, command):
    for name in ("out.txt", f"out.txt.{suffix}"):
        run(f"{command} {name}") if command else E.to_word2vec(name)
    assert unpack(packed := Path(name).read_bytes()) == Path("out.txt").read_bytes()
    assert b"neembed" not in packed
    if not command:
        assert np.array_equal(ne.read_embedding(name, format="word2vec").vectors, E.vectors)


@pytest.mark.parametrize("command", [None, "similar e.parquet --all -o out.parquet"])
def test_a_flipped_bit_in_the_rows_of_neighbours_is_an_error_in_pandas(command):
    run(command) if command else E.neighbors(output="out")
    path = Path("out.parquet") if command else next(Path("out").iterdir())
    data, expected, random = path.read_bytes(), E.neighbors(), np.random.default_rng(0)
    end_of_rows, refusals = len(data) - pq.read_metadata(path).serialized_size, 0
    for at in random.integers(end_of_rows, size=50):
        path.write_bytes(data[:at] + bytes([data[at] ^ 1 << random.integers(8)]) + data[at + 1 :])
        for verify in (False, True):
            frame = None
            with suppress(OSError, pa.ArrowException):
                frame = pd.read_parquet(path, page_checksum_verification=verify)
            assert frame is None or frame.equals(expected)
            refusals += frame is None
    assert refusals > 90


def test_a_flipped_bit_in_walks_is_an_error():
    run("walks edges.csv -o walks.parquet")
    data = bytearray(Path("walks.parquet").read_bytes())
    data[len(data) // 2] ^= 1
    Path("walks.parquet").write_bytes(data)
    with pytest.raises(ne.InputError, match="damaged"):
        ne.read_sequences("walks.parquet").compute(scheduler="synchronous")


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")
@pytest.mark.parametrize(
    "write",
    [
        lambda: E.to_parquet("out", overwrite=True),
        lambda: E.neighbors(output="out", overwrite=True),
        lambda: run(f"{SAVE} out --overwrite"),
    ],
)
def test_private_files_stay_private(write):
    write()
    for path in (old := list(Path("out").iterdir())):
        path.chmod(0o600)
    write()
    assert [path.stat().st_mode & 0o777 for path in Path("out").iterdir()] == [0o600] * len(old)


def origins(path):
    """In each file of an export, as other programs see them."""
    files = [path] if path.is_file() else path.glob("*.parquet")
    headers = [json.loads(pq.read_schema(file).metadata[b"neembed"]) for file in files]
    headers += [json.loads(manifest.read_text()) for manifest in path.glob("_manifest.json")]
    return {(it["parameters"]["space"], json.dumps(it["parameters"]["edges_seen"])) for it in headers}


def test_every_export_keeps_the_space_and_the_edges_seen():
    run(f"embed {FIT} --keep-context -o v.parquet")
    run(f"embed {FIT} --keep-context -o v --seed 1")
    run(f"{SAVE} model")
    for name, source in (("file.parquet", "v"), ("folder", "v.parquet")):
        ne.read_embedding(source).to_parquet(name)
    together = [
        {origin for name in names.split() for origin in origins(Path(name))}
        for names in ("v.parquet v-context.parquet folder", "v v-context file.parquet", "model")
    ]
    assert [len(it) for it in together] == [1, 1, 1]
    spaces, edges = zip(*set.union(*together), strict=True)
    assert (len(set(spaces)), len(set(edges))) == (3, 1)

    with pytest.raises(ne.InputError, match="different spaces"):
        ne.read_embedding("folder").neighbors(queries=ne.read_embedding("file.parquet"))
    run("evaluate split edges.csv --train train.csv --held-out held.csv --fraction 0.3")
    for name in ("folder", "file.parquet"):
        assert "learnt from edges" in run(f"evaluate links {name} train.csv held.csv", 2).stderr
