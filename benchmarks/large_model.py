"""A 2 GB model is trained, searched, smoothed, refined, exported and loaded on six workers of 1.8 GB each.

Targets: no worker passes its limit, and the caller stays under 0.7 GB. The scheduler and the workers are separate
programs on loopback. DuckDB checks the export. Peak memory is read from /proc, so this runs on Linux.
"""

import argparse
import json
import re
import sys
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from dask.utils import parse_bytes
from harness import cpu_name, run_measured
from programs import dask_programs

MODEL = "ne.DeepWalk(dim=128, num_walks=1, walk_length=10, window=3)"
CALLER = """
import json, time, neembed as ne
from distributed import Client

def timed(name, function, *arguments, **keywords):
    began = time.perf_counter()
    result = function(*arguments, **keywords)
    seconds[name] = time.perf_counter() - began
    return result

seconds = {{}}
with Client({address!r}):
    graph = timed("read the graph", ne.read_graph, {folder!r} + "/edges.parquet")
    model = {model}
    e = timed("fit", model.fit, graph, gather=False).embedding_
    nearest = timed("most_similar", e.most_similar, 7)
    timed("smooth", e.smooth, graph).close()
    timed("refine", e.refine, graph).close()
    timed("export", e.to_parquet, {folder!r} + "/vectors")
    sample = e.pull(range(0, len(e), 1000)).tolist()
    e.close()
    e = timed("load into actors", ne.read_embedding, {folder!r} + "/vectors", gather=False)
    assert e.most_similar(7) == nearest
    e.close()
print(json.dumps([seconds, sample]))
"""


def write_graph(path, nodes):
    """A ring, and two random edges from each node."""
    sources = np.tile(np.arange(nodes), 3)
    targets = np.concatenate([np.roll(np.arange(nodes), 1), np.random.default_rng(0).integers(0, nodes, 2 * nodes)])
    pd.DataFrame({"source": sources, "target": targets}).to_parquet(path)


def peak_bytes(process):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])


def add_size_options(parser):
    parser.add_argument("--nodes", type=int, default=2_000_000)
    parser.add_argument("--workers", type=int, default=6)
    parser.add_argument("--memory-limit", default="1.8GB")


def describe_size(options):
    return f"{options.nodes:,} nodes, a model of {options.nodes * 2 * 128 * 4 / 1e9:.2f} GB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_size_options(parser)
    options = parser.parse_args()
    print(f"{cpu_name()}; {describe_size(options)}")
    with tempfile.TemporaryDirectory() as folder:
        write_graph(f"{folder}/edges.parquet", options.nodes)
        with dask_programs(options.workers, memory_limit=options.memory_limit) as programs:
            caller = run_measured(CALLER.format(address=programs.address, folder=folder, model=MODEL))
            peaks = [peak_bytes(worker) for worker in programs.workers]
        seconds, sample = json.loads(caller.stdout)
        parts = f"'{folder}/vectors/*.parquet'"
        (counts,) = duckdb.sql(f"select count(*), count(distinct id) from {parts}").fetchall()
        stored = duckdb.sql(f"select vector from {parts} where id % 1000 = 0 order by id").fetchall()
    for name, value in seconds.items():
        print(f"{name:18}{value:7.1f} s")
    print(f"caller's peak: {caller.peak_bytes / 1e9:.2f} GB")
    print(f"workers' peaks: {', '.join(f'{peak / 1e9:.2f}' for peak in peaks)} GB, of {options.memory_limit} each")
    if counts != (options.nodes, options.nodes) or [list(vector) for (vector,) in stored] != sample:
        sys.exit("The export differs from the vectors in the actors.")
    if caller.peak_bytes >= 0.7e9 or max(peaks) >= parse_bytes(options.memory_limit):
        sys.exit("A target was missed.")


if __name__ == "__main__":
    main()
