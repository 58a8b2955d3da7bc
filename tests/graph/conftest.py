import warnings

import pytest

from neembed import read_graph


@pytest.fixture(autouse=True)
def _no_reader_warns():
    with warnings.catch_warnings(action="error", category=UserWarning):
        yield


@pytest.fixture
def save(tmp_path):
    def save(content, name="edges.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def read(save):
    """Save text or bytes as a file, and read it as a graph."""
    return lambda content, name="edges.txt", **options: read_graph(save(content, name), **options)


@pytest.fixture
def edges():
    return lambda graph: list(graph.to_pandas().filter(["source", "target", "weight"]).itertuples(False, None))
