import gzip
import os
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import neembed as ne

LINES = [["é", "b"], [], ["007", "#c", "a,b"], ["z"]]
TEXT = "é b\n\n 007\t#c  a,b \nz"


@pytest.mark.parametrize(
    "content", [TEXT.encode(), TEXT.replace("\n", "\r\n").encode("utf-8-sig"), gzip.compress(TEXT.encode(), mtime=0)]
)
def test_text(tmp_path, content):
    (tmp_path / "text").write_bytes(content)
    bag = ne.read_sequences(tmp_path / "text")
    assert bag.compute() == LINES
    assert bag.take(1, npartitions=-1) == (LINES[0],)
    assert bag.map(len).compute() == [2, 0, 3, 1]
    assert bag.npartitions == 1


@pytest.mark.parametrize(
    ("before_text", "opener", "partitions"),
    [
        (2**25 - 1, open, 2),
        (2**25 - 5, open, 2),
        (2**26, open, 3),
        (2**25, partial(gzip.open, compresslevel=0), 1),
    ],
    ids=["in a character", "in a line ending", "twice in a line", "compressed"],
)
def test_a_large_file_is_cut_every_32_mib_and_loses_no_line(tmp_path, before_text, opener, partitions):
    with opener(tmp_path / "text", "wb") as file:
        file.write(("x" * (before_text - 5) + "\n" + TEXT).replace("\n", "\r\n").encode("utf-8-sig"))
    bag = ne.read_sequences(tmp_path / "text")
    (first,), *rest = bag.compute()
    assert (len(first), rest, bag.npartitions) == (before_text - 5, LINES, partitions)


def test_a_glob_is_read_in_order_of_name(tmp_path):
    for name in "bca":
        (tmp_path / f"{name}.txt").write_text(f"{name}\n")
    assert ne.read_sequences(tmp_path / "*.txt").compute() == [["a"], ["b"], ["c"]]


def test_another_encoding(tmp_path):
    (tmp_path / "old.txt").write_bytes(TEXT.encode("cp1252"))
    with pytest.raises(ne.InputError, match=r"old\.txt.*encoding="):
        ne.read_sequences(tmp_path / "old.txt")
    assert ne.read_sequences(tmp_path / "old.txt", encoding="cp1252").compute() == LINES


def test_a_file_that_is_cut_short(tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(" ".join(map(str, range(10**5))).encode())[:-100])
    with pytest.raises(ne.InputError, match=r"cut\.gz is cut short"):
        ne.Word2Vec().fit(ne.read_sequences(tmp_path / "cut.gz"))


def test_parquet(tmp_path):
    path = tmp_path / "s.parquet"
    pq.write_table(pa.table({"user": [1, 2, 3, 4], "clicks": LINES}), path, row_group_size=3)
    assert ne.read_sequences(path).compute() == LINES
    pq.write_table(pa.table({"big": [[2**62 + 1]], "small": [[1]]}), path)
    assert ne.read_sequences(path, column="big").compute() == [[2**62 + 1]]
    for column in (None, "other"):
        with pytest.raises(ne.InputError, match=r"\['big', 'small'\]"):
            ne.read_sequences(path, column=column)
    pq.write_table(pa.table({"text": ["a b"]}), path)
    with pytest.raises(ne.InputError, match="no list column"):
        ne.read_sequences(path)


def test_a_pipe_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ne.InputError, match="is a pipe"):
        ne.read_sequences(tmp_path / "pipe")


def test_a_first_look_starts_no_process(tmp_path):
    (tmp_path / "text").write_text("a\n")
    where = ne.read_sequences(tmp_path / "text").map(lambda _: os.getpid())
    assert where.take(1) == (where.max().compute(),) == (where.frequencies().compute()[0][0],) == (os.getpid(),)
