"""One vector for each node of a graph, or each token of any sequences."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from neembed.base.errors import InputError, WorkerLost
from neembed.version import __version__

if TYPE_CHECKING:
    from neembed import evaluate
    from neembed.corpus.sequence_files import read_sequences
    from neembed.corpus.walks import random_walks
    from neembed.embedding import Embedding, read_embedding
    from neembed.evaluate.history import plot_history
    from neembed.evaluate.scatter import plot
    from neembed.graph import Graph, read_graph
    from neembed.heads import FeatureEncoder, NodeClassifier, NodeClusterer, NodeRegressor, NodeVectors
    from neembed.models import LINE, ComplEx, DeepWalk, MetaPath2Vec, Node2Vec, QuickWalk, Recommender, Word2Vec

__all__ = [
    "LINE",
    "ComplEx",
    "DeepWalk",
    "Embedding",
    "FeatureEncoder",
    "Graph",
    "InputError",
    "MetaPath2Vec",
    "Node2Vec",
    "NodeClassifier",
    "NodeClusterer",
    "NodeRegressor",
    "NodeVectors",
    "QuickWalk",
    "Recommender",
    "Word2Vec",
    "WorkerLost",
    "__version__",
    "evaluate",
    "plot",
    "plot_history",
    "random_walks",
    "read_embedding",
    "read_graph",
    "read_sequences",
]

# Imported on first use, so that a program which only reads vectors loads neither Numba nor Dask.
_HOMES = {
    "corpus.sequence_files": ["read_sequences"],
    "corpus.walks": ["random_walks"],
    "embedding": ["Embedding", "read_embedding"],
    "evaluate.history": ["plot_history"],
    "evaluate.scatter": ["plot"],
    "graph": ["Graph", "read_graph"],
    "heads": ["FeatureEncoder", "NodeClassifier", "NodeClusterer", "NodeRegressor", "NodeVectors"],
    "models": ["LINE", "ComplEx", "DeepWalk", "MetaPath2Vec", "Node2Vec", "QuickWalk", "Recommender", "Word2Vec"],
}


def __getattr__(name: str) -> Any:
    if name == "evaluate":
        return import_module("neembed.evaluate")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"neembed.{home}"), name)
    raise AttributeError(f"module 'neembed' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
