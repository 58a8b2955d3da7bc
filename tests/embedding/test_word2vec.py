import gzip
import os
import struct

import numpy as np
import pytest
from gensim.models import KeyedVectors

from neembed import Embedding, InputError, read_embedding

both_formats = pytest.mark.parametrize("binary", [False, True], ids=["text", "binary"])


def read(path, binary):
    return read_embedding(path, format="word2vec-binary" if binary else "word2vec")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "vectors.vec"


@pytest.fixture
def awkward():
    """Floats of every size, over more than one batch of reading and of writing."""
    vectors = np.random.default_rng(0).integers(0, 2**32, (7_000, 40), np.uint32).view(np.float32)
    vectors[~np.isfinite(vectors)] = 1
    vectors[0, :4] = [-0.0, 1e-45, np.finfo(np.float32).max, 1e10]
    vectors[1, 0] = np.uint32(0x15AE43FD).view(np.float32)  # 7.038531e-26, which NumPy parses as its neighbour
    return Embedding(["#hash", '"quoted', "007", "NA", "zoë", *(f"n{number}" for number in range(6_995))], vectors)


@both_formats
def test_gensim_and_neembed_read_back_every_bit(path, awkward, binary):
    awkward.to_word2vec(path, binary=binary)
    theirs, ours = KeyedVectors.load_word2vec_format(path, binary=binary), read(path, binary)
    assert theirs.index_to_key == list(ours) == list(awkward)
    assert theirs.vectors.tobytes() == ours.vectors.tobytes() == awkward.vectors.tobytes()


@both_formats
def test_a_file_from_gensim_is_put_in_id_order(path, awkward, binary):
    ids = list(awkward)[::-7]
    theirs = KeyedVectors(awkward.dim)
    theirs.add_vectors(ids, awkward[ids])
    theirs.save_word2vec_format(path, binary=binary)
    ours = read(path, binary)
    assert list(ours) == sorted(ids)
    assert ours[ids].tobytes() == theirs.vectors.tobytes()


@both_formats
@pytest.mark.parametrize("name", ["vectors.gz", "vectors.bz2"])
def test_the_name_chooses_compression_as_it_does_in_gensim(tmp_path, name, binary):
    Embedding([10, 9], [[1, 2], [3, 4]]).to_word2vec(tmp_path / name, binary=binary)
    assert KeyedVectors.load_word2vec_format(str(tmp_path / name), binary=binary)["10"].tolist() == [1, 2]
    assert list(read(tmp_path / name, binary)) == [9, 10]


@both_formats
def test_an_empty_embedding_keeps_its_width(path, binary):
    Embedding([], np.empty((0, 5))).to_word2vec(path, binary=binary)
    assert read(path, binary).vectors.shape == (0, 5)


@pytest.mark.parametrize("id", ["New York", "a\tb", "a\n", "a\u00a0b", "a\u3000b"])
def test_an_id_with_white_space_is_refused_and_the_old_file_stays(path, id):
    path.write_text("old")
    with pytest.raises(InputError, match=r"white space.*to_parquet"):
        Embedding(["fine", id], np.eye(2)).to_word2vec(path, overwrite=True)
    assert path.read_text() == "old"
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize(
    "text",
    [
        "2 2\nzoë 1 -0.5\na\u00a0b 0.25 300\n",
        "\ufeff2 2\r\nzoë 1 -0.5\r\na\u00a0b 0.25 300\r\n",
        "2 2\rzoë 1 -0.5\ra\u00a0b 0.25 300\r",
        "2 2\nzoë 1.000000 -0.500000 \na\u00a0b 0.250000 300.000000 \n",
        "\n2\t2\n\n zoë\t+1  -.5\na\u00a0b\t2.5e-1\t3E+2\n\n\n",
    ],
    ids=["clean", "Windows", "carriage returns", "trailing spaces", "loose"],
)
def test_text_is_read_as_people_save_it(path, text):
    path.write_bytes(text.encode())
    embedding = read(path, binary=False)
    assert list(embedding) == ["a\u00a0b", "zoë"]
    assert embedding.vectors.tolist() == [[0.25, 300], [1, -0.5]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"a 1 2\nb 3 4\n", "Line 1 must give the number of vectors.*GloVe"),
        (b"1 0\na\n", "Line 1 must give"),
        (b"3 2\na 1 2\nb 3 4\n", "cut short: it holds 2 of the 3"),
        (b"1 2\na 1 2\n\nb 3 4\n", "Line 4 is one more than the 1"),
        (b"2 2\na 1 2\nb 3\n", "Line 3 has 1 values after its id 'b'"),
        (b"2 2\na 1 2\nNew York 3 4\n", "Line 3 has 3 values after its id 'New'"),
        (b"2 2\na 1 2\n\nb 3 0,5\n", "Line 4 has '0,5'.*decimal point"),
        (b"2 2\na 1 nan\nb 3 4\n", "Line 2 has 'nan'"),
        (b"2 2\na 1 2\nb 1e39 4\n", "Line 3 has '1e39'"),
        (b"2 2\na 1 2\na 3 4\n", "'a' is repeated"),
        ("2 2\na 1 2\nzoë 3 4\n".encode("cp1252"), "Line 3 is not UTF-8"),
        ("1 2\na 1 2\n".encode("utf-16"), "Line 1 is not UTF-8"),
        (b"1 2\na " + struct.pack("<2f", 1, 2), "word2vec-binary"),
        (b"999999999999 300\na 1 2\n", "memory"),
    ],
)
def test_bad_text_is_named_with_its_line(path, data, message):
    path.write_bytes(data)
    with pytest.raises(InputError, match=rf"vectors\.vec: .*{message}"):
        read(path, binary=False)


def test_lines_are_counted_across_batches(path):
    path.write_text("200001 1\n" + "".join(f"n{number} 0.5\n" for number in range(200_000)) + "last oops\n")
    with pytest.raises(InputError, match="Line 200002 has 'oops'"):
        read(path, binary=False)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"2 1\na \0\0\0\0b \0\0\0", "cut short: it holds 1 of the 2"),
        (b"1 1\na \0\0\0\0b \0\0\0\0", "goes on after the 1 vectors"),
        (b"2 1\na \0\0\0\0\xff \0\0\0\0", "id of vector 2.* is not UTF-8"),
        (b"1 1\na " + struct.pack("<f", np.inf), "'a' has inf"),
        (b"2 2\na 0.1 0.2\nb 0.3 0.4\n", 'format="word2vec"'),  # text with just the length of binary
        (b"2 2\na 1 2\nb 3 4\n", 'format="word2vec"'),
        (b"2 2\na 0.123456 0.234567\nb 0.345678 0.456789\n", 'format="word2vec"'),
    ],
)
def test_a_bad_binary_file_is_named(path, data, message):
    path.write_bytes(data)
    with pytest.raises(InputError, match=message):
        read(path, binary=True)


def test_a_compressed_file_that_is_cut_short_is_refused(tmp_path):
    (tmp_path / "vectors.gz").write_bytes(gzip.compress(b"1 2\na 1 2\n")[:-6])
    with pytest.raises(InputError, match=r"vectors\.gz: The file is cut short"):
        read(tmp_path / "vectors.gz", binary=False)


def test_a_last_line_without_an_end(path):
    path.write_text("2 2\na 1 2\nb 3 0.12")
    with pytest.raises(InputError, match=r"Line 3 has no end.*cut short.*add a line break"):
        read(path, False)


@both_formats
@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2", ".xz", ".zst", ".zip"])
@pytest.mark.parametrize("ids", [[], ["a", "zoë"]])
def test_a_file_that_is_cut_anywhere_is_refused(tmp_path, binary, suffix, ids):
    path, vectors = tmp_path / f"vectors.vec{suffix}", np.full((len(ids), 2 if ids else 12), 0.125)
    Embedding(ids, vectors).to_word2vec(path, binary=binary)
    np.testing.assert_array_equal(read(path, binary).vectors, vectors)
    for size in reversed(range(path.stat().st_size)):
        os.truncate(path, size)
        with pytest.raises(InputError):
            read(path, binary)


@both_formats
@pytest.mark.parametrize("kept", [{"a": [1, 2], "c": [5, 6]}, {}])
def test_untrained_rows_are_left_out(tmp_path, binary, kept):
    ids, path = ["a", "b b", "c"], tmp_path / "vectors.vec"
    Embedding(ids, [[1, 2], [3, 4], [5, 6]], trained=[id in kept for id in ids]).to_word2vec(path, binary=binary)
    theirs = KeyedVectors.load_word2vec_format(path, binary=binary)
    assert dict(zip(theirs.index_to_key, theirs.vectors.tolist(), strict=True)) == kept


@both_formats
def test_an_id_that_was_cut_inside_a_character(path, binary):
    one = struct.pack("<f", 1) if binary else b"1"
    path.write_bytes(b"3 1\n" + b"".join(b"%b %b\n" % (id, one) for id in (b"a", b"caf\xc3", b"caf\xc4")))
    with pytest.raises(InputError, match=r'(Line 3|vector 2,).*unicode_errors="backslashreplace"'):
        read(path, binary)
    format = "word2vec-binary" if binary else "word2vec"
    assert list(read_embedding(path, format=format, unicode_errors="backslashreplace")) == ["a", r"caf\xc3", r"caf\xc4"]


def test_a_url_with_options(s3_options):
    Embedding(["a"], [[1, 2]]).to_word2vec("s3://bucket/words.txt.gz", storage_options=s3_options)
    back = read_embedding("s3://bucket/words.txt.gz", format="word2vec", storage_options=s3_options)
    assert back["a"].tolist() == [1, 2]
