"""DeepWalk on cnr2000 with one walk a node: one and two one-thread workers, against two threads in one process."""

import hashlib

import numpy as np
from distributed import Client
from harness import cpu_name, edges_path, timed
from programs import dask_programs

import neembed as ne


def measure(label, graph, **options):
    path = ne.Graph.from_edges([(node, node + 1) for node in range(99)])  # with nodes enough for a block on each worker
    ne.DeepWalk(blocks=2, episode_size=10**6).fit(path, **options)  # loads the kernels
    model = ne.DeepWalk(num_walks=1)
    seconds = timed(model.fit, graph, **options)
    totals, bits = model.history_.sum(), hashlib.sha256(model.embedding_.vectors).hexdigest()[:12]
    print(
        f"{label}: {seconds:.1f} s, {totals['bytes_moved'] / totals['pairs']:.1f} bytes of blocks moved a pair,",
        end=" ",
    )
    blocks, walks = totals[["wait_seconds", "corpus_seconds"]] / seconds
    print(f"waiting for blocks {blocks:.1%} and for walks {walks:.1%}, bits {bits}", flush=True)
    return seconds


if __name__ == "__main__":
    print(cpu_name())
    graph = ne.read_graph(edges_path("cnr2000"))
    runs = []
    for _ in range(3):  # in turn, because the machine's speed drifts
        threads = measure("two threads", graph, client=None)  # with no idle cluster beside it
        with dask_programs(2) as programs, Client(programs.address) as client:
            two = measure("two workers", graph)
            one = measure("one worker", graph, worker_addresses=list(client.nthreads())[:1])
        runs.append((threads, two, one))
    threads, two, one = np.median(runs, axis=0)
    print(f"two workers: {one / two:.2f} times as fast as one, {two / threads:.2f} times as long as two threads")
