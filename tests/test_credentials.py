"""No message, traceback, log or stored file holds the credentials in a URL or in storage_options."""

import logging
import socket
import threading
import traceback
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import s3fs
from click.testing import CliRunner
from samples import model_and_data

import neembed as ne
from neembed.cli import main

MODEL, GRAPH = model_and_data("deepwalk")
E = ne.Embedding(["a", "b"], [[0, 1], [1, 0]])
ONE_TRY = {"config_kwargs": {"retries": {"total_max_attempts": 1}}}
CALLS = {
    "read_graph": ne.read_graph,
    "read_sequences": ne.read_sequences,
    "read_embedding": ne.read_embedding,
    "word2vec": partial(ne.read_embedding, format="word2vec"),
    "init": lambda url, **options: MODEL.fit(GRAPH, init=url, **options),
    "checkpoint": lambda url, **options: MODEL.fit(GRAPH, checkpoint=url, **options),
    "folder": E.to_parquet,
    "file": lambda url, **options: E.to_parquet(url.replace("place", "place.parquet"), **options),
}


def assert_hidden(text):
    assert not [piece for piece in ("hun", "ter2", "ann:") if piece in text], text


def failure(call, *arguments, **options):
    """The traceback, from the frame after this one."""
    with pytest.raises(ne.InputError) as caught:
        call(*arguments, **options)
    return "".join(
        line for line in traceback.format_exception(caught.value) if not line.lstrip(" |").startswith("File")
    )


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    """The address of an HTTP server that has no files, and takes none."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path_factory.mktemp("web"))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def closed():
    """An address that refuses connections."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unused.getsockname()[1]}"


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_store_that_fails(call, web, closed, ftp_server, s3_options, caplog, monkeypatch):
    monkeypatch.setattr(s3fs.S3FileSystem, "retries", 1)
    ftp, root = ftp_server
    (root / "file").touch()
    with caplog.at_level(logging.INFO), caplog.at_level(logging.DEBUG, "neembed"):
        for url, options in [
            (f"{ftp}/file/place", None),
            (f"simplecache::{ftp}/file/place", None),
            (f"ftp://ann:hun ter2@{closed}/place", None),
            (f"ftp://ann:hun/ter2@{closed}/place", None),
            (f"http://ann:hunter2@{web}/place", None),
            (f"http://{web}/place?signature=hun/ter2", None),
            (f"http://{web}/place?hunter2", None),
            (f"http://{closed}/place?a=1&token=hun ter2", None),
            (f"{ftp}/file/place?token=hunter2", None),
            (f"file://{root}/file/place?token=hunter2", None),
            (f"file://{root}/file/place?token=hun/ter2", None),
            ("s3://no-such-bucket/place?token=hunter2", s3_options),
            ("s3://bucket/place?token=hun+ter2", {**s3_options, "endpoint_url": f"http://{closed}", **ONE_TRY}),
            ("unheard-of://ann:hunter2@host/place", None),
            ("s3://ann:hunter2@bucket/place", s3_options),
            ("s3://bucket/place", {**s3_options, "token": "hun\nter2"}),
            ("s3://bucket/place", {**s3_options, "endpoint_url": f"http://ann:hun\tter2@{closed}"}),
        ]:
            text = failure(call, url, storage_options=options)
            assert_hidden(text)
            assert "/place" in text
    assert_hidden("\n".join(line for line in caplog.text.splitlines() if "werkzeug" not in line))  # the server's own


@pytest.mark.parametrize("call", [call for name, call in CALLS.items() if name != "file"])
def test_a_list_in_place_of_a_url(call):
    assert_hidden(failure(call, ["ftp://ann:hunter2@127.0.0.1/place"]))


def test_what_is_stored_and_what_is_refused(ftp_server):
    url, root = f"{ftp_server[0]}/stored", ftp_server[1] / "stored"
    E.to_parquet(f"{url}/old")
    model = ne.DeepWalk(dim=2, num_walks=1, episode_size=10**6)
    model.fit(ne.Graph.from_edges([("a", "b")]), init=f"{url}/old", checkpoint=f"{url}/run")
    model.embedding_.to_parquet(f"{url}/new")
    files = [path.read_bytes() for path in root.rglob("*") if path.is_file()]
    assert len(files) > 6
    assert not any(b"ter2" in content for content in files)
    for text in (failure(MODEL.fit, GRAPH, checkpoint=f"{url}/run"), failure(E.to_word2vec, f"{url}/")):
        assert_hidden(text)
        assert "ftp://127.0.0.1" in text


def test_the_command_line(ftp_server):
    url, root = f"{ftp_server[0]}/cli", ftp_server[1] / "cli"
    root.mkdir()
    (root / "edges.csv").write_text("source,target\n" + "".join(f"{a},{b}\n" for a in range(9) for b in range(a)))
    (root / "empty.csv").touch()
    for status, command in [
        (0, "embed ~/edges.csv -o ~/v --dim 2 --num-walks 1 --episode-size 100000 --checkpoint ~/run"),
        (0, "walks ~/edges.csv -o ~/walks.txt"),
        (0, "info ~/edges.csv"),
        (0, "evaluate split ~/edges.csv --train ~/train.csv --held-out ~/held.csv"),
        (2, "evaluate split ~/edges.csv --train ~/train.txt --held-out ~/held.txt"),
        (2, "evaluate labels ~/v ~/empty.csv"),
        (2, "embed ~/edges.csv -o ~/out --checkpoint ~/out/run"),
        (2, "similar ~/v nobody"),
        (2, "plot ~/v -o ~/picture.txt"),
        (2, "info ~/edges.csv ~/more.csv"),
    ]:
        result = CliRunner().invoke(main, command.replace("~", url).split())
        assert result.exit_code == status, result.output
        assert_hidden(result.output)
        assert "ftp://127.0.0.1" in result.output or command.startswith("info"), result.output
