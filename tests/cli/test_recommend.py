"""`neembed recommend`, and the commands round it."""

import io
import json
import shutil
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from samples import clicks, dated_clicks

import neembed as ne
from neembed.cli import main
from neembed.cli.recommend import recommend

QUICK = "--dim 16 --epochs 10"
CLICKS = clicks().to_csv(index=False)
GRAPH = ne.Graph.from_edges(clicks(), bipartite=True)


@pytest.fixture(autouse=True)
def _beside_the_clicks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("clicks.csv").write_text(CLICKS)


@pytest.fixture(scope="module")
def _results(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("results")):
        Path("clicks.csv").write_text(CLICKS)
        run(f"recommend clicks.csv --bipartite {QUICK} -k 3 -o all.parquet --save model")
        run("evaluate split clicks.csv --bipartite --train train.csv --held-out held.csv")
        run(f"recommend train.csv {QUICK} --popularity 1 -k 20 -o lists.csv --save of_train")
    return folder


@pytest.fixture
def fitted(_results, tmp_path):
    """The files of a fit of all the clicks, of a split, and of a fit of that."""
    shutil.copytree(_results, tmp_path, dirs_exist_ok=True)


def run(command, status=0):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def test_it_lists_saves_and_serves_as_python_does(fitted):
    model = ne.Recommender(dim=16, epochs=10).fit(GRAPH)
    assert pd.read_parquet("all.parquet").equals(model.recommend(k=3))

    Path("new.csv").write_text("user,item\nann,2\nann,8\n")
    printed = run("recommend clicks.csv user:ann user:7 --bipartite --load model --new-edges new.csv").stdout
    expected = model.recommend(["user:ann", "user:7"], new_edges=[("ann", 2), ("ann", 8)])
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed), sep="\t"), expected, check_dtype=False)

    flags = "--queries model/queries.parquet --metric dot --among item --exclude clicks.csv --bipartite"
    listed = run(f"similar model/candidates.parquet user:7 {flags}").stdout.split()[::2]
    assert listed == expected["candidate"].tolist()[10:]
    assert "--queries queries.parquet --metric dot" in run("similar model/candidates.parquet item:2", 2).stderr
    assert "the file and the flags" in run("recommend clicks.csv --no-bipartite --load model", 2).stderr


@pytest.mark.parametrize(("how", "reading"), [("--bipartite", ""), ("--time time", "--bipartite")])
def test_a_split_is_trained_on_and_scored(how, reading):
    run(f"evaluate split clicks.csv {how} --train train.csv --held-out held.csv")
    training = run(f"recommend train.csv {reading} {QUICK} --popularity 0.6 --save model --validation held.csv")
    assert training.stdout == ""
    assert float(training.stderr.split("went on:")[1].splitlines()[0].split()[-1]) > 0.8
    scores = json.loads(run(f"evaluate ranking model train.csv held.csv {reading} -k 10 --json").stdout)
    assert scores["recall"] > 2 * scores["popularity_recall"] > 0
    printed = run(f"evaluate links model train.csv held.csv {reading} --unknown count").stdout
    assert float(printed.split()[1]) > 0.8
    assert printed.endswith("unknown\t0\n")
    if reading:
        assert pd.read_csv("train.csv")["time"].max() < pd.read_csv("held.csv")["time"].min()


def test_on_a_cluster(client):
    command = "recommend clicks.csv user:7 --bipartite --dim 16 --epochs 2 --popularity 1"
    assert run(f"{command} --scheduler {client.scheduler.address}").stdout == run(command).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("7 --bipartite", "'7' is not in the graph"),
        ("--bipartite --among film", "'user' or 'item'"),
        ("--half-life 3", "with its unit"),
        ("7 --basket --unknown popular", "does not go with --basket"),
        ("item:nope --basket", "not in the graph"),
        ("--save .", "holds no recommender"),
        ("--load model --dim 8", "--dim is for training"),
        ("--load model", "has no recommender.npz"),
        ("-o clicks.csv", "exists"),
    ],
)
def test_slips_are_refused_before_training(arguments, message, monkeypatch):
    monkeypatch.setattr(ne.Recommender, "fit", None)
    assert message in run(f"recommend clicks.csv {arguments}", 2).stderr


def test_the_help_shows_the_models_defaults():
    options = {option.name: option for option in recommend.params}
    for name in ("dim", "learning_rate", "half_life", "popularity", "epochs"):
        assert options[name].help.endswith(f"[{getattr(ne.Recommender(), name)}]")


def test_embed_writes_context_vectors():
    run("embed clicks.csv --bipartite -o e.parquet --dim 8 --num-walks 1 --keep-context")
    expected = ne.DeepWalk(dim=8, num_walks=1).fit(GRAPH, keep_context=True).context_embedding_
    assert ne.read_embedding("e-context.parquet").vectors.tobytes() == expected.vectors.tobytes()


def test_the_files_of_a_split_keep_their_sides(fitted):
    model = ne.Recommender(dim=16, epochs=10, popularity=1).fit(ne.evaluate.split_edges(GRAPH)[0])
    pd.testing.assert_frame_equal(pd.read_csv("lists.csv"), model.recommend(k=20), check_dtype=False)

    expected = model.recommend(["user:900"], new_edges=[(900, 2), (900, 8)])["candidate"].tolist()
    for text in ("user,item\n900,2\n900,8\n", "item,user\n2,900\n8,900\n", "900,2\n900,8\n"):
        Path("new.csv").write_text(text)
        assert run("recommend user:900 --load of_train --new-edges new.csv").stdout.split()[5::4] == expected


def test_more_edges_need_no_header_but_no_other_one(fitted):
    command, printed = "recommend user:900 --load model --new-edges new.csv", []
    for header in ("user,item\n", ""):
        Path("new.csv").write_text(f"{header}900,2\n900,8\n")
        printed.append(run(command).stdout)
    assert printed[0] == printed[1]
    Path("new.csv").write_text("buyer,product\n900,2\n900,8\n")
    assert "named for their types" in run(command, 2).stderr


def test_a_split_by_time_takes_a_position_but_no_row_for_a_header():
    files = "--train train.csv --held-out held.csv --overwrite"
    run(f"evaluate split clicks.csv --time 2 {files}")
    assert pd.read_csv("train.csv")["time"].max() < pd.read_csv("held.csv")["time"].min()
    Path("bare.csv").write_text("7,2,900\n8,3,901\n9,4,902\n")
    for flag in ("", "--no-header"):
        assert "names the columns" in run(f"evaluate split bare.csv --time 2 {flag} {files}", 2).stderr


def test_a_saved_recommender_of_other_edges_is_refused(fitted):
    assert "trained on other edges" in run("evaluate ranking model train.csv held.csv", 2).stderr


def printed(command):
    return pd.read_csv(io.StringIO(run(command).stdout), sep="\t")


def test_a_saved_recommender_needs_nothing_else():
    rows = dated_clicks().rename(columns={"time": "seen"})
    rows[rows["user"] > 0].to_csv("old.csv", index=False)
    rows[rows["user"] == 0].to_csv("today.csv", index=False)
    genres = pd.DataFrame({"item": range(126), "genre": list("abcdef") * 21})
    genres[:123].to_csv("genres.csv", index=False)
    genres[123:].to_csv("more.csv", index=False)
    reading = {"weight": "stars", "min_weight": 2, "time": "seen"}
    model = ne.Recommender(dim=16, epochs=10, popularity=1, half_life="9 days")
    model.fit(ne.read_graph("old.csv", **reading), genres[:123].set_index("item"))
    flags = "--weight stars --min-weight 2 --time seen --popularity 1 --half-life 9D --features genres.csv"
    run(f"recommend old.csv {QUICK} {flags} --save shop")
    Path("old.csv").unlink()

    def check(arguments, expected):
        pd.testing.assert_frame_equal(printed(f"recommend --load shop {arguments}"), expected, check_dtype=False)

    Path("stock.txt").write_text("item:121\nitem:1\nitem:gone\n")
    check("user:7 --among-ids stock.txt", model.recommend(["user:7"], among=["item:1", "item:121"]))
    check("item:2 item:8 --basket -k 3", model.recommend_for(["item:2", "item:8"], 3))
    check("user:0 --unknown popular", model.recommend(["user:0"], unknown="popular"))
    (shown := model.recommend(["user:7"], 2))[["id", "candidate"]].to_csv("shown.csv", index=False, header=False)
    check("user:7 --exclude shown.csv", model.recommend(["user:7"], exclude=shown))
    assert run("similar shop item:2").stdout.split()[::2] == model.similar(["item:2"])["neighbor"].tolist()

    run("update shop today.csv --features more.csv")
    model.update(rows[rows["user"] == 0], genres[123:].set_index("item"))
    check("user:0 -k 500", model.recommend(["user:0"], 500))
    assert ne.read_embedding("shop/candidates.parquet").vectors.tobytes() == model.candidates_.vectors.tobytes()
    assert "already exists" in run("update shop today.csv -o shop", 2).stderr


def test_any_systems_lists_are_scored(fitted):
    scores = (run(f"evaluate ranking {it} train.csv held.csv").stdout for it in ("of_train", "--lists lists.csv"))
    assert len(set(scores)) == 1


@pytest.mark.parametrize("shown", ["shown.csv", "shown.tsv", "shown.parquet"])
def test_an_earlier_result_can_be_excluded(fitted, shown):
    run(f"recommend user:7 --load model -k 2 -o {shown}")
    best, rest = (
        printed(f"recommend user:7 --load model {flags}")["candidate"].tolist()
        for flags in ("-k 5", f"-k 3 --exclude {shown}")
    )
    assert rest == best[2:]


def test_a_day_with_no_rows_changes_nothing(fitted):
    before = run("recommend user:7 --load model").stdout
    clicks()[:0].to_csv("none.csv", index=False)
    run("update model none.csv")
    assert run("recommend user:7 --load model --exclude none.csv --new-edges none.csv").stdout == before


def test_select_keeps_and_weighs_events_as_python_does():
    rows = clicks()
    rows["event"] = [("buy", "view", "view", "remove")[at % 4] for at in range(len(rows))]
    train, held = rows.drop(rows.index[::7]), rows[::7]
    train.to_csv("train.csv", index=False)
    held.to_csv("held.csv", index=False)
    graph = ne.Graph.from_edges(train, bipartite=True).select({"buy": 5, "view": 1})
    model, flags = (
        ne.Recommender(dim=16, epochs=10, popularity=1).fit(graph),
        "--bipartite --select buy=5 --select view",
    )
    run(f"recommend train.csv {flags} {QUICK} --popularity 1 -o lists.parquet --save model")
    assert pd.read_parquet("lists.parquet").equals(model.recommend())

    expected = ne.evaluate.ranking(model, graph, held.loc[held["event"] != "remove", ["user", "item"]])
    assert (
        ne.evaluate.ranking(model, graph, held) == expected != ne.evaluate.ranking(model, graph, held[["user", "item"]])
    )
    assert json.loads(run(f"evaluate ranking model train.csv held.csv {flags} --json").stdout) == expected

    assert "--select of the fit" in run("update model held.csv --select remove --overwrite", 2).stderr
    run(f"update model held.csv {flags}")
    assert "Edges from 'user' and 'item'" in run("info train.csv --bipartite --select buy").stdout
    assert "such as buy=5" in run("info train.csv --select buy=much", 2).stderr
    assert "no relation 'sell'" in run("info train.csv --select sell", 2).stderr
    assert "--relation-column" in run("info train.csv --relation event", 2).stderr
