"""Kill each command and export at a random moment of its writing, and see what readers make of what is left.

python benchmarks/interrupted_writes.py [TRIALS] [CASE ...]

Half of the trials replace an older output, and a third end with Ctrl-C in place of SIGKILL. The moment is a random one
of the steps at which the job touches its output's folder, or a random time within that step. A timer alone would
hardly ever fall between two renames. Each reader must give the old output or the new one, or else fail.
"""

import gzip
import hashlib
import itertools
import os
import random
import shutil
import signal
import sys
import tempfile
import threading
import warnings
from collections import Counter
from contextlib import redirect_stderr
from functools import partial
from io import StringIO
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl

import neembed as ne
from neembed.cli import main

READERS = {
    "pandas": pd.read_parquet,
    "duckdb": lambda path: duckdb.sql(f"from '{parts(path)}'").df(),
    "polars": lambda path: pl.read_parquet(parts(path)).to_pandas(),
    "neembed": lambda path: ne.read_embedding(path).to_pandas().reset_index(),
}
FIT = "edges.csv --dim 8 --seed {n} --num-walks 1 --threads 1 --blocks 3 --quiet"
VECTORS, TABLE, BYTES = list(READERS), list(READERS)[:3], ["bytes"]


def vectors(n):
    return ne.read_embedding(f"vectors{n}")


def neighbors(n):
    many = ne.Embedding(range(9000), np.random.default_rng(n).random((9000, 4)))  # several batches of queries
    many.neighbors(k=2, among=range(50), output="out/near", overwrite=True)


# The job, which is a command or a function of its variant `n`; the outputs that belong together; and their readers.
CASES = {
    "to_parquet, file": (lambda n: vectors(n).to_parquet("out/v.parquet", overwrite=True), "v.parquet", VECTORS),
    "to_parquet, folder": (lambda n: vectors(n).to_parquet("out/v", overwrite=True), "v", VECTORS),
    "to_word2vec": (lambda n: vectors(n).to_word2vec("out/v.txt.gz", overwrite=True), "v.txt.gz", BYTES),
    "neighbors": (neighbors, "near", TABLE),
    "embed, files": (f"embed {FIT} --keep-context -o out/v.parquet", "v.parquet v-context.parquet", VECTORS),
    "embed, folders": (f"embed {FIT} --keep-context -o out/v", "v v-context", VECTORS),
    "recommend --save": (
        "recommend edges.csv --dim 8 --epochs 1 --seed {n} --save out/m",
        "m/queries.parquet m/candidates.parquet",
        VECTORS,
    ),
    "recommend -o": ("recommend edges.csv --dim 8 --epochs 1 --seed {n} -o out/r.csv", "r.csv", BYTES),
    "evaluate split": (
        "evaluate split edges.csv --seed {n} --train out/a.csv --held-out out/b.csv",
        "a.csv b.csv",
        BYTES,
    ),
    "walks": ("walks edges.csv --seed {n} --num-walks 2 -o out/w.txt", "w.txt", BYTES),
    "similar": ("similar vectors{n} --all -o out/s.parquet", "s.parquet", TABLE),
    "refine": ("refine vectors{n} edges.csv -o out/v", "v", VECTORS),
    "infer": ("infer vectors{n} new.csv -o out/v", "v", VECTORS),
    "encode": ("encode vectors{n} features.csv -o out/v", "v", VECTORS),
    "concat": ("concat vectors{n} extra.parquet -o out/v", "v", VECTORS),
    "align": ("align vectors{n} vectors0 -o out/v", "v", VECTORS),
    "lookup": ("lookup vectors{n} edges.csv --column source -o out/t.parquet", "t.parquet", TABLE),
    "plot": ("plot vectors{n} -o out/p.png", "p.png", BYTES),
}


def make_inputs():
    generator = np.random.default_rng(0)
    edges = pd.DataFrame(generator.integers(100, size=(600, 2)), columns=["source", "target"])
    edges.to_csv("edges.csv", index=False)
    edges.assign(source=edges["source"] + 100).to_csv("new.csv", index=False)
    pd.DataFrame({"id": range(120), "x": generator.random(120)}).to_csv("features.csv", index=False)
    ne.Embedding([999], np.ones((1, 8))).to_parquet("extra.parquet")
    for n in (0, 1):
        run(f"embed {FIT} --model deepwalk -o vectors{n}", n)


def run(job, n):
    if callable(job):
        return job(n)
    with redirect_stderr(StringIO()):
        main([*job.format(n=n).split(), "--overwrite"], standalone_mode=False)


def parts(path):
    return f"{path}/*.parquet" if path.is_dir() else str(path)


def read(reader, names):
    """A hash of all the outputs, or None if one is refused."""
    result = hashlib.sha256()
    try:
        for path in (Path("out", name) for name in names.split()):
            if reader == "bytes":
                result.update((gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()))
            else:
                rows = READERS[reader](path).map(lambda cell: cell.tobytes() if hasattr(cell, "shape") else cell)
                result.update(np.sort(pd.util.hash_pandas_object(rows, index=False)).tobytes())
    except Exception:
        return None
    return result.hexdigest()


def interrupted(job, stop_at, how, delay):
    """Run the new variant in a child, which signals itself. If it does not, this returns its number of steps."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        steps, folder = itertools.count(), os.path.abspath("out")

        def on_event(_event, arguments):
            paths = [os.path.abspath(it) for it in arguments[:2] if isinstance(it, str | Path)]
            if any(path.startswith(folder) for path in paths) and next(steps) == stop_at:
                stop = partial(os.kill, os.getpid(), how)
                threading.Timer(delay, stop).start() if delay else stop()

        try:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            sys.addaudithook(on_event)
            run(job, 1)
            os.write(writing, b"%d" % next(steps))
        finally:
            os._exit(0)
    os.close(writing)
    os.waitpid(child, 0)
    with open(reading) as pipe:
        return int(pipe.read() or 0)


def reset(has_old):
    shutil.rmtree("out", ignore_errors=True)
    shutil.copytree("old", "out") if has_old else os.mkdir("out")


def trials_of(job, names, readers, trials):
    """A trial counts as its worst reader sees it."""
    known = {reader: {None: "refused"} for reader in readers}
    for n, state in ((1, "new"), (0, "old")):
        reset(has_old=False)
        run(job, n)
        for reader in readers:
            assert known[reader].setdefault(read(reader, names), state) == state
    shutil.rmtree("old", ignore_errors=True)
    os.rename("out", "old")
    steps, counts, chance = {}, Counter(), random.Random(0)
    for has_old in (False, True):
        reset(has_old)
        steps[has_old] = interrupted(job, -1, None, 0)
    for trial in range(trials):
        reset(has_old := bool(trial % 2))
        how = signal.SIGKILL if trial % 3 else signal.SIGINT
        interrupted(job, chance.randrange(steps[has_old]), how, chance.choice([0, chance.random() / 1000]))
        seen = [known[reader].get(read(reader, names), "wrong") for reader in readers]
        counts[min(seen, key=["wrong", "refused", "old", "new"].index)] += 1
    return counts


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    trials, wrong = int(sys.argv[1]) if sys.argv[1:] else 50, 0
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        make_inputs()
        print("| Job | Old | New | Refused or absent | Wrong |\n|---|---|---|---|---|")
        for name in sys.argv[2:] or CASES:
            counts = trials_of(*CASES[name], trials)
            print(f"| {name} |", *(f"{counts[it]} |" for it in ("old", "new", "refused", "wrong")), flush=True)
            wrong += counts["wrong"]
    sys.exit(wrong > 0)
