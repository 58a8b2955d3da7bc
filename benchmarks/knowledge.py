"""ComplEx on four knowledge graphs, on two threads. Name the parts to run, and any graphs to run them on.

python benchmarks/knowledge.py [quality] [wide] [time] [update] [peers] [large] [umls] [codex_s] [wn18rr] [fb15k237]

`peers` needs an environment with `pykeen torchbiggraph "setuptools<81"`, whose interpreter PEERS_PYTHON names.
"""

import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from harness import SHARED, cpu_name, run_measured
from large_model import peak_bytes
from programs import dask_programs

import neembed as ne

DATA, THREADS = SHARED / "data" / "triples", 2
TWO_THREADS = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "NUMBA_NUM_THREADS"), str(THREADS))
# The epochs, penalty and blocks that the NumPy recipe was tuned to.
GIVEN = {"umls": (100, 0.005, 1), "codex_s": (50, 0.015, 2), "wn18rr": (30, 0.05, 8), "fb15k237": (16, 0.05, 8)}

# The recipe runs as it is written, with a clock round its fit.
RECIPE = """
import sys, time
before, _, after = open({path!r}).read().partition('if __name__ == "__main__":')
sys.argv = ["", {folder!r}, *map(str, {given})]
exec(before)
untimed = fit
def fit(*arguments):
    began = time.perf_counter()
    result = untimed(*arguments)
    print(f"{{time.perf_counter() - began:.1f}} s with its settings given")
    return result
exec("if True:" + after)
"""

CALLER = """
import time, neembed as ne
from distributed import Client

with Client({address!r}):
    graph, began = ne.read_graph({path!r}, directed=True, gather=False), time.perf_counter()
    model = ne.ComplEx(epochs=2, penalty=0.025).fit(graph, gather=False)
    fitted = time.perf_counter()
    found = model.predict(range(0, 2_000_000, 2000), 0, k=10, exclude_known=False)
    print(f"Fit {{fitted - began:.0f}} s, and 1,000 lists {{time.perf_counter() - fitted:.0f}} s.", end=" ")
    print((found["tail"] == found["head"] + 1).sum(), "of them hold the tail that was trained on.")
"""


def tables(name):
    options = {"sep": "\t", "names": ["head", "relation", "tail"], "dtype": str}
    return [pd.read_csv(DATA / name / f"{part}.tsv.gz", **options) for part in ("train", "valid", "test")]


def fitted(train, **parameters):
    graph, began = ne.Graph.from_edges(train, directed=True), perf_counter()
    return ne.ComplEx(threads=THREADS, **parameters).fit(graph), perf_counter() - began


@cache
def whole_fit(name, **parameters):
    return fitted(tables(name)[0], **parameters)


def report(name, **parameters):
    (_, valid, test), (model, seconds) = tables(name), whole_fit(name, **parameters)
    scores = ne.evaluate.triples(model, test, [valid])
    shown = ", ".join(f"{key} {it:.6g}" for key, it in scores.items())
    print(f"  dim={model.dim}, epochs={model.epochs_}, penalty={model.penalty_}, {seconds:.1f} s: {shown}")
    return model


def quality(name):
    report(name)


def wide(name):
    """With the settings that the default fit chose."""
    usual = whole_fit(name)[0]
    report(name, dim=1024, epochs=usual.epochs_, penalty=usual.penalty_)


def time(name):
    """The whole fit, with its choice of settings, beside a NumPy recipe that is given them."""
    report(name)
    code = RECIPE.format(path=str(SHARED / "spike" / "knowledge_graph.py"), folder=str(DATA / name), given=GIVEN[name])
    print("  The NumPy recipe:", "; ".join(run_measured(code, environment=TWO_THREADS).stdout.strip().splitlines()))


def update(name):
    """A twentieth of the entities are left out of the fit, and come by `update`."""
    train, valid, test = tables(name)
    entities = np.unique(train[["head", "tail"]])
    new = np.random.default_rng(0).choice(entities, len(entities) // 20, replace=False)
    is_late, is_asked = (it[["head", "tail"]].isin(new).any(axis=1) for it in (train, test))
    late = train[is_late & train["relation"].isin(train["relation"][~is_late])]  # an update takes no new relation
    whole, model = whole_fit(name)[0], fitted(train[~is_late])[0]
    began = perf_counter()
    model.update(late)
    print(f"  {len(new):,} entities with {len(late):,} triples, in {perf_counter() - began:.2f} s")
    for label, rows in {"Their": test[is_asked], "The other": test[~is_asked]}.items():
        updated, full = (ne.evaluate.triples(it, rows, [valid, test])["mrr"] for it in (model, whole))
        print(
            f"  {label} {len(rows):,} test triples: MRR {updated:.3f}, {updated / full:.0%} of a full fit's {full:.3f}"
        )


def peers(name):
    """MRR against time, beside ten minutes each of PyKEEN and PyTorch-BigGraph."""
    if not (python := os.environ.get("PEERS_PYTHON")):
        sys.exit("Set PEERS_PYTHON to the python of an environment that has pykeen and torchbiggraph.")
    for epochs in (1, 2, 4, 8):
        report(name, epochs=epochs, penalty=0.025)  # where the search for a penalty starts
    with tempfile.TemporaryDirectory() as folder:
        report(name).save(folder)
        for peer in ("pykeen", "biggraph"):
            script = Path(__file__).with_name(f"knowledge_{peer}.py")
            subprocess.run(
                [python, "-W", "ignore", script, DATA / name, folder], env=os.environ | TWO_THREADS, check=True
            )


def large(_name):
    """A model of 2 GB trains and predicts on eight workers of 1.8 GB. An entity's tails are the next two of a ring."""
    entities, heads = 2_000_000, np.arange(4_000_000) // 2
    rows = pd.DataFrame({"head": heads, "relation": np.arange(len(heads)) % 2})
    rows["tail"] = (heads + 1 + rows["relation"]) % entities
    with tempfile.TemporaryDirectory() as folder, dask_programs(8, "1.8GB") as programs:
        rows.to_parquet(path := f"{folder}/triples.parquet")
        caller = run_measured(CALLER.format(address=programs.address, path=path))
        peaks = [peak_bytes(worker) / 1e9 for worker in programs.workers]
    print(f"  {caller.stdout.strip()}")
    print(f"  Peaks: the caller {caller.peak_bytes / 1e9:.2f} GB, the workers {min(peaks):.2f} to {max(peaks):.2f} GB")


PARTS = {it.__name__: it for it in (quality, time, peers, update, wide, large)}

if __name__ == "__main__":
    if unknown := {*sys.argv[1:]} - {*PARTS, *GIVEN}:
        sys.exit(f"Unknown: {', '.join(unknown)}.\n{__doc__}")
    sys.stdout.reconfigure(line_buffering=True)
    print(cpu_name())
    fitted(tables("umls")[0], epochs=1, penalty=0.01)  # compiles the kernels
    for part in [it for it in PARTS if it in sys.argv] or PARTS:
        for name in [it for it in GIVEN if it in sys.argv] or list(GIVEN)[-{"quality": 4, "wide": 2}.get(part, 1) :]:
            print(part, name)
            PARTS[part](name)
