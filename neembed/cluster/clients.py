"""Find or make a Dask client."""

import posixpath
from typing import Any

from distributed import Client

from neembed.base.errors import InputError
from neembed.cluster.watch import Watch, list_workers
from neembed.io.folders import Folder
from neembed.io.outputs import StorageOptions


def find_client(client: Any) -> Client | None:
    """The client that a `client` argument other than None stands for."""
    if isinstance(client, str) and client == "auto":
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


def require_shared_place(client: Client, path: str, storage_options: StorageOptions) -> None:
    """Find out before training, not after, that the workers could not write the folder `path`."""
    folder, watch = Folder(path, storage_options), Watch(client, list(list_workers(client)))
    if not folder.filesystem.exists(folder.root):
        folder.root = posixpath.dirname(folder.root)

    def ask(name: str) -> list[bool]:
        return watch.gather([client.submit(folder.has, name, workers=[one], pure=False) for one in watch.workers])

    folder.require_shared(ask)
