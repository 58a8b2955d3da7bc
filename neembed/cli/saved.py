"""Saved models, as the commands check and open them."""

import posixpath
from collections.abc import Callable

from neembed.base.errors import InputError
from neembed.cli.run import Run
from neembed.embedding import check_export
from neembed.graph import Graph
from neembed.graph.sketch import EdgeSketch
from neembed.io.credentials import public_name
from neembed.io.folders import Folder
from neembed.io.outputs import StorageOptions
from neembed.recommender.files import EXPORTS, is_old_folder
from neembed.recommender.old_folders import SAME_GRAPH, read_old_folder
from neembed.recommender.ranker import Ranker
from neembed.recommender.store import read_store


def read_ranker(run: Run, folder: str, graph: Graph) -> Ranker:
    """Of either format, beside the graph that it is said to have learnt from."""
    if is_old_folder(folder, run.storage_options):
        return read_old_folder(folder, graph, run.storage_options, run.client)
    ranker = read_store(folder, run.storage_options)[0]
    require_its_graph(ranker, folder, graph)
    return ranker


def require_its_graph(ranker: Ranker, folder: str, graph: Graph) -> None:
    if EdgeSketch.of(graph).total != EdgeSketch.of(ranker.graph).total:
        raise InputError(f"{public_name(folder)} was trained on other edges. {SAME_GRAPH}")


def check_saving(run: Run, folder: str, check: Callable[[str, StorageOptions], list[str]]) -> None:
    """`check` refuses a folder that is not for this kind of model, and lists the files of one that is there."""
    if check(folder, run.storage_options) and "overwrite" not in run.flags:
        raise InputError(f"{public_name(folder)} already exists. Choose another name, or replace it with --overwrite.")
    with (place := Folder(folder, run.storage_options)).connect() as filesystem:
        is_there = filesystem.exists(place.root)
    check_export(posixpath.join(folder, EXPORTS[0]) if is_there else folder, **run.writing)
