"""Time and memory of `read_graph` on random edge lists, against `pandas.read_csv` alone.

    python benchmarks/read_graph.py [--edges 3000000 30000000] [--ids int string] [--weighted]

Each reader runs in a fresh process. Times leave out imports, and peaks include them.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from harness import cpu_name, run_measured
from pyarrow import csv

EDGES_PER_NODE = 10
TIMED = """
import time
import pandas
from neembed import read_graph
start = time.perf_counter()
{call}({path!r})
print(time.perf_counter() - start)
"""


def write_edges(path: Path, count: int, ids: str, weighted: bool) -> None:
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        file.write(b"source,target,weight\n" if weighted else b"source,target\n")
        for start in range(0, count, 1_000_000):
            size = min(1_000_000, count - start)
            ends = [pa.array(rng.integers(0, count // EDGES_PER_NODE, size)) for _ in range(2)]
            if ids == "string":
                ends = [pc.binary_join_element_wise("user", end.cast(pa.string()), "_") for end in ends]
            columns = [*ends, pa.array(rng.integers(1, 1000, size) / 100)] if weighted else ends
            table = pa.table(columns, names=list("stw")[: len(columns)])
            csv.write_csv(table, file, csv.WriteOptions(include_header=False, quoting_style="none"))


def measure(call: str, path: Path) -> tuple[float, int]:
    measured = run_measured(TIMED.format(call=call, path=str(path)))
    return float(measured.stdout), measured.peak_bytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--edges", type=int, nargs="+", default=[3_000_000, 30_000_000])
    parser.add_argument("--ids", choices=["int", "string"], nargs="+", default=["int", "string"])
    parser.add_argument("--weighted", action="store_true")
    arguments = parser.parse_args()
    print(f"{cpu_name()}\n")
    print("| Ids | Edges | read_graph | read_csv | Ratio | ns an edge | Peak bytes an edge | read_csv's |")
    print("|---|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "edges.csv"
        for ids in arguments.ids:
            for count in arguments.edges:
                write_edges(path, count, ids, arguments.weighted)
                seconds, peak = measure("read_graph", path)
                peer_seconds, peer_peak = measure("pandas.read_csv", path)
                print(
                    f"| {ids} | {count:,} | {seconds:.2f} s | {peer_seconds:.2f} s | {seconds / peer_seconds:.2f} "
                    f"| {seconds / count * 1e9:.0f} | {peak / count:.0f} | {peer_peak / count:.0f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
