"""node2vec on BlogCatalog against PecanPy and GRAPE (ensmallen), all on two threads and each in a fresh process.

They need older libraries, so give them an environment of their own:

python -m venv peers && peers/bin/pip install pecanpy ensmallen
python benchmarks/peers.py peers/bin/python [walks] [vectors]
"""

import gzip
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import cpu_name, edges_path, labels_path, run_measured, scorer

THREADS = dict.fromkeys(("NUMBA_NUM_THREADS", "RAYON_NUM_THREADS", "DASK_NUM_WORKERS"), "2")

# Each program loads the graph, compiles what it can on a short run, and leaves `work` to be timed.
NEEMBED = """
import neembed as ne
graph = ne.read_graph({edges!r})
if {work!r} == "vectors":
    ne.Node2Vec(num_walks=1, walk_length=2, p={p}, q={q}).fit(graph)
ne.random_walks(graph, num_walks=1, walk_length=2, p={p}, q={q}).compute()
def walks():
    return ne.random_walks(graph, p={p}, q={q}).compute()
def vectors():
    embedding = ne.Node2Vec(p={p}, q={q}, threads=2).fit(graph).embedding_
    return embedding.ids, embedding.vectors
"""
# PecanPy compiles its step anew at every call, so the time of a call with next to no work is taken off.
PECANPY = """
import time
from pecanpy import pecanpy
def load(path):
    graph = pecanpy.{mode}(p={p}, q={q}, workers=2)
    graph.read_edg(path, weighted=False, directed=False)
    return graph
load({toy!r}).simulate_walks(1, 2)
began = time.perf_counter()
load({toy!r}).simulate_walks(1, 2)
compiling = time.perf_counter() - began
graph = load({edges!r})
def walks():
    return graph.simulate_walks(10, 79)  # its length counts steps
def vectors():
    return graph.nodes, graph.embed(dim=128, num_walks=10, walk_length=79, window_size=10, epochs=1)
"""
# Its window is fixed, so 5 gives about as many pairs as ours, which is drawn from 1 to 10.
GRAPE = """
import ensmallen
graph = ensmallen.Graph.from_csv(
    edge_path={edges!r}, edge_list_separator="\\t", edge_list_header=False, sources_column_number=0,
    destinations_column_number=1, directed=False, verbose=False,
)
def vectors():
    model = ensmallen.models.SkipGram(
        embedding_size=128, window_size=5, number_of_negative_samples=5, walk_length=80, iterations=10, epochs=1,
        return_weight=1 / {p}, explore_weight=1 / {q}, verbose=False,
    )
    return graph.get_node_names(), model.fit_transform(graph)[0]
"""
TIMED = """
import time, numpy as np
began = time.perf_counter()
result = {work}()
print(time.perf_counter() - began - globals().get("compiling", 0))
if {work!r} == "vectors":
    np.savez({result!r}, ids=np.array(result[0], str), vectors=result[1])
"""


def measure(label, program, python, folder, work, **values):
    paths = {name: str(folder / file) for name, file in FILES.items()}
    run = run_measured((program + TIMED).format(work=work, **paths, **values), python=python, environment=THREADS)
    seconds, score = float(run.stdout.split()[-1]), ""
    if work == "vectors":
        saved = np.load(paths["result"])
        scores = scorer().score(saved["ids"].tolist(), saved["vectors"], labels_path("blogcatalog"))
        score = f", Micro-F1 {scores['micro_f1']}"
    print(f"{work}, {label}: {seconds:.1f} s, peak {run.peak_bytes / 1e6:.0f} MB{score}", flush=True)
    return seconds


FILES = {"edges": "edges.edg", "toy": "toy.edg", "result": "result.npz"}


def walks(peers, folder):
    bias = {"p": 0.25, "q": 4}
    ours = measure("neembed", NEEMBED, sys.executable, folder, "walks", **bias)
    modes = ("SparseOTF", "PreComp")  # DenseOTF takes many times as long as the first
    theirs = min(measure(f"PecanPy {mode}", PECANPY, peers, folder, "walks", mode=mode, **bias) for mode in modes)
    print(f"{theirs / ours:.1f} times PecanPy's fastest mode")


def vectors(peers, folder):
    measure("neembed", NEEMBED, sys.executable, folder, "vectors", p=1, q=1)
    measure("GRAPE, one epoch", GRAPE, peers, folder, "vectors", p=1, q=1)
    measure("PecanPy", PECANPY, peers, folder, "vectors", mode="FirstOrderUnweighted", p=1, q=1)


if __name__ == "__main__":
    print(cpu_name())
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, FILES["edges"]).write_bytes(gzip.decompress(edges_path("blogcatalog").read_bytes()))
        Path(folder, FILES["toy"]).write_text("0\t1\n1\t2\n")
        for part in sys.argv[2:] or ("walks", "vectors"):
            {"walks": walks, "vectors": vectors}[part](sys.argv[1], Path(folder))
