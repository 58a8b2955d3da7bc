import pytest

from neembed import read_graph


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and read it as a graph."""

    def read(content, name="edges.txt", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_graph(path, **options)

    return read


@pytest.fixture
def edges():
    return lambda graph: list(graph.to_pandas().filter(["source", "target", "weight"]).itertuples(False, None))
