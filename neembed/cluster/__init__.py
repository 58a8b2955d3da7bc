"""Dask actors and their failures. This is the only package that imports `distributed`, and only in its modules."""

import sys
from typing import Any


def client_to_use(client: Any) -> Any:
    """The Dask client that a `client` argument stands for, or None."""
    # There can be no current client unless its package was imported, which takes half a second.
    if client is None or (client == "auto" and "distributed" not in sys.modules):
        return None
    from neembed.cluster.clients import find_client

    return find_client(client)
