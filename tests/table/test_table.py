"""Tables on both runtimes, against plain arrays."""

import math
from contextlib import closing

import numpy as np
import pytest
from scipy import sparse

from neembed.graph.adjacency import Adjacency
from neembed.graph.shards import ArcShards
from neembed.runtime import choose_runtime
from neembed.table import Table
from neembed.table.propagation import Propagator, column_means


@pytest.fixture(params=["one thread", "two threads", "dask"])
def runtime(request, client):
    with closing(choose_runtime(client if request.param == "dask" else None, None, 1 + ("two" in request.param))) as it:
        yield it


def scattered(runtime, rows, trained):
    members = np.array_split(np.random.default_rng(0).permutation(len(rows)), 5)
    table = Table.zeros(runtime, runtime.workers, members, rows.shape[1])
    table.select(np.arange(len(rows))).put(rows, trained)
    return closing(table)


def random_rows(count, dim):
    return np.random.default_rng(1).standard_normal((count, dim), np.float32), np.arange(count) % 9 > 0


def test_rows_come_back_across_shards_and_messages(runtime):
    rows, trained = random_rows(1100, 4100)  # over 16 MiB
    some = np.random.default_rng(2).permutation(1100)[:1050]
    with scattered(runtime, rows, trained) as table:
        table.select(some).add(np.ones((1050, 4100), np.float32))
        rows[some] += 1
        assert np.array_equal(table.take(some), rows[some])
        assert np.array_equal(table.reader()(3, 1099), rows[3:1099])
        assert np.array_equal(table.gather().take(some), rows[some])
        assert np.array_equal(table.trained, trained)


@pytest.mark.parametrize(("count", "dim"), [(50, 3), (50, 35), (4200, 4100)])  # the last is read in two runs
def test_a_mean_of_neighbours_adds_its_terms_by_position(runtime, count, dim):
    rows, trained = random_rows(count, dim)
    arcs = sparse.random_array((count, count), density=3 / count, format="csr", rng=3)
    positions = np.where(trained, np.arange(count), -1).astype(np.int32)[::-1].copy()  # the nodes' order is another
    expected = rows.copy()
    for node in np.flatnonzero(positions >= 0):
        own = slice(*arcs.indptr[node : node + 2])
        terms = sorted(term for term in zip(positions[arcs.indices[own]], arcs.data[own], strict=True) if term[0] >= 0)
        if terms:
            total = sum(weight for _, weight in terms)
            expected[positions[node]] = sum(np.float32(weight / total) * rows[at] for at, weight in terms)

    graph = ArcShards.of(Adjacency(arcs.indptr.astype(np.int64), arcs.indices, arcs.data))
    with (
        scattered(runtime, rows, trained) as table,
        closing(table.zeros_like()) as means,
        closing(Propagator(table, graph.by_node, graph.degrees(), positions)) as propagator,
    ):
        for _ in range(2):
            propagator.mean_of_neighbours(table, means)
        assert np.array_equal(means.take(np.arange(count)), expected)


def test_column_means_are_exact_enough_and_have_the_same_bits_on_every_runtime(runtime):
    rows, trained = random_rows(9000, 50)
    rows *= np.logspace(-36, 36, 50, dtype=np.float32)
    rows[~trained] = 3e38
    with scattered(runtime, rows, trained) as table:
        found = column_means(table)
    np.testing.assert_allclose(found, [math.fsum(column) / trained.sum() for column in rows[trained].T], rtol=1e-9)
    assert np.array_equal(found, column_means(Table.of(rows, trained)))
