"""`neembed similar`, and the messages and exit statuses that all commands share."""

import csv
import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from neembed import Embedding, __version__
from neembed.cli import main

COMPASS = {"east": [1, 0], "north": [0, 2], "northeast": [3, 4], "west": [-5, 0], "lost": [1, 0]}


@pytest.fixture(autouse=True)
def compass(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    embedding = Embedding(list(COMPASS), list(COMPASS.values()), trained=[name != "lost" for name in COMPASS])
    embedding.to_parquet("compass.parquet")
    return embedding


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def run_process(*arguments, stdout):
    command = [sys.executable, "-m", "neembed", *arguments]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True)


def test_neighbours_are_listed_best_first():
    result = run("similar", "compass.parquet", "east")
    assert (result.exit_code, result.stderr) == (0, "")
    assert result.stdout == "northeast\t0.600000\nnorth\t0.000000\nwest\t-1.000000\n"
    assert run("similar", "compass.parquet", "north", "-k", "1").stdout == "northeast\t0.800000\n"


@pytest.mark.parametrize("format", ["word2vec", "word2vec-binary"])
def test_word2vec_files_are_searched(compass, format):
    compass.to_word2vec("compass", binary=format.endswith("binary"))
    assert run("similar", "compass", "north", "-k", "1", "--format", format).stdout == "northeast\t0.800000\n"


def test_integer_ids_are_found_by_spelling():
    Embedding([-5, 2**53 + 1], [[1], [2]]).to_parquet("numbers.parquet")
    assert run("similar", "numbers.parquet", "--", "-5").stdout == "9007199254740993\t1.000000\n"
    assert run("similar", "numbers.parquet", str(2**53)).exit_code == 2


def test_any_id_can_be_read_back_from_the_output():
    ids = sorted(["a\tb", "c\nd", "e\rf", '"g', "h\\t", "\x1b[31mred", "東京"])
    Embedding([*ids, "query"], np.ones((len(ids) + 1, 2))).to_parquet("odd.parquet")
    output = run("similar", "odd.parquet", "query").stdout_bytes.decode()
    assert list(csv.reader(io.StringIO(output, newline=""), csv.excel_tab)) == [[id, "1.000000"] for id in ids]


@pytest.mark.parametrize(
    ("name", "separator"), [("all.csv", ","), ("all.csv.gz", ","), ("all.tsv", "\t"), ("all.parquet", None)]
)
def test_all_writes_a_table_that_pandas_reads(name, separator):
    ids = ['a,"b', "c\nd\te", "東京"]
    Embedding(ids, [[1, 0], [3, 4], [0, 2]]).to_parquet("parts")
    result = run("similar", "parts", "--all", "-k", "1", "-o", name)
    assert (result.exit_code, result.output) == (0, "")
    frame = pd.read_csv(name, sep=separator) if separator else pd.read_parquet(name)
    assert frame.to_dict("list") == {
        "id": ids,
        "neighbor": [ids[1], ids[2], ids[1]],
        "rank": [1, 1, 1],
        "cosine": pytest.approx([0.6, 0.8, 0.8]),
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compass.parquet", "East"], "The id 'East' is not in compass.parquet"),
        (["gone.parquet", "east"], "gone.parquet: There is no such file"),
        (["compass.txt", "east"], "--format"),
        (["compass.parquet", "east", "--format", "word2vec"], "compass.parquet: Line 1"),
        (["compass.parquet", "east", "-k", "0"], "k must be a whole number"),
        (["compass.parquet"], "either an ID or --all"),
        (["compass.parquet", "east", "--all", "-o", "all.csv"], "not both"),
        (["compass.parquet", "--all"], "needs -o"),
        (["compass.parquet", "east", "-o", "all.csv"], "-o goes with --all"),
        (["compass.parquet", "--all", "-o", "compass.txt"], "already exists"),
        (["gone.parquet", "--all", "-o", "all.csv"], "no such file"),
    ],
)
def test_bad_input_exits_with_status_2(compass, arguments, message):
    compass.to_word2vec("compass.txt")
    result = run("similar", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert sorted(os.listdir()) == ["compass.parquet", "compass.txt"]


def test_an_untrained_node_has_no_neighbours():
    result = run("similar", "compass.parquet", "lost", "-k", "1")
    assert "The node 'lost' was never trained" in result.stderr
    assert (result.exit_code, result.stdout) == (2, "")


@pytest.mark.parametrize(
    ("failure", "status", "message"),
    [
        (KeyboardInterrupt(), 130, "Interrupted."),
        (PermissionError(13, "Permission denied", "out.parquet"), 2, "Error: out.parquet: Permission denied"),
        (MemoryError(), 2, "Error: Out of memory."),
    ],
)
def test_a_command_that_is_stopped_says_why(monkeypatch, failure, status, message):
    def fail(*_arguments, **_options):
        raise failure

    monkeypatch.setattr("neembed.cli.run.read_embedding", fail)
    result = run("similar", "compass.parquet", "east")
    assert (result.exit_code, result.stderr.strip()) == (status, message)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes")
def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        result = run_process("similar", "compass.parquet", "east", stdout=pipe)
    assert (result.returncode, result.stderr) == (1, "")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_standard_output_is_one_message():
    with open("/dev/full", "wb") as full:
        result = run_process("similar", "compass.parquet", "east", stdout=full)
    assert (result.returncode, result.stderr) == (2, "Error: No space left on device\n")


def test_the_version_is_shown():
    assert run("--version").stdout == f"neembed {__version__}\n"


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "neembed", "--help"]
    result = subprocess.run(command, capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "similar" in result.stdout
    assert loaded & {"click", "dask", "fsspec", "numba", "numpy", "pandas", "pyarrow"} == {"click"}
