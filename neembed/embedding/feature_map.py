"""A ridge regression from nodes' features to their vectors."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from neembed.base.errors import InputError
from neembed.embedding.contents import Contents
from neembed.embedding.features import Encoding, Features
from neembed.table.linear import product
from neembed.table.regression import Centred, ridge, weighted


class FeatureMap(NamedTuple):
    encoding: Encoding
    coefficients: np.ndarray
    intercept: np.ndarray
    unit: np.float32

    @classmethod
    def learn(cls, features: Features, rows: np.ndarray, e: Contents) -> tuple["FeatureMap", float]:
        """With its R² on held-out nodes. `rows` is as from `Features.rows_of`."""
        learnt, threads = features.sample(rows, e.dim), e.table.group.runtime().threads
        (encoding, matrix), vectors = encoded(features, rows[learnt]), e.take(learnt)
        vectors /= (unit := np.abs(vectors).max() or np.float32(1))
        factors = weighted(matrix, encoding.groups, vectors, threads)
        coefficients, intercept, r2 = ridge(matrix, vectors, threads)
        return cls(encoding, coefficients * factors[:, None], intercept, unit), r2

    def vectors(self, matrix: csr_array, threads: int | None = None) -> np.ndarray:
        """Of rows from `encoding.of`."""
        return (product(matrix, self.coefficients, threads) + self.intercept) * self.unit


def encoded(features: Features, rows: np.ndarray) -> tuple[Encoding, csr_array]:
    """Of the rows to learn from, which must differ."""
    matrix = (encoding := Encoding(features, rows)).of(features)[0](rows)
    if not Centred(matrix, 1).variances.any():
        raise InputError("The features are the same for all the nodes that have them, so there is nothing to learn.")
    return encoding, matrix
