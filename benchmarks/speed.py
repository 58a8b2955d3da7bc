"""Our whole warm fit against gensim's training alone, both on two threads, and the other targets for speed.

python benchmarks/speed.py [blogcatalog] [cnr2000] [softmax] [word2vec] [line] [threads] [start] [growth]
"""

import gzip
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import gensim.models
import numpy as np
from harness import ROOT, SHARED, cpu_name, edges_path, run_measured, timed
from threadpoolctl import threadpool_limits

import neembed as ne

THREADS = 2


def warm_fit(model, data):
    """The seconds of a fit, with the kernels loaded."""
    model.set_params(threads=model.threads or THREADS).fit(data, callbacks=[lambda record: True])
    return timed(model.fit, data)


def gensim_seconds(walks, after_each=lambda: None, **options):
    """Training alone, from lists and from a file."""
    sentences = [[str(node) for node in walk] for walk in walks]
    options = {"vector_size": 128, "window": 10, "sg": 1, "sample": 0, "min_count": 0, "workers": THREADS, **options}
    seconds = {}
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(" ".join(sentence) + "\n" for sentence in sentences)
        file.flush()
        for mode, corpus in {"lists": {"corpus_iterable": sentences}, "file": {"corpus_file": file.name}}.items():
            model = gensim.models.Word2Vec(**options)
            model.build_vocab(**corpus)
            totals = {"total_examples": model.corpus_count, "total_words": model.corpus_total_words}
            seconds[mode] = timed(model.train, **corpus, **totals, epochs=1)
            after_each()
    return seconds


def against_gensim(name, loss="ns", **walking):
    """The machine's speed drifts, so we run before, between and after gensim's two modes, and take the median."""
    graph, model = ne.read_graph(edges_path(name)), ne.DeepWalk(loss=loss, **walking)
    runs, walks = [warm_fit(model, graph)], ne.random_walks(graph, **walking).compute()
    options = {"hs": 1, "negative": 0} if loss == "hs" else {}
    theirs = gensim_seconds(walks, lambda: runs.append(timed(model.fit, graph)), **options)
    modes, ours = ", ".join(f"{seconds:.1f} s from {mode}" for mode, seconds in theirs.items()), np.median(runs)
    print(f"{name}, {model}: {np.round(runs, 2)} s; gensim {modes}; {min(theirs.values()) / ours:.1f} times")
    phases = model.history_.filter(like="_seconds").sum()
    print("  " + ", ".join(f"{phase} {seconds:.2f}" for phase, seconds in phases.items()))
    if loss == "ns":
        multiply_adds = model.history_["pairs"].sum() * 3 * 6 * 128
        print(f"  the whole fit runs at {multiply_adds / ours / sgemm_rate():.0%} of sgemm's rate")


def sgemm_rate():
    square = np.ones((2048, 2048), np.float32)
    with threadpool_limits(THREADS):
        return 2048**3 / min(timed(np.matmul, square, square) for _ in range(5))


def word2vec():
    text = gzip.decompress((SHARED / "data" / "text" / "wikipedia_stemmed.txt.gz").read_bytes())
    with tempfile.NamedTemporaryFile() as file:
        file.write(text * 30)
        file.flush()
        ne.Word2Vec().fit([["a", "b"] * 999])
        ours = timed(lambda: ne.Word2Vec(threads=THREADS).fit(ne.read_sequences(file.name)))
        options = {"vector_size": 128, "sg": 1, "min_count": 1, "workers": THREADS}
        theirs = timed(gensim.models.Word2Vec, corpus_file=file.name, **options)
    print(f"Word2Vec, file to vectors: {ours:.1f} s; gensim's corpus_file {theirs:.1f} s; {theirs / ours:.1f} times")


def line():
    graph, rates = ne.read_graph(edges_path("blogcatalog")), []
    for model in (ne.DeepWalk(num_walks=5), ne.LINE(order=1), ne.LINE(order=2), ne.LINE()):
        seconds = warm_fit(model, graph)
        rates.append(model.history_["pairs"].sum() / seconds)
        print(f"{model}: {rates[-1] / 1e6:.1f} million pairs a second, {rates[-1] / rates[0]:.2f} of DeepWalk's")


def threads():
    graph = ne.read_graph(edges_path("blogcatalog"))
    one, two = (warm_fit(ne.DeepWalk(threads=count), graph) for count in (1, 2))
    print(f"blogcatalog: one thread {one:.2f} s, two {two:.2f} s; {one / two:.2f} times")


def start():
    def run(*arguments, **environment):
        return timed(subprocess.run, [sys.executable, *arguments], check=True, env=os.environ | environment)

    with tempfile.TemporaryDirectory() as folder:
        embed = [
            "-m",
            "neembed",
            "embed",
            ROOT / "data" / "karate.csv",
            "-o",
            Path(folder, "k.parquet"),
            "--model=deepwalk",
            "--overwrite",
            "--quiet",
        ]
        first = np.median([run(*embed, NUMBA_CACHE_DIR=cache) for cache in (f"{folder}/1", f"{folder}/2", folder)])
        commands = [
            embed,
            ["-c", "import dask.bag, numba, pandas, pyarrow.parquet"],
            ["-c", "import neembed"],
            ["-c", "from neembed import DeepWalk"],
        ]
        ours, imports, lazy, full = np.median(
            [[run(*command, NUMBA_CACHE_DIR=folder) for command in commands] for _ in range(5)], axis=0
        )
    print(f"neembed embed --model deepwalk on the karate club: {first:.1f} s with compiling, then {ours:.2f} s")
    print(f"  {first / imports:.1f} and {ours / imports:.2f} times the {imports:.2f} s of importing the libraries")
    print(f"  import neembed {lazy:.2f} s, from neembed import DeepWalk {full:.2f} s")


def growth():
    code = """
import time, numpy as np, pandas as pd, neembed as ne
ends = np.random.default_rng(0).integers({nodes}, size=(5 * {nodes}, 2))
graph = ne.Graph.from_edges(pd.DataFrame(ends, columns=["source", "target"]))
ne.DeepWalk().fit(ne.Graph.from_edges([(0, 1)]))
began = time.perf_counter()
ne.DeepWalk(num_walks=1, walk_length=30, threads=2).fit(graph)
print(time.perf_counter() - began)"""
    runs = [run_measured(code.format(nodes=nodes)) for nodes in (10**5, 10**6)]
    for unit, (small, large) in {
        "s": [float(run.stdout) for run in runs],
        "MB": [run.peak_bytes / 1e6 for run in runs],
    }.items():
        print(f"100,000 to a million nodes: {small:.1f} to {large:.1f} {unit}, {large / small:.1f} times")


PARTS = {
    "blogcatalog": lambda: against_gensim("blogcatalog"),
    "cnr2000": lambda: against_gensim("cnr2000", num_walks=1, walk_length=30),
    "softmax": lambda: against_gensim("blogcatalog", loss="hs"),
    **{part.__name__: part for part in (word2vec, line, threads, start, growth)},
}

if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    warnings.simplefilter("ignore")
    print(cpu_name())
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
