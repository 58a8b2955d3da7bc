"""200 million random edges are built, embedded and exported on six workers of 1.2 GB, which no one of them could hold.

Targets: no worker passes its limit, and the caller and the scheduler each stay under 0.7 GB. With --strings, the graph
is a tenth of the size, and its ids are strings. DuckDB checks the export. It runs on Linux.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from dask.utils import parse_bytes
from harness import cpu_name, run_measured
from large_model import peak_bytes
from programs import dask_programs

CALLER = """
import json, time, neembed as ne
from distributed import Client

times = [time.perf_counter()]
with Client({address!r}):
    graph = ne.read_graph({folder!r} + "/edges", gather=False)
    times.append(time.perf_counter())
    model = ne.DeepWalk(dim=16, num_walks=1, walk_length=10, window=3).fit(graph, gather=False)
    times.append(time.perf_counter())
    model.embedding_.to_parquet({folder!r} + "/vectors")
    times.append(time.perf_counter())
print(json.dumps([repr(graph), graph.num_nodes, times]))
"""


def write_edges(folder, nodes, edges, strings, files=20):
    Path(folder).mkdir()
    for number in range(files):
        ends = list(map(pa.array, np.random.default_rng(number).integers(nodes, size=(2, edges // files))))
        if strings:
            ends = [pc.utf8_replace_slice(end.cast(pa.string()), 0, 0, "account-") for end in ends]
        pq.write_table(pa.table(ends, ["source", "target"]), f"{folder}/{number}.parquet", use_dictionary=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--strings", action="store_true")
    parser.add_argument("--workers", type=int, default=6)
    parser.add_argument("--memory-limit", default="1.2GB")
    options = parser.parse_args()
    print(cpu_name())
    with tempfile.TemporaryDirectory() as folder:
        nodes = 400_000 if options.strings else 4_000_000
        write_edges(f"{folder}/edges", nodes, 50 * nodes, options.strings)
        with dask_programs(options.workers, memory_limit=options.memory_limit) as programs:
            caller = run_measured(CALLER.format(address=programs.address, folder=folder))
            scheduler, *peaks = map(peak_bytes, [programs.scheduler, *programs.workers])
        graph, count, times = json.loads(caller.stdout)
        query = f"select count(*), count(distinct id), count_if(trained) from '{folder}/vectors/*.parquet'"
        (exported,) = duckdb.sql(query).fetchall()
    print(graph)
    print("build {:.0f} s, fit {:.0f} s, export {:.0f} s".format(*np.diff(times)))
    print(f"peaks: caller {caller.peak_bytes / 1e9:.2f} GB, scheduler {scheduler / 1e9:.2f} GB,", end=" ")
    print(f"workers {', '.join(f'{peak / 1e9:.2f}' for peak in peaks)} GB, of {options.memory_limit} each")
    if exported != (count,) * 3:
        sys.exit(f"The export has {exported} rows, distinct ids and trained rows, for {count} nodes.")
    if max(caller.peak_bytes, scheduler) >= 0.7e9 or max(peaks) >= parse_bytes(options.memory_limit):
        sys.exit("A target was missed.")


if __name__ == "__main__":
    main()
