import gc
import signal
import socket
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path

import cloudpickle
import clusters
import pytest
import threadpoolctl

cloudpickle.register_pickle_by_value(clusters)
clusters.make_workers_cheap()
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs start with Ctrl-C ignored


def pytest_collection_finish():
    threadpoolctl.threadpool_limits(1)  # on busy cores, BLAS's threads spin while they wait for each other
    gc.freeze()  # or every full collection would search all the modules again


@pytest.fixture(autouse=True)
def _no_note_on_compiling(monkeypatch):
    """Or whichever fit first needed a kernel would have one more note."""
    monkeypatch.setattr("neembed.models.base.on_first_compile", nullcontext)


@pytest.fixture(scope="session")
def _three_workers():
    with clusters.cluster_client(3) as client:
        yield client


@pytest.fixture
def client(_three_workers):
    """Three one-thread worker processes that all tests share. A test must leave nothing on them."""
    yield _three_workers
    clusters.assert_clean(_three_workers)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data is absent")
    return folder


@pytest.fixture(scope="session")
def ftp_server(tmp_path_factory):
    """An FTP server on loopback: its URL, with a login, and the folder that it serves."""
    root = tmp_path_factory.mktemp("ftp")
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    options = f"--interface 127.0.0.1 --port {port} --write --username ann --password hun@ter2".split()
    command = [sys.executable, "-m", "pyftpdlib", *options, "--directory", root]
    with open(log := root.with_name("ftp.log"), "w") as file, subprocess.Popen(command, stderr=file) as server:
        while "starting FTP server" not in log.read_text():
            assert server.poll() is None, log.read_text()
            time.sleep(0.02)
        yield f"ftp://ann:hun@ter2@127.0.0.1:{port}", root
        server.terminate()


@pytest.fixture(scope="session")
def s3_options():
    """`storage_options` for an S3 server on loopback, which has the bucket `bucket`."""
    import s3fs
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    options = {
        "key": "dummy",
        "secret": "dummy",
        "endpoint_url": endpoint,
        "client_kwargs": {"region_name": "us-east-1"},
    }
    s3fs.S3FileSystem(**options).call_s3("create_bucket", Bucket="bucket")
    yield options
    server.stop()
