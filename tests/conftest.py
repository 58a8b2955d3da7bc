import signal
from pathlib import Path

import cloudpickle
import clusters
import pytest

cloudpickle.register_pickle_by_value(clusters)
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs start with Ctrl-C ignored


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
