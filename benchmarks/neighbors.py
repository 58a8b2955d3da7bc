"""Ten neighbours for each of 100,000 nodes, against scikit-learn's brute force.

Targets: no longer than the peer, and under 1 GB beyond the vectors. The peer gets unit vectors and the Euclidean
metric, which ranks as the cosine does and has a faster code path; --metric cosine times its other one.
"""

import argparse
import json
import sys
import tempfile

import numpy as np
from harness import cpu_name, run_measured

# Clusters around a common direction, and neighbours in the order of the ids, as trained vectors often have.
VECTORS = """
import json, time, numpy as np, psutil
generator = np.random.default_rng(0)
vectors = generator.standard_normal(({nodes}, {dim}), np.float32)
for run in np.array_split(vectors, 200):
    run += 1 + generator.standard_normal({dim}, np.float32)
before = psutil.Process().memory_info().rss
"""
OURS = """
import neembed as ne
began = time.perf_counter()
found = ne.Embedding(np.arange(len(vectors)), vectors).neighbors(k=10)["neighbor"].to_numpy().reshape(-1, 10)
"""
PEER = """
from sklearn.neighbors import NearestNeighbors
began = time.perf_counter()
vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
found = NearestNeighbors(n_neighbors=10, algorithm="brute", metric={metric!r}).fit(vectors).kneighbors()[1]
"""
REPORT = """
print(json.dumps([time.perf_counter() - began, before]))
np.save({path!r}, found)
"""


def measure(code, options):
    """Seconds, peak bytes beyond the vectors (imports included), and the neighbours."""
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/found.npy"
        measured = run_measured((VECTORS + code + REPORT).format(**vars(options), path=path))
        seconds, before = json.loads(measured.stdout)
        return seconds, measured.peak_bytes - before, np.load(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=100_000)
    parser.add_argument("--dim", type=int, default=128)
    parser.add_argument("--metric", choices=["euclidean", "cosine"], default="euclidean")
    options = parser.parse_args()
    print(f"{cpu_name()}; {options.nodes:,} nodes, dim {options.dim}")
    seconds, extra, found = measure(OURS, options)
    print(f"neembed       {seconds:6.1f} s  {extra / 1e6:6.0f} MB beyond the vectors")
    peer_seconds, peer_extra, peer_found = measure(PEER, options)
    print(f"scikit-learn  {peer_seconds:6.1f} s  {peer_extra / 1e6:6.0f} MB beyond the vectors ({options.metric})")
    agreement = (
        (found[:, :, None] == peer_found[:, None, :]).any(axis=2).mean()
    )  # the peer rounds near ties its own way
    print(f"time ratio {seconds / peer_seconds:.2f}; {agreement:.4%} of the neighbours are the same")
    if seconds > peer_seconds or extra >= 1e9 or agreement < 0.9999:
        sys.exit("A target was missed.")


if __name__ == "__main__":
    main()
