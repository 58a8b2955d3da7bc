"""Time and memory of `read_graph` on random edge lists, against `pandas.read_csv` alone.

    python benchmarks/read_graph.py [--edges 10000000] [--tables integers strings weights events] [--beside CHECKOUT]

`events` has integer ids, a relation and a time, and is also read without those two. `--beside` adds the `read_graph`
of another checkout. Each reader runs in a fresh process, in turns. Times are medians and leave out imports, and peaks
include them.
"""

import argparse
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from harness import cpu_name, run_measured
from pyarrow import csv

EDGES_PER_NODE = 10
TABLES = {
    "integers": "source,target",
    "strings": "source,target",
    "weights": "source,target,weight",
    "events": "source,target,event,timestamp",
}
TIMED = """
import sys, time
sys.path.insert(0, {checkout!r})
import pandas
from neembed import read_graph
start = time.perf_counter()
{call}
print(time.perf_counter() - start)
"""


def write_edges(path: Path, count: int, table: str) -> None:
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        file.write(f"{TABLES[table]}\n".encode())
        for start in range(0, count, 1_000_000):
            size = min(1_000_000, count - start)
            columns = [pa.array(rng.integers(0, count // EDGES_PER_NODE, size)) for _ in range(2)]
            if table == "strings":
                columns = [pc.binary_join_element_wise("user", end.cast(pa.string()), "_") for end in columns]
            elif table == "weights":
                columns.append(rng.integers(1, 1000, size) / 100)
            elif table == "events":
                events = pa.array(["view", "cart", "buy"]).take(rng.integers(0, 3, size))
                columns += [events, rng.integers(16 * 10**8, 17 * 10**8, size)]
            rows = pa.table(columns, names=TABLES[table].split(","))
            csv.write_csv(rows, file, csv.WriteOptions(include_header=False, quoting_style="none"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--edges", type=int, nargs="+", default=[10_000_000])
    parser.add_argument("--tables", choices=TABLES, nargs="+", default=list(TABLES))
    parser.add_argument("--beside", metavar="CHECKOUT")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    print(f"{cpu_name()}\n\n| Table | Edges | Reader | Time | Against read_graph | Peak bytes an edge |\n{'|---' * 6}|")
    with tempfile.TemporaryDirectory() as folder:
        path, here = str(Path(folder) / "edges.csv"), str(Path(__file__).parents[1])
        for table, count in product(arguments.tables, arguments.edges):
            write_edges(Path(path), count, table)
            readers = {"read_graph": (here, f"read_graph({path!r})"), "read_csv": (here, f"pandas.read_csv({path!r})")}
            if table == "events":
                readers["without relation and time"] = here, f"read_graph({path!r}, relation=None, time=None)"
            if arguments.beside:
                readers["the other checkout"] = arguments.beside, f"read_graph({path!r})"
            programs = [TIMED.format(checkout=checkout, call=call) for checkout, call in readers.values()]
            runs = [list(map(run_measured, programs)) for _ in range(arguments.rounds)]
            medians = np.median([[(float(run.stdout), run.peak_bytes) for run in turn] for turn in runs], axis=0)
            for name, (seconds, peak) in zip(readers, medians, strict=True):
                ratio = seconds / medians[0, 0]
                print(
                    f"| {table} | {count:,} | {name} | {seconds:.2f} s | {ratio:.2f} | {peak / count:.0f} |", flush=True
                )


if __name__ == "__main__":
    main()
