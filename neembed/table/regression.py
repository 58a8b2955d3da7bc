"""What a wide, sparse matrix of features says about rows of vectors: relevance, components and ridge regression."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from neembed.base.memory import require_memory
from neembed.kernels.eigen import top_eigenpairs
from neembed.kernels.products import directions_from
from neembed.kernels.streams import fill_uniform, stream_key
from neembed.table.components import mean_row
from neembed.table.linear import product

_UNRELATED_SHARE = 0.05  # of a related column's variance, that all the columns which are not related share
_PROBES = 64
_COLUMN_DEVIATIONS = 2  # lenient: a column that passes by chance only takes some room
_POWER_STEPS = 5
_MIN_SHARE = 1e-6  # of the largest variance; a smaller one is the rounding of float32
_STRIP = 128  # columns of a covariance matrix that are worked out at once
_PENALTIES = [1 / 4**step for step in range(13)]  # as shares of the total variance
_MAX_GRADIENT_STEPS, _TOLERANCE = 30, 1e-3
_MIN_VALIDATED, _UNVALIDATED_PENALTY = 20, 1e-2


class Centred:
    """A matrix less its columns' means, which are taken off in each product so that it stays sparse."""

    def __init__(self, matrix: csr_array, threads: int | None) -> None:
        self.matrix, self.threads, (self.count, self.width) = matrix, threads, matrix.shape
        values = matrix.data.astype(np.float64)
        self.mean, squares = (np.bincount(matrix.indices, it, self.width) / self.count for it in (values, values**2))
        variances = squares - self.mean**2
        self.variances = np.where(variances > 1e-10 * squares, variances, 0)

    def times(self, right: np.ndarray, rows: csr_array | None = None) -> np.ndarray:
        """This matrix, or other `rows` less the same means, times a float32 matrix."""
        out = product(self.matrix if rows is None else rows, right, self.threads)
        out -= product(self.mean[None], right)
        return out

    def covariance_with(self, centred: np.ndarray) -> np.ndarray:
        out = product(self._transposed, centred, self.threads)
        out /= self.count
        return out

    def covariance_times(self, right: np.ndarray) -> np.ndarray:
        if self.width**2 <= self.matrix.nnz:  # so the covariance matrix is the smaller one
            return product(self._covariance, right, self.threads)
        return self.covariance_with(self.times(right))

    @cached_property
    def _transposed(self) -> csr_array:
        return self.matrix.T.tocsr()

    @cached_property
    def _covariance(self) -> np.ndarray:
        strips = np.split(np.eye(self.width, dtype=np.float32), range(_STRIP, self.width, _STRIP), axis=1)
        return np.hstack([self.covariance_with(self.times(strip)) for strip in strips])


def relevance(x: Centred, groups: np.ndarray, vectors: np.ndarray, deviations: float) -> np.ndarray:
    """For each group of columns, from 0 if it covaries with the vectors' directions no more than by chance, up to 1.

    Chance may stray by so many standard `deviations`. The rest counts as twice the root of the share of variance
    that the vectors explain, since a graph shows only part of what matters.
    """
    y = directions_from(mean_row(vectors), vectors)
    y -= mean_row(y).astype(np.float32)
    spectrum = product(y[: 2**14].T, y[: 2**14], x.threads).astype(np.float64)
    if not spectrum.any():
        return np.zeros(groups[-1] + 1)
    freedom = np.trace(spectrum) ** 2 / np.sum(spectrum**2)
    chance = np.bincount(groups, x.variances) / x.count
    found = np.bincount(groups, np.square(x.covariance_with(y)).sum(axis=1, dtype=np.float64))
    found = found / (np.square(y).sum(dtype=np.float64) / x.count)
    strays = np.sqrt(2) * chance  # of one column, as for a chi-squared
    if len(chance) < x.width:  # that of a wider group depends on its spectrum, so try it on noise
        noise = _noise(x.count, _PROBES)
        noise -= mean_row(noise).astype(np.float32)
        tried = np.std([np.bincount(groups, it**2) for it in x.covariance_with(noise).T], axis=0)
        strays = np.where(np.bincount(groups) > 1, tried, strays)
    excess = np.maximum(found - chance - deviations * strays / np.sqrt(freedom), 0) / np.where(
        chance > 0, chance, np.inf
    )
    return np.minimum(1, 2 * np.sqrt(excess * freedom / x.count))


def weighted(matrix: csr_array, groups: np.ndarray, vectors: np.ndarray, threads: int | None) -> np.ndarray:
    """Scale the columns in place, so that each group's variance follows its relevance, and all add up to 1.

    Returns the factors, which are all zero if no column varies.
    """
    x, dim = Centred(matrix, threads), vectors.shape[1]
    require_memory(32 * x.width * dim, f"Learning from {x.width:,} columns and tokens", "Drop some of the features.")
    if not x.variances.any():
        return np.zeros(x.width, np.float32)
    variances = np.bincount(groups, x.variances)
    shares = (variances > 0) * _UNRELATED_SHARE / np.count_nonzero(variances)
    shares += relevance(x, groups, vectors, _COLUMN_DEVIATIONS) if len(shares) > 1 else 0
    factors = np.sqrt(shares / shares.sum() / np.where(variances > 0, variances, 1))[groups].astype(np.float32)
    matrix.data *= factors[matrix.indices]
    return factors


def top_axes(x: Centred, count: int) -> np.ndarray:
    """Up to `count` principal axes as columns, by subspace iteration (Halko, Martinsson and Tropp 2011)."""
    basis = np.eye(x.width, dtype=np.float32) if x.width <= count else _noise(x.width, count)
    for _ in range(_POWER_STEPS if x.width > count else 0):
        wide = x.covariance_times(basis).astype(np.float64)
        squares, axes = _significant(product(wide.T, wide, x.threads), _MIN_SHARE**2)
        basis = product(wide, axes / np.sqrt(squares), x.threads).astype(np.float32)
    within = product(basis.T, x.covariance_times(basis).astype(np.float64), x.threads)
    return product(basis, _significant((within + within.T) / 2, _MIN_SHARE)[1].astype(np.float32), x.threads)


def ridge(matrix: csr_array, y: np.ndarray, threads: int | None) -> tuple[np.ndarray, np.ndarray, float]:
    """Coefficients, intercept, and the R² on the last fifth of the rows, which chooses the penalty.

    The columns' variances add up to 1, and `y` is of about unit size.
    """
    best, error, baseline = _UNVALIDATED_PENALTY, np.nan, np.nan
    start = np.zeros((matrix.shape[1], y.shape[1]), np.float32)
    if len(y) >= _MIN_VALIDATED:
        cut = len(y) * 4 // 5
        x, mean, held_out = Centred(matrix[:cut], threads), mean_row(y[:cut]).astype(np.float32), matrix[cut:]
        wanted, coefficients, error = x.covariance_with(y[:cut] - mean), start, np.inf
        baseline = np.square(y[cut:] - mean).sum(dtype=np.float64)
        for penalty in _PENALTIES:
            coefficients = _solve(x, wanted, penalty, coefficients)
            found = np.square(y[cut:] - mean - x.times(coefficients, held_out)).sum(dtype=np.float64)
            if found < 0.9999 * error:
                best, error, start = penalty, found, coefficients
            elif found > 1.01 * error:
                break
    x, mean = Centred(matrix, threads), mean_row(y).astype(np.float32)
    coefficients = _solve(x, x.covariance_with(y - mean), best, start)
    return coefficients, mean - product(x.mean[None], coefficients)[0], float(1 - error / baseline) if baseline else 0.0


def _solve(x: Centred, wanted: np.ndarray, penalty: float, start: np.ndarray) -> np.ndarray:
    """(covariance + penalty) @ result = wanted, by conjugate gradients with the diagonal as the preconditioner."""

    def dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.maximum(mean_row(left * right), 1e-36)

    inverse, result = (1 / (x.variances + penalty)).astype(np.float32)[:, None], start.copy()
    residual, goal = wanted - x.covariance_times(result) - penalty * result, dots(wanted, inverse * wanted).sum()
    direction = inverse * residual
    size = dots(residual, direction)
    for _ in range(_MAX_GRADIENT_STEPS):
        if size.sum() <= _TOLERANCE**2 * goal:
            break
        image = x.covariance_times(direction) + penalty * direction
        step = (size / dots(direction, image)).astype(np.float32)
        result += step * direction
        residual -= step * image
        before, size = size, dots(residual, scaled := inverse * residual)
        direction *= (size / before).astype(np.float32)
        direction += scaled
    return result


def _significant(symmetric: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = top_eigenpairs(symmetric, len(symmetric))
    return values[values > share * values[0]], vectors[:, values > share * values[0]]


def _noise(count: int, width: int) -> np.ndarray:
    """Of unit variance."""
    rows = np.empty((count, width), np.float32)
    fill_uniform(rows, width, stream_key("probes"), 0)
    return rows * np.float32(width * np.sqrt(12))
