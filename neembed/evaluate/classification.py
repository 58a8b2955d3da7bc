"""Node classification, by the protocol of the DeepWalk paper."""

import math
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from neembed.base import checks
from neembed.base.errors import InputError, warn
from neembed.base.extras import import_extra
from neembed.base.pieces import first_ids
from neembed.embedding import Embedding, contents_of
from neembed.evaluate.labels import Labelled, match_labels
from neembed.table.search import unit_rows

_SPLITS = 5
_SCORES_AT_ONCE = 2**20


def node_classification(e: Embedding, labels: Any, *, train_fraction: float = 0.5, seed: int = 0) -> dict[str, float]:
    """How well logistic regression on the vectors predicts labels: `micro_f1` and `macro_f1`, from 0 to 1.

    labels: a mapping or Series from an id to a label or a list of labels. An index of integers needs a name.
    train_fraction: the share of the labelled nodes to fit on. Each of the others is given its k likeliest labels,
        where k is how many it really has. The scores are means over five random splits.

    This is the protocol of DeepWalk (Perozzi et al. 2014), with `C=10` and vectors of unit length. The splits depend
    only on the labelled ids and `seed`. None, NaN, "" and [] are no label, and untrained nodes count as zeros.
    """
    contents = contents_of(e)
    train_fraction = checks.fraction("train_fraction", train_fraction)
    seed = checks.whole_number("seed", seed, 0)
    linear_model = import_extra("sklearn.linear_model", "scikit-learn", "Node classification")
    labelled = match_labels(contents, labels)
    _check_labels(e, labelled)
    count = len(labelled.rows)
    train_count = math.ceil(round(train_fraction * count, 6))  # 0.07 * 100 is a little over 7
    if not 0 < train_count < count:
        raise InputError(
            f"A train_fraction of {train_fraction:g} leaves none of the {count:,} labelled nodes to "
            f"{'test' if train_count else 'fit'} on. Choose one nearer to 0.5."
        )

    features = unit_rows(contents.take(labelled.rows), np.float64)
    features[~e.trained[labelled.rows]] = 0  # they stay in the splits, so that scores can be compared
    classifier = linear_model.LogisticRegression(C=10, max_iter=500)
    scores = []
    for split in range(_SPLITS):
        train, test = np.split(np.random.default_rng(_SPLITS * seed + split).permutation(count), [train_count])
        weights, biases = _fit_each_label(classifier, features[train], labelled.table[train])
        scores.append(_f1_scores(features[test], labelled.table[test], weights, biases))
    micro, macro = np.mean(scores, axis=0)
    return {"micro_f1": float(micro), "macro_f1": float(macro)}


def _check_labels(e: Embedding, labelled: Labelled) -> None:
    rows, names, table = labelled
    if len(names) == 1:
        raise InputError(f"Every labelled node has the label {names[0]!r}. Label the other nodes too.")
    lone = np.count_nonzero(table.sum(axis=0) == 1)
    if lone == len(names):
        raise InputError(
            f"No two nodes share a label (such as {first_ids(names)}), so there is nothing to learn. "
            "Use labels that name classes of nodes."
        )
    if 2 * lone > len(rows):
        warn(f"{lone:,} of the {len(names):,} labels belong to one node each, and so cannot be learned.")
    if len(untrained := rows[~e.trained[rows]]):
        if len(untrained) == len(rows):
            raise InputError("The embedding trained none of the labelled nodes. Label some of e.ids[e.trained].")
        warn(
            f"{len(untrained):,} of the {len(rows):,} labelled nodes are untrained, such as "
            f"{first_ids(e.ids[untrained])}. They are scored as vectors of zeros."
        )


def _fit_each_label(classifier: Any, features: np.ndarray, table: csr_array) -> tuple[np.ndarray, np.ndarray]:
    """One against the rest. A label that no node has, or that all have, is predicted never, or always."""
    weights, biases = np.zeros((table.shape[1], features.shape[1])), np.zeros(table.shape[1])
    columns = table.tocsc()
    for label, members in enumerate(np.split(columns.indices, columns.indptr[1:-1])):
        if len(members) in (0, len(features)):
            biases[label] = np.inf if len(members) else -np.inf
        else:
            classifier.fit(features, np.bincount(members, minlength=len(features)))
            weights[label], biases[label] = classifier.coef_[0], classifier.intercept_[0]
    return weights, biases


def _f1_scores(features: np.ndarray, table: csr_array, weights: np.ndarray, biases: np.ndarray) -> tuple[float, float]:
    hits, guesses = np.zeros((2, len(biases)))
    step = max(1, _SCORES_AT_ONCE // len(biases))
    for start in range(0, len(features), step):
        truth = table[start : start + step].toarray()
        best_first = np.argsort(-(features[start : start + step] @ weights.T + biases), axis=1, kind="stable")
        guessed = np.empty_like(truth)
        np.put_along_axis(guessed, best_first, np.arange(len(biases)) < truth.sum(axis=1, keepdims=True), axis=1)
        hits += (guessed & truth).sum(axis=0)
        guesses += guessed.sum(axis=0)
    totals = guesses + table.sum(axis=0)
    return 2 * hits.sum() / totals.sum(), np.mean(2 * hits / np.maximum(totals, 1))
