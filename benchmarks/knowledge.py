"""ComplEx on four knowledge graphs, on two threads. Name the parts to run, and any graphs to run them on.

python benchmarks/knowledge.py [quality] [time] [update] [peers] [umls] [codex_s] [wn18rr] [fb15k237]

`peers` needs an environment with PyKEEN, whose interpreter PYKEEN_PYTHON names.
"""

import os
import sys
import tempfile
from time import perf_counter

import numpy as np
import pandas as pd
from harness import SHARED, cpu_name, run_measured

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

PYKEEN = """
import json, time, numpy as np, pandas as pd, torch
from pykeen.evaluation import RankBasedEvaluator
from pykeen.models import ComplEx
from pykeen.models.baseline.models import EvaluationOnlyModel
from pykeen.training import SLCWATrainingLoop
from pykeen.triples import CoreTriplesFactory

saved = np.load({saved!r} + "/complex.npz")
header = json.loads(saved["header"].tobytes())
entities, names = (pd.Index(map(str, header[it])) for it in ("ids", "relations"))
def read(part):
    rows = pd.read_csv({folder!r} + f"/{{part}}.tsv.gz", sep="\\t", header=None, dtype=str)
    rows = np.column_stack([index.get_indexer(rows[at]) for at, index in enumerate((entities, names, entities))])
    return torch.tensor(rows[rows.min(axis=1) >= 0]), len(rows)
(train, _), (valid, _), (test, total) = map(read, ("train", "valid", "test"))
factory = CoreTriplesFactory.create(train, num_entities=len(entities), num_relations=len(names))
def mrr(model):
    found = RankBasedEvaluator().evaluate(model, test, 256, additional_filter_triples=[train, valid], use_tqdm=False)
    return found.get_metric("both.pessimistic.inverse_harmonic_mean_rank") * len(test) / total  # the rest are misses

class Ours(EvaluationOnlyModel):
    rows, relations = (torch.tensor(saved[it], dtype=torch.float64) for it in ("candidates", "relations"))
    def scores(self, ends, kinds):
        left, right = (it.contiguous().view(torch.complex128) for it in (self.rows[ends, :-1], self.relations[kinds]))
        return (left * right).view(torch.float64) @ self.rows[:, :-1].T + self.rows[:, -1]
    def score_t(self, hr_batch, **_):
        return self.scores(hr_batch[:, 0], hr_batch[:, 1])
    def score_h(self, rt_batch, **_):
        return self.scores(rt_batch[:, 1], rt_batch[:, 0] + len(names))
print(f"  PyKEEN's evaluator on our vectors: MRR {{mrr(Ours(factory)):.4f}}")

# What PyKEEN ships for Trouillon et al. (2016) on FB15k. It has no ComplEx settings for these four graphs.
starts = dict.fromkeys(("entity_initializer", "relation_initializer"), "xavier_uniform")
penalty = dict(regularizer="lp", regularizer_kwargs=dict(weight=0.01, p=2.0, normalize=False))
model = ComplEx(triples_factory=factory, embedding_dim=200, loss="softplus", random_seed=0, **starts, **penalty)
optimizer = torch.optim.Adagrad(model.get_grad_params(), lr=0.5)
loop = SLCWATrainingLoop(
    model=model, triples_factory=factory, optimizer=optimizer, negative_sampler_kwargs=dict(num_negs_per_pos=10)
)
seconds = epochs = 0
for limit in (60, 180, 600):
    while seconds < limit:
        began, epochs = time.perf_counter(), epochs + 1
        loop.train(factory, num_epochs=epochs, batch_size=4831, continue_training=epochs > 1, use_tqdm=False)
        seconds += time.perf_counter() - began
    print(f"  PyKEEN, {{epochs}} epochs in {{seconds:.0f}} s: MRR {{mrr(model):.4f}}")
"""


def tables(name):
    options = {"sep": "\t", "names": ["head", "relation", "tail"], "dtype": str}
    return [pd.read_csv(DATA / name / f"{part}.tsv.gz", **options) for part in ("train", "valid", "test")]


def fitted(train, **parameters):
    graph, began = ne.Graph.from_edges(train, directed=True), perf_counter()
    return ne.ComplEx(threads=THREADS, **parameters).fit(graph), perf_counter() - began


def report(name, **parameters):
    train, valid, test = tables(name)
    model, seconds = fitted(train, **parameters)
    scores = ne.evaluate.triples(model, test, [valid])
    shown = ", ".join(f"{key} {it:.4g}" for key, it in scores.items())
    print(f"  dim={model.dim}, epochs={model.epochs_}, penalty={model.penalty_}, {seconds:.1f} s: {shown}")
    return model


def quality(name):
    report(name)
    report(name, dim=1024)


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
    whole, model = fitted(train)[0], fitted(train[~is_late])[0]
    began = perf_counter()
    model.update(late)
    print(f"  {len(new):,} entities with {len(late):,} triples, in {perf_counter() - began:.2f} s")
    for label, rows in {"Their": test[is_asked], "The other": test[~is_asked]}.items():
        updated, full = (ne.evaluate.triples(it, rows, [valid, test])["mrr"] for it in (model, whole))
        print(
            f"  {label} {len(rows):,} test triples: MRR {updated:.3f}, {updated / full:.0%} of a full fit's {full:.3f}"
        )


def peers(name):
    """MRR against time, beside ten minutes of PyKEEN."""
    if not (python := os.environ.get("PYKEEN_PYTHON")):
        sys.exit("Set PYKEEN_PYTHON to the python of an environment that has pykeen.")
    for epochs in (1, 3):
        report(name, epochs=epochs, penalty=0.025)
    with tempfile.TemporaryDirectory() as saved:
        report(name).save(saved)
        code = PYKEEN.format(saved=saved, folder=str(DATA / name))
        print(run_measured(code, python=python, environment=TWO_THREADS).stdout.rstrip())


PARTS = {it.__name__: it for it in (quality, time, update, peers)}

if __name__ == "__main__":
    if unknown := {*sys.argv[1:]} - {*PARTS, *GIVEN}:
        sys.exit(f"Unknown: {', '.join(unknown)}.\n{__doc__}")
    sys.stdout.reconfigure(line_buffering=True)
    print(cpu_name())
    fitted(tables("umls")[0], epochs=1, penalty=0.01)  # compiles the kernels
    for part in [it for it in PARTS if it in sys.argv] or PARTS:
        for name in [it for it in GIVEN if it in sys.argv] or (GIVEN if part == "quality" else ["fb15k237"]):
            print(part, name)
            PARTS[part](name)
