"""Ten neighbours for every vector: exact search against its matrix product and on workers, and approximate search.

python benchmarks/search.py [exact] [approximate]
"""

import sys
import tempfile
import time

import numpy as np
from distributed import Client
from harness import cpu_name, edges_path, timed
from programs import dask_programs

import neembed as ne


def clustered(count=100_000, dim=128):
    """Clusters around a common direction, and neighbours in the order of the ids, as trained vectors often have."""
    random = np.random.default_rng(0)
    vectors = random.standard_normal((count, dim), np.float32)
    for run in np.array_split(vectors, 200):
        run += 1 + random.standard_normal(dim, np.float32)
    return ne.Embedding(np.arange(count), vectors)


def product(vectors, step=2000):
    """All the products, by BLAS, in tiles that are thrown away."""
    tiles, out = np.split(vectors, len(vectors) // step), np.empty((step, step), np.float32)
    for left in tiles:
        for right in tiles:
            np.matmul(left, right.T.copy() if left is right else right.T, out=out)


def search(e, **options):
    e.neighbors(e.ids[:9])  # loads the kernel
    began = time.perf_counter()
    found = e.neighbors(**options)
    return time.perf_counter() - began, found


def exact():
    e, runs = clustered(), []
    with tempfile.TemporaryDirectory() as folder:
        e.to_parquet(f"{folder}/e")
        for _ in range(3):  # in turn, because the machine's speed drifts
            blas, (threads, here) = timed(product, e.vectors), search(e)
            with dask_programs(2) as programs, Client(programs.address):
                workers, there = search(held := ne.read_embedding(f"{folder}/e", gather=False))
                held.close()
            print(f"product {blas:.1f} s, threads {threads:.1f} s, workers {workers:.1f} s, same: {there.equals(here)}")
            runs.append((threads / blas, workers / threads))
    print("threads take {:.2f} times the product, and workers {:.2f} times the threads".format(*np.median(runs, 0)))


def approximate():
    """An id that ties with the true tenth is as good, so the second recall is by score."""
    graph = ne.read_graph(edges_path("cnr2000"))
    for model in (ne.DeepWalk(num_walks=1, walk_length=30), ne.QuickWalk()):
        e = model.fit(graph).embedding_
        e.neighbors(e.ids[:5000], among=e.ids[:20_000], approximate=True)
        (slow, true), (quick, found) = search(e), search(e, approximate=True)
        by_id = len(found.merge(true, on=["id", "neighbor"])) / len(true)
        by_score = np.mean(found["cosine"] >= true.groupby("id")["cosine"].transform("min"))
        print(f"{model!r}: exact {slow:.1f} s, approximate {quick:.1f} s ({slow / quick:.1f} times as fast),", end=" ")
        print(f"recall {by_id:.3f} by id and {by_score:.3f} by score")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    print(cpu_name())
    for name in sys.argv[1:] or ["exact", "approximate"]:
        {"exact": exact, "approximate": approximate}[name]()
