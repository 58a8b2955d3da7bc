"""Kill a worker at a random moment of a fit with a checkpoint, and compare the bits with an undisturbed run's.

python benchmarks/kills.py [TRIALS] [SEED] [--partitioned]

With --partitioned, each trial also builds its graph on the workers, and the kill may fall in that.
After the kills, one more fit has a worker frozen. Only processes that this script started are signalled.
"""

import random
import signal
import sys
import tempfile
import threading
import time
import warnings
from contextlib import closing, nullcontext
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client
from programs import dask_programs

import neembed as ne

STAGES = "again without it", "from its source", "Going on"
EDGES = np.random.default_rng(0).integers(1000, size=(5000, 2)).tolist()
GRAPH = ne.Graph.from_edges([tuple(edge) for edge in EDGES])
WALKS = ne.random_walks(GRAPH, num_walks=1, walk_length=40)
COMMON = {"dim": 32, "blocks": 6, "episode_size": 60_000}
CASES = [
    (ne.DeepWalk(num_walks=1, walk_length=40, **COMMON), GRAPH),
    (ne.Node2Vec(num_walks=1, walk_length=40, p=0.5, q=2, loss="hs", **COMMON), GRAPH),
    (ne.LINE(edge_samples=120_000, **COMMON), GRAPH),
    (ne.LINE(order=2, loss="both", edge_samples=240_000, **COMMON), GRAPH),
    (ne.Word2Vec(epochs=2, sequence_vectors=True, **COMMON), WALKS.repartition(npartitions=4)),
    (ne.Word2Vec(epochs=2, loss="hs", **COMMON), WALKS.compute()),
]
WEIGHTED = dd.from_pandas(pd.DataFrame(EDGES, columns=["source", "target"]).assign(weight=np.arange(1, 5001) / 7), 4)
SHORT = {"num_walks": 2, "walk_length": 10, "window": 5, **COMMON, "episode_size": 20_000}
PARTITIONED_CASES = [
    (ne.DeepWalk(**SHORT), partial(ne.Graph.from_edges, WEIGHTED)),
    (ne.Node2Vec(p=0.5, q=2, **SHORT), partial(ne.Graph.from_edges, WEIGHTED, directed=True)),
    (ne.MetaPath2Vec(**SHORT), partial(ne.Graph.from_relations, {("a", "b"): WEIGHTED, ("a", "a"): WEIGHTED})),
    (ne.LINE(edge_samples=120_000, **COMMON), partial(ne.Graph.from_edges, WEIGHTED, directed=True)),
    (ne.QuickWalk(**SHORT), partial(ne.Graph.from_edges, WEIGHTED, directed=True)),
    (ne.Recommender(epochs=6, **COMMON), partial(ne.Graph.from_edges, WEIGHTED, bipartite=True)),
]


def bits(model):
    names = "embedding_", "sequence_embedding_", "queries_"
    return [getattr(model, name).vectors.tobytes() for name in names if hasattr(model, name)]


def fit_on(client, model, data, strike=None):
    """The seconds that the fit took, and how it recovered."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        signal.alarm(180)
        began = time.perf_counter()
        if strike:
            strike.start()
        with closing(data(gather=False, client=client)) if callable(data) else nullcontext(data) as made:
            model.fit(made, client=client, checkpoint=folder, checkpoint_every=0)
        signal.alarm(0)
    return time.perf_counter() - began, [word for word in STAGES if any(word in str(it.message) for it in notes)]


def hung(*_):
    raise SystemExit("A fit hung.")


def main(cases, trials=20, seed=0):
    signal.signal(signal.SIGALRM, hung)
    chance, differences, recoveries = random.Random(seed), 0, 0
    expected = [bits(model.fit(data() if callable(data) else data, client=None)) for model, data in cases]
    with dask_programs(3) as programs, Client(programs.address, set_as_default=False) as client:
        durations = [fit_on(client, *case)[0] for case in cases]
        for trial, sent in enumerate([signal.SIGKILL] * trials + [signal.SIGSTOP]):
            programs.grow_to(3)
            case, victim = trial % len(cases), chance.choice(programs.workers)
            moment = chance.uniform(0, durations[case])
            strike = threading.Timer(moment, victim.send_signal, [sent])
            seconds, losses = fit_on(client, *cases[case], strike)
            strike.join()
            victim.kill()
            victim.wait()
            is_same = bits(cases[case][0]) == expected[case]
            differences, recoveries = differences + (not is_same), recoveries + bool(losses)
            name = type(cases[case][0]).__name__
            print(
                f"{name:9}{sent.name} at {moment:4.1f} s of {seconds:4.1f}: {losses}, same bits {is_same}",
                flush=True,
            )
    print(f"{trials + 1} fits, {recoveries} recovered from a loss, {differences} differ")
    return differences


if __name__ == "__main__":
    chosen = PARTITIONED_CASES if "--partitioned" in sys.argv else CASES
    warnings.simplefilter("ignore")
    sys.exit(main(chosen, *map(int, filter(str.isdecimal, sys.argv[1:]))))
