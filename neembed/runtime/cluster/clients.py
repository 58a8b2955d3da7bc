"""Find or make a Dask client."""

from contextlib import suppress
from typing import Any

from distributed import Client, Worker, get_worker

from neembed.base.errors import InputError


def current_worker() -> Worker | None:
    """The worker whose task this thread is running."""
    with suppress(ValueError):
        return get_worker()
    return None


def find_client(client: Any) -> Client | None:
    """The client that a `client` argument other than None stands for."""
    if isinstance(client, str) and client == "auto":
        if current_worker():  # a task is already on the cluster, whichever client its worker happens to have
            return None
        try:
            client = Client.current()
        except ValueError:
            return None
    if not isinstance(client, Client):
        raise InputError(
            f'client must be a distributed.Client, "auto" or None, not {client!r:.60}. Pass it to Client first.'
        )
    if client.asynchronous:
        raise InputError("An asynchronous Dask client cannot be used. Make one without asynchronous=True.")
    if client.status != "running":
        raise InputError(f"The Dask client is {client.status}. Connect a new one, or pass client=None.")
    return client


def connect(address: str) -> Client:
    try:
        return Client(address, timeout=15)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}. Check the address.") from error
