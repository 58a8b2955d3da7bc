import runpy

import pytest


@pytest.fixture(scope="session")
def reference(real_data):
    """An independent implementation of both protocols, kept beside the real data."""
    return runpy.run_path(str(real_data.parent / "tools" / "score.py"))
