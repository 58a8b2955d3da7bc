"""What a DeepWalk fit of a partitioned graph costs in time, traffic and memory: a model, and its check on cnr2000.

python benchmarks/cost_model.py [check] [traffic] [table]

check: predictions for 1, 2 and 4 workers, and for a slow link, from the rate of one fit on threads. Target: within 30%.
traffic: a default fit on four workers. Target: 1.5 times the time on the whole graph.
table: the sizing table of docs/clusters.md.

The first two run in a network namespace of their own, whose loopback has no other traffic, so they need Linux and root.
"""

import hashlib
import os
import subprocess
import sys
from functools import cache
from typing import NamedTuple

import numpy as np
import psutil
from distributed import Client
from harness import cpu_name, edges_path, timed
from large_model import peak_bytes
from programs import dask_programs

import neembed as ne
from neembed.corpus.walks import stepped_tokens
from neembed.corpus.windows import expected_pairs, token_bytes_per_pair
from neembed.objectives.skip_gram import SkipGram
from neembed.training.interface import Corpus
from neembed.training.trainer import GridOptions, Trainer

LOADED_BYTES = 290e6  # a worker with its libraries and kernels
MAX_PLANNED = 40_000_000  # nodes. Beyond, the blocks and episodes stay the same, and the bytes grow in proportion.
SETUP_BYTES = 60  # for each node and worker: counts and tables, by way of the scheduler
# CPU seconds, from profiles of short fits of cnr2000 on the Xeon 207.
BYTE_SECONDS, MESSAGE_SECONDS, STEP_SECONDS = 6e-9, 1.7e-3, 150e-9


class Cost(NamedTuple):
    seconds: float
    bytes: float  # over all links
    memory: float  # of a worker


def plan_of(model, nodes):
    """The blocks and episodes that a fit would choose, if no walk ended early."""
    tokens = nodes * model.num_walks * model.walk_length
    pairs = nodes * model.num_walks * expected_pairs(np.array([model.walk_length]), model.window)

    class Walks(Corpus):
        counts, examples, bytes_on_all = np.broadcast_to(1.0, nodes), pairs, token_bytes_per_pair(tokens, pairs)
        max_episodes, max_blocks = tokens, nodes

    objective = SkipGram(model.dim, model.learning_rate, Walks.counts, model.negative, model.ns_exponent, False)
    return Trainer(Walks(), objective, GridOptions(0, None, None), None, 0), tokens, pairs


def predict(model, nodes, arcs, workers, cores, pair_seconds, link_bytes_per_second=np.inf):
    """`cores` are those of all workers, and the link's rate is that of all their links together."""
    trainer, tokens, pairs = plan_of(model, min(nodes, MAX_PLANNED))
    scale, remote = max(nodes / MAX_PLANNED, 1), (workers - 1) / workers
    size, tokens, pairs = trainer.footprint, tokens * scale, pairs * scale
    steps = tokens * (1 + 1 / model.num_walks)  # one more pass counts the nodes
    blocks = trainer.grid.episodes.number * scale * size.rows / 2 * workers * (workers > 1)
    moved = blocks + 4 * tokens * (workers - 1) + 12 * steps * remote + SETUP_BYTES * nodes * workers
    messages = steps / stepped_tokens(nodes, workers) * model.walk_length * (workers - 1)
    stepping = steps * STEP_SECONDS * (workers > 1) + messages * MESSAGE_SECONDS
    compute = pairs * pair_seconds + moved * BYTE_SECONDS + stepping
    seconds = max(compute / min(cores, size.blocks), moved / link_bytes_per_second)
    divided = scale * (size.rows + size.batch) + 4 * arcs
    return Cost(seconds, moved, LOADED_BYTES + divided / workers + scale * size.shared + 8 * nodes)


def sent_bytes():
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def measure(model, workers, gather=False, megabits=None):
    with dask_programs(workers) as programs, Client(programs.address):
        warm = ne.Graph.from_edges([(node, node + 1) for node in range(99)], gather=gather)
        ne.DeepWalk(blocks=4, episode_size=10**6).fit(warm)  # loads the kernels
        graph = ne.read_graph(edges_path("cnr2000"), gather=gather)
        if megabits:
            subprocess.run(f"tc qdisc add dev lo root tbf rate {megabits}mbit burst 1mb limit 64mb".split(), check=True)
        before, seconds = sent_bytes(), timed(model.fit, graph, gather=False)
        cost = Cost(seconds, sent_bytes() - before, max(map(peak_bytes, programs.workers)))
        if megabits:
            subprocess.run(["tc", "qdisc", "del", "dev", "lo", "root"], check=True)
        return cost, hashlib.sha256(model.embedding_.gather().vectors).hexdigest()[:12]


@cache
def seconds_a_pair():
    """On one core, in a fit on threads."""
    graph, model = ne.read_graph(edges_path("cnr2000")), ne.DeepWalk(num_walks=1)
    ne.DeepWalk().fit(ne.read_graph(edges_path("cora")))  # loads the kernels
    pair_seconds = timed(model.fit, graph) * os.cpu_count() / model.history_["pairs"].sum()
    print(f"on threads: {1e9 * pair_seconds:.0f} ns a pair for each")
    return pair_seconds


def compare(model, workers, megabits=None):
    graph = ne.read_graph(edges_path("cnr2000"))
    size = graph.num_nodes, graph.to_scipy().nnz, workers, min(workers, os.cpu_count())
    predicted = predict(model, *size, seconds_a_pair(), megabits * 1e6 / 8 if megabits else np.inf)
    found, bits = measure(model, workers, megabits=megabits)
    units = zip(predicted, found, (1, 1e9, 1e9), ("s", "GB moved", "GB a worker"), strict=True)
    shown = (f"{a / unit:.2f} against {b / unit:.2f} {name} ({a / b - 1:+.0%})" for a, b, unit, name in units)
    print(f"{workers} workers, {megabits or 'any'} Mbit/s, bits {bits}: predicted {'; '.join(shown)}")
    return found, bits


def check():
    for workers, megabits in ((1, None), (2, None), (4, None), (2, 500)):
        compare(ne.DeepWalk(num_walks=1), workers, megabits)


def traffic():
    times = []
    for gather in (True, False):
        model = ne.DeepWalk()
        (seconds, moved, memory), bits = measure(model, 4, gather) if gather else compare(model, 4)
        pairs, times = model.history_["pairs"].sum(), [*times, seconds]
        print(f"{'whole' if gather else 'partitioned'}: {seconds:.0f} s, {moved / pairs:.2f} bytes a pair,", end=" ")
        print(f"{len(model.history_)} episodes, {memory / 1e9:.2f} GB a worker, bits {bits}")
    print(f"partitioned takes {times[1] / times[0]:.2f} times as long")


def table():
    for nodes, workers, threads in ((10**6, 2, 8), (10**7, 4, 16), (10**8, 16, 16), (10**9, 64, 4)):
        costs = (predict(ne.DeepWalk(), nodes, 20 * nodes, workers, workers * threads, 200e-9, workers * rate)
                 for rate in (np.inf, 10e9 / 8))  # fmt: skip
        (compute, moved, memory), (limited, _, _) = costs
        print(
            f"{nodes:,} nodes, {workers} x {threads}: {memory / 1e9:.1f} GB, {moved / workers / 1e9:,.0f} GB", end=" "
        )
        print(f"received each, {compute / 60:.0f} min, or {limited / 60:.0f} min on 10 Gbit/s")


if __name__ == "__main__":
    chosen = sys.argv[1:] or ["check", "traffic", "table"]
    if chosen != ["table"] and "IN_OWN_NAMESPACE" not in os.environ:
        command = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, *sys.argv]
        os.execvpe(command[0], command, os.environ | {"IN_OWN_NAMESPACE": "1"})
    sys.stdout.reconfigure(line_buffering=True)
    print(cpu_name())
    for name in chosen:
        {"check": check, "traffic": traffic, "table": table}[name]()
