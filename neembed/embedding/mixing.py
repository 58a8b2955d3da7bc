"""The last step of `refine` with features.

Each column is weighed by how far it covaries with the vectors beyond chance. The columns' top principal components are
weighed likewise, and gain their first two hops. The result is the top components of those beside the vectors.
"""

import math
from contextlib import ExitStack, closing

import numpy as np
from scipy.sparse import csr_array

from neembed.base.errors import warn
from neembed.base.pieces import runs
from neembed.embedding.features import Encoding, Features
from neembed.kernels.products import directions_from
from neembed.table import Table
from neembed.table.components import Projection, apply_projection, mean_row, principal_components, softening
from neembed.table.linear import add_transformed, product
from neembed.table.propagation import Propagator
from neembed.table.regression import Centred, relevance, top_axes, weighted

_OWN_SHARE = 0.05  # of the graph's variance, for one unrelated component. Many get less in all, since each takes room.
_DEVIATIONS = 4  # beyond which a component's relation to the graph is not chance


def mix_features(
    table: Table, propagator: Propagator, features: Features, rows: np.ndarray, sample: np.ndarray
) -> None:
    """In place. `rows` has each position's row of `features`, and `sample` the positions to find components on."""
    threads, learnt = table.group.runtime().threads, features.sample(rows, table.dim)
    encoding, vectors = Encoding(features, rows[learnt]), table.take(learnt)
    matrix_of, _ = encoding.of(features)
    factors = weighted(matrix := matrix_of(rows[learnt]), encoding.groups, vectors, threads)
    if not factors.any():
        return warn("The features are the same for all the nodes that have them, so they change nothing.")
    axes = top_axes(x := Centred(matrix, threads), table.dim)
    scores = x.times(axes)
    weights = relevance(Centred(csr_array(scores), threads), np.arange(axes.shape[1]), vectors, _DEVIATIONS)
    if not weights.any():
        warn(
            "The features show no relation to the graph, so they get little weight. If they should have one, check "
            "that each row has the right id."
        )
    offset, axes = product(x.mean[None], axes), axes * factors[:, None]

    with ExitStack() as working:
        own, near, far = (working.enter_context(closing(table.zeros_like(axes.shape[1]))) for _ in range(3))
        described = np.flatnonzero(rows >= 0)  # the others have the mean features, which is zero
        for run in runs(len(described), max(table.dim, features.width)):
            values = product(matrix_of(rows[described[run]]), axes, threads) - offset
            own.select(described[run]).put(values, np.ones(len(values), np.bool_))
        propagator.mean_of_neighbours(own, near)
        propagator.mean_of_neighbours(near, far)

        # Related components are spread over two hops. All of them also keep a little weight where they are.
        some = learnt[: len(sample)]
        shared = weights * _scale((own.take(some) + near.take(some) + far.take(some)) * weights, weights.max())
        variances = mean_row(np.square(scores))
        kept = shared + _scale(scores, _OWN_SHARE * math.sqrt(math.fsum(variances**2)) / math.fsum(variances))
        zero = np.zeros(table.dim)
        directions = directions_from(zero, table.take(sample))
        spread = own.take(sample) * kept + (near.take(sample) + far.take(sample)) * shared
        both = np.hstack([directions, spread], dtype=np.float32)
        mean, variances, axes, rank = principal_components(both, table.dim, threads)
        axes[:, rank:] = 0
        axes *= softening(variances)

        apply_projection(Projection(zero, axes[: table.dim], -product(mean[None], axes)[0]), table, table)
        for source, gains in ((own, kept), (near, shared), (far, shared)):
            add_transformed(source, gains[:, None] * axes[table.dim :], table)


def _scale(rows: np.ndarray, mean_square: float) -> float:
    """The factor that gives the rows this mean square length."""
    found = math.fsum(mean_row(np.square(rows)))
    return math.sqrt(mean_square / found) if found else 0.0
