"""The results whose bits are pinned in hashes.json, and the data behind the stored samples.

A change that alters a result on purpose records the hashes again:

    PYTHONPATH=tests python tests/released/cases.py
"""

import hashlib
import json
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from samples import MODEL_NAMES, communities, model_and_data

import neembed as ne

HASHES = Path(__file__).with_name("hashes.json")


def digest(arrays):
    return hashlib.sha256(b"".join(np.ascontiguousarray(array).tobytes() for array in arrays)).hexdigest()[:16]


def fitted(model, data, **options):
    model.fit(data, **options)
    embeddings = [getattr(model, name) for name in ("embedding_", "sequence_embedding_") if hasattr(model, name)]
    return [model.history_["pairs"].to_numpy(), *(array for e in embeddings for array in (e.vectors, e.trained))]


def sample_model(name):
    return fitted(*model_and_data(name))


def default_model(kind, **parameters):
    graph = ne.Graph.from_edges(communities(count=8, degree=4), directed=True, nodes=[999])
    return fitted(kind(dim=24, **parameters), graph)


def refreshed(name, freeze):
    model, data = model_and_data(name)
    earlier = data[:300] if isinstance(data, list) else ne.Graph.from_edges([*communities(count=3), (0, 999)])
    return fitted(model, data, init=model.fit(earlier).embedding_, freeze=freeze, keep_missing=True)


def walks(**bias):
    graph = ne.Graph.from_edges(communities(weighted=True))
    return ne.random_walks(graph, num_walks=1, walk_length=9, **bias).compute()


def neighbours():
    model, graph = model_and_data("deepwalk")
    return [model.fit(graph).embedding_.neighbors(k=3)["neighbor"].to_numpy()]


MODELS = {
    **{name: partial(sample_model, name) for name in MODEL_NAMES},
    "deepwalk-default-grid": partial(default_model, ne.DeepWalk, num_walks=2),
    "line-default-grid": partial(default_model, ne.LINE, edge_samples=50_000),
    **{
        f"{name}-{'frozen' if freeze else 'refreshed'}": partial(refreshed, name, freeze)
        for name in ("deepwalk", "line-both", "word2vec-sequences")
        for freeze in (False, True)
    },
    "walks": walks,
    "biased-walks": partial(walks, p=0.5, q=2),
    "neighbours": neighbours,
}


def head(kind, update):
    ids, vectors = np.arange(5000), np.random.default_rng(0).normal(size=(5000, 12)).astype(np.float32)
    e, some, options = ne.Embedding(ids, vectors.copy()), ids[::7], {"update": update, "epochs": 3, "partitions": 3}
    if kind == "clusterer":
        return ne.NodeClusterer(e, 4, **options).fit().cluster_centers_
    if kind == "regressor":
        return ne.NodeRegressor(e, **options).fit(some, vectors[some, 0]).predict(ids)
    labels = vectors[some, :3] > 0 if kind == "multi-label" else vectors[some, :3].argmax(axis=1)
    tuned = {"hidden": (8,), "fine_tune": True} if kind == "fine-tuned" else {}
    return ne.NodeClassifier(e, **tuned, **options).fit(some, labels).predict_proba(ids)


HEADS = {
    f"{kind}-{update}": partial(head, kind, update)
    for kind in ("classifier", "multi-label", "fine-tuned", "regressor", "clusterer")
    for update in ("sum", "average")
}


def numpy_arithmetic():
    """Heads use NumPy's own sums and exponentials, whose last bits vary with its release and the CPU."""
    x = np.random.default_rng(0).normal(size=(70, 70)).astype(np.float32)
    return digest([np.einsum("ij,kj->ik", x, x), np.einsum("ij,jk->ik", x, x), np.exp(x), np.log(np.abs(x)), x.sum(1)])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    heads = {name: run() for name, run in HEADS.items()}
    recorded = {
        "models": {name: digest(run()) for name, run in MODELS.items()},
        "numpy_arithmetic": numpy_arithmetic(),
        "heads": {name: {"hash": digest([it]), "start": it.ravel()[:3].tolist()} for name, it in heads.items()},
    }
    HASHES.write_text(json.dumps(recorded, indent=1) + "\n")
