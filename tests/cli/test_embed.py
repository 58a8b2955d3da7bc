import gzip
import re
import subprocess
import sys
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from samples import nearest_agree, topics

import neembed as ne
from neembed.cli import main
from neembed.cli.embed import MODELS

DATA = Path(__file__).resolve().parents[2] / "data"
KARATE, FLIGHTS = DATA / "karate.csv", DATA / "flights.csv"


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def assert_holds(path, embedding):
    stored = ne.read_embedding(path)
    np.testing.assert_array_equal(stored.ids, embedding.ids)
    np.testing.assert_array_equal(stored.vectors, embedding.vectors)


def test_the_karate_club_splits_into_its_factions():
    done = subprocess.run(
        [sys.executable, "-m", "neembed", "embed", KARATE, "-o", "k.parquet"], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, "")
    assert "34 nodes" in done.stderr
    assert "Training QuickWalk." in done.stderr
    frame, factions = pd.read_parquet("k.parquet"), pd.read_csv(DATA / "karate_factions.csv", index_col=0).iloc[:, 0]
    assert nearest_agree(np.stack(frame["vector"]), factions[frame["id"]]) > 0.85


def test_the_help_has_each_parameter_with_its_text_and_defaults():
    shown = " ".join(run("embed", "--help").stdout.split())
    for name in {name for kind in MODELS.values() for name in kind().get_params()}:
        assert f" --{name.replace('_', '-').replace('metapaths', 'metapath')} " in shown
    assert (
        f"--num-walks N Walks from each node. [{ne.DeepWalk().num_walks}; quickwalk {ne.QuickWalk().num_walks}]"
        in shown
    )
    assert "--epochs N|auto " in shown
    assert "--min-count N word2vec: " in shown


def test_every_flag_has_help():
    commands = [main.resolve_command(click.Context(main), [name])[1] for name in main.commands]
    commands += [inner for command in commands for inner in getattr(command, "commands", {}).values()]
    flags = [(it.name, flag) for it in commands for flag in it.params if isinstance(flag, click.Option)]
    assert len(flags) > 100
    assert [(name, flag.name) for name, flag in flags if not re.search(r"\.( |$)|; ", flag.help)] == []


@pytest.mark.parametrize(
    ("flags", "model"),
    [
        ("--iterations 2", ne.QuickWalk(dim=8, iterations=2)),
        ("--model deepwalk --num-walks 1 --loss hs", ne.DeepWalk(dim=8, num_walks=1, loss="hs")),
        ("--num-walks 1 --q 2", ne.Node2Vec(dim=8, num_walks=1, q=2)),
        ("--model line --order 1 --edge-samples 1e5", ne.LINE(dim=8, order=1, edge_samples=10**5)),
    ],
)
@pytest.mark.filterwarnings("ignore:.*untrained")
def test_the_command_gives_the_librarys_bits(flags, model):
    result = run("embed", FLIGHTS, "--directed", "-o", "out.parquet", "--dim", 8, "--quiet", *flags.split())
    assert (result.exit_code, result.output) == (0, "")
    assert_holds("out.parquet", model.fit(ne.read_graph(FLIGHTS, directed=True)).embedding_)


def test_word2vec_with_sequence_vectors():
    Path("text.txt").write_text("".join(" ".join(tokens) + "\n" for tokens in topics()))
    result = run(
        "embed",
        "text.txt",
        "-o",
        "out.parquet",
        "--model",
        "word2vec",
        "--sequence-vectors",
        "--dim",
        8,
        "--epochs",
        "auto",
    )
    assert "400 sequences, 8,000 tokens, 120 distinct tokens" in result.stderr
    model = ne.Word2Vec(dim=8, sequence_vectors=True).fit(topics())
    assert_holds("out.parquet", model.embedding_)
    assert_holds("out-sequences.parquet", model.sequence_embedding_)


def test_a_scheduler_a_checkpoint_and_a_folder(client):
    flags = ["--dim", 8, "--blocks", 3, "--episode-size", 10**5, "--checkpoint", "saved"]
    assert run("embed", KARATE, "-o", "folder", "--scheduler", client.scheduler.address, *flags).exit_code == 0
    assert "Going on from the checkpoint" in run("embed", KARATE, "-o", "again.parquet", *flags).stderr
    expected = ne.QuickWalk(dim=8, blocks=3, episode_size=10**5).fit(ne.read_graph(KARATE)).embedding_
    assert_holds("folder", expected)
    assert_holds("again.parquet", expected)


def test_a_folder_that_the_workers_cannot_see_is_refused_before_the_input_is_read(client):
    result = run("embed", "missing.csv", "-o", "memory://here/vectors", "--scheduler", client.scheduler.address)
    assert (result.exit_code, "workers do not see" in result.stderr) == (2, True)


def test_smooth_and_init():
    graph = ne.read_graph(KARATE)
    smoothed = ne.QuickWalk(dim=8).fit(graph).embedding_.smooth(graph)
    run("embed", KARATE, "-o", "out.parquet", "--dim", 8, "--smooth")
    assert_holds("out.parquet", smoothed)
    result = run("embed", KARATE, "-o", "new.parquet", "--dim", 8, "--init", "out.parquet", "--freeze")
    assert "34 in init, 0 new" in result.stderr
    assert "Training DeepWalk (for --init)." in result.stderr
    assert_holds("new.parquet", smoothed)


@pytest.mark.parametrize(("flags", "is_kept"), [([], True), (["--keep-missing"], True), (["--no-keep-missing"], False)])
def test_an_id_that_only_init_has(flags, is_kept):
    ne.Embedding([1, 99], [[1, 2], [3, 4]]).to_parquet("old.parquet")
    assert run("embed", KARATE, "-o", "new.parquet", "--dim", 2, "--init", "old.parquet", *flags).exit_code == 0
    new = ne.read_embedding("new.parquet")
    assert (len(new), 99 in new and new[99].tolist()) == ((35, [3, 4]) if is_kept else (34, False))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv"], "missing.csv"),
        ([KARATE, "--model", "deepwalk", "--p", 2], "does not take --p"),
        ([KARATE, "--model", "quickwalk", "--keep-context"], "--keep-context. Use --model deepwalk"),
        ([KARATE, "--keep-context", "--iterations", 2], "deepwalk (for --keep-context) does not take --iterations"),
        ([KARATE, "--no-keep-missing"], "needs --init"),
        ([KARATE, "--freeze"], "needs --init"),
        ([KARATE, "--order", 1], "--model line"),
        ([KARATE, "--model", "word2vec", "--directed"], "--directed"),
        ([KARATE, "--column", "x"], "--column"),
        ([KARATE, "--workers", 4], "--threads"),
        ([KARATE, "--checkpoint-every", 5], "needs --checkpoint"),
        ([KARATE, "--checkpoint", "out.parquet/saved"], "folder of its own"),
        ([KARATE, "--negative", 0], "negative"),
        ([KARATE, "--edge-samples", "many"], "--edge-samples"),
        ([KARATE, "--learning-rate", 100], "learning_rate"),
        ([KARATE, "--model", "deepwalk", "--dim", 10**12], "memory"),
        ([KARATE, "--dim", 2000], "--model deepwalk"),
        ([KARATE, "--model", "word2vec", "--smooth"], "--smooth"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(arguments, message):
    result = run("embed", *arguments, "-o", "out.parquet")
    assert result.exit_code == 2
    assert message in result.stderr
    assert not list(Path().iterdir())


@pytest.mark.parametrize("command", ["embed", "walks"])
def test_an_output_that_exists_is_refused_before_the_input_is_read(command):
    Path("out.parquet").write_text("mine")
    result = run(command, "missing.csv", "-o", "out.parquet")
    assert (result.exit_code, "--overwrite" in result.stderr, Path("out.parquet").read_text()) == (2, True, "mine")
    assert run(command, KARATE, "-o", "out.parquet", "--overwrite", "--num-walks", 1).exit_code == 0
    assert len(pd.read_parquet("out.parquet")) == 34


@pytest.mark.parametrize("name", ["walks.txt", "walks.txt.gz", "walks.parquet"])
def test_walks(name):
    assert run("walks", FLIGHTS, "--directed", "-o", name, "--num-walks", 2, "--q", 3, "--seed", 4).exit_code == 0
    expected = ne.random_walks(ne.read_graph(FLIGHTS, directed=True), num_walks=2, q=3, seed=4).compute()
    assert ne.read_sequences(name).compute() == expected
    if name.endswith(".gz"):
        assert gzip.decompress(Path(name).read_bytes()).decode().splitlines() == [" ".join(walk) for walk in expected]


def test_walks_as_text_refuse_ids_with_spaces():
    Path("cities.csv").write_text("source,target\nNew York,Oslo\n")
    result = run("walks", "cities.csv", "-o", "walks.txt")
    assert (result.exit_code, "'New York'" in result.stderr, Path("walks.txt").exists()) == (2, True, False)
