import bz2
import gzip
import io
import lzma
import os
import pickle
import zipfile

import fsspec
import pandas as pd
import pyarrow as pa
import pytest

from neembed import InputError, read_graph, read_sequences
from neembed.io.sources import find_sources, open_text, public_name

CHAIN = [(row, row + 1) for row in range(3000)]
TEXT = "".join(f"{source},{target}\n" for source, target in CHAIN).encode()


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "zip": lambda data: zipped({"g/edges.csv": data, "g/README.txt": "hello", "__MACOSX/g/._edges.csv": "x"}),
}


@pytest.mark.parametrize("suffix", PACKERS)
def test_compressed_files_are_read_whole_or_not_at_all(read, edges, suffix):
    packed = PACKERS[suffix](TEXT)
    assert edges(read(packed, f"edges.csv.{suffix}")) == CHAIN
    assert edges(read(packed, "download")) == CHAIN
    for size in (len(packed) // 2, len(packed) - 3):
        with pytest.raises(InputError, match=rf"edges\.{suffix} is cut short"):
            read(packed[:size], f"edges.{suffix}")


def test_the_name_inside_compression_tells_the_format(read, edges):
    assert edges(read(gzip.compress(b"1 2 3\n"), "g.adjlist.gz")) == [(1, 2), (1, 3)]
    assert edges(read(zipped({"g.adjlist": "1 2 3\n"}), "g.zip")) == [(1, 2), (1, 3)]


def test_a_member_of_a_zip_can_be_chosen(read, edges, tmp_path):
    with pytest.raises(InputError, match=r"zip://edges\.csv::"):
        read(zipped({"edges.csv": TEXT, "nodes.csv": "1"}), "g.zip")
    assert edges(read_graph(f"zip://edges.csv::{tmp_path}/g.zip")) == CHAIN


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "is a picture"),
        (zipped({"[Content_Types].xml": ""}), "is a spreadsheet"),
        (gzip.compress(b"out.graph".ljust(257, b"\0") + b"ustar\0"), "is a tar archive"),
        ("Åre,b\n".encode("cp1252"), "encoding="),
        (TEXT * 60 + "Åre,b\n".encode("cp1252"), "encoding="),
        ("a,b\n".encode("utf-16"), "encoding="),
        ("a,b\n".encode("utf-16-le"), "encoding="),
        (TEXT * 4 + b"\0" * 100, "line 12001: .*zero bytes"),
        (pd.DataFrame(CHAIN).rename(columns=str).to_parquet()[:-20], "Parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_an_edge_list(read, content, cause):
    with pytest.raises(InputError, match=rf"edges\.txt.*{cause}"):
        read(content)


def test_what_is_not_there(tmp_path):
    for path, cause in [("no.csv", "does not exist"), ("*.csv", "matches no files"), ("", "folder with no files")]:
        with pytest.raises(InputError, match=cause):
            read_graph(tmp_path / path)
    with pytest.raises(InputError, match="nonesuch"):
        read_graph("nonesuch://edges.csv")
    with pytest.raises(InputError, match="path or URL"):
        read_graph([(1, 2)])


def test_globs_and_folders(tmp_path, edges):
    (tmp_path / "a[1].csv").write_text("source,target\n1,2\n")
    (tmp_path / "b.csv").write_text("Target;Source\nx;2\n")
    (tmp_path / "c.csv").write_text("source,target\n")
    (tmp_path / "_SUCCESS").write_text("done")
    assert edges(read_graph(tmp_path / "*.csv")) == edges(read_graph(tmp_path)) == [("1", "2"), ("2", "x")]
    assert edges(read_graph(tmp_path / "a[1].csv")) == [(1, 2)]
    (tmp_path / "d.csv").write_text("source,target,weight\n1,2,3\n")
    with pytest.raises(InputError, match=r"d\.csv has .*'weight' as weight, but .*a\[1\]\.csv"):
        read_graph(tmp_path / "*.csv")


def test_a_partitioned_parquet_folder(tmp_path, edges):
    frame = pd.DataFrame({"src": ["007", "a/b"], "dst": ["x", "y"], "weight": [1, 2]}, index=[5, 9])
    frame.to_parquet(tmp_path / "g.parquet", partition_cols=["src"])
    assert edges(read_graph(tmp_path / "g.parquet")) == [("007", "x", 1), ("a/b", "y", 2)]


@pytest.mark.parametrize("pattern", ["", "*", "**", "**/*.csv", "**/part-?.csv"])
def test_the_drafts_of_a_job_are_no_data(tmp_path, edges, pattern):
    root = tmp_path / ".cache" / "_run[1]"  # what the path spells out may have any name
    for name in ("part-0.csv", ".part-0.csv", "_temporary/0/part-0.csv", ".ipynb_checkpoints/part-0.csv"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("source,target,weight\n1,2,3\n")
    assert edges(read_graph(root / pattern)) == [(1, 2, 3)]
    assert len(read_sequences(root / pattern).compute()) == 2
    for spelled_out in (".*.csv", "_temporary/*/*.csv", "_t*/**", "**/_temporary/*/*"):
        assert edges(read_graph(root / spelled_out)) == [(1, 2, 3)]
    (root / "part-0.csv").unlink()
    with pytest.raises(InputError, match=r"no files.*start with _ or \."):
        read_graph(root / pattern)


@pytest.mark.parametrize("pattern", ["", "*", "*/*.parquet", "_src=*/*", "**/*.parquet"])
def test_a_glob_keeps_partition_columns(tmp_path, edges, pattern):
    frame = pd.DataFrame({"_src": ["007", "a/b"], "dst": ["x", "y"]})
    frame.to_parquet(tmp_path / "dst=z", partition_cols=["_src"])
    graph = read_graph(tmp_path / "dst=z" / pattern, source="_src", target="dst", directed=True)
    assert edges(graph) == [("007", "x"), ("a/b", "y")]


def test_a_url(edges):
    with fsspec.open("memory://graphs/edges.csv.gz", "wb") as file:
        file.write(gzip.compress(TEXT))
    with fsspec.open("memory://graphs/edges.parquet", "wb") as file:
        pd.DataFrame(CHAIN, columns=["u", "v"]).to_parquet(file)
    assert edges(read_graph("memory://graphs/*.gz")) == edges(read_graph("memory://graphs/edges.parquet")) == CHAIN
    fsspec.filesystem("memory").rm("/graphs", recursive=True)


def test_messages_leave_out_secrets():
    assert public_name("https://ann:secret@host/edges.csv?token=secret") == "https://host/edges.csv"


def test_a_folder_that_gained_a_part(s3_options, edges):
    other_process = fsspec.filesystem("s3", skip_instance_cache=True, **s3_options)
    for count in (1, 2):
        other_process.pipe(f"bucket/growing/{count}.csv", f"source,target\n{count},9\n".encode())
        assert read_graph("s3://bucket/growing", storage_options=s3_options).num_edges == count
        fsspec.filesystem("s3", **s3_options).ls("bucket/growing")


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="no /dev/fd")
def test_a_pipe(edges):
    reader, writer = os.pipe()
    os.write(writer, b"1 2\n")
    os.close(writer)
    assert edges(read_graph(f"/dev/fd/{reader}")) == [(1, 2)]
    os.close(reader)


def test_a_source_can_be_sent_to_a_task(tmp_path):
    (tmp_path / "text.gz").write_bytes(gzip.compress("\ufeffone\r\ntwo\r".encode()))
    (source,) = pickle.loads(pickle.dumps(find_sources(tmp_path / "text.gz")))
    with open_text(source) as text:
        assert list(text) == ["one\n", "two\n"]
