"""For knowledge.py, in the peers' environment: PyKEEN's evaluator on our saved model, and then PyKEEN's own ComplEx.

python knowledge_pykeen.py DATA_FOLDER MODEL_FOLDER [SECONDS]
"""

import json
import sys
from time import perf_counter

import numpy as np
import pandas as pd
import torch
from pykeen.evaluation import RankBasedEvaluator
from pykeen.models import ComplEx
from pykeen.models.baseline.models import EvaluationOnlyModel
from pykeen.training import SLCWATrainingLoop
from pykeen.triples import CoreTriplesFactory

DATA, SAVED, SECONDS = sys.argv[1], np.load(f"{sys.argv[2]}/complex.npz"), float([*sys.argv, 600][3])
HEADER = json.loads(SAVED["header"].tobytes())
ENTITIES, NAMES = (pd.Index(map(str, HEADER[it])) for it in ("ids", "relations"))


def read(part):
    """The triples that training has the parts of, and the number of all."""
    rows = pd.read_csv(f"{DATA}/{part}.tsv.gz", sep="\t", header=None, dtype=str)
    rows = np.column_stack([index.get_indexer(rows[at]) for at, index in enumerate((ENTITIES, NAMES, ENTITIES))])
    return torch.tensor(rows[rows.min(axis=1) >= 0]), len(rows)


(TRAIN, _), (VALID, _), (TEST, TOTAL) = map(read, ("train", "valid", "test"))
FACTORY = CoreTriplesFactory.create(TRAIN, num_entities=len(ENTITIES), num_relations=len(NAMES))


def mrr(model):
    found = RankBasedEvaluator().evaluate(model, TEST, 256, additional_filter_triples=[TRAIN, VALID], use_tqdm=False)
    return found.get_metric("both.pessimistic.inverse_harmonic_mean_rank") * len(TEST) / TOTAL  # the rest are misses


class Ours(EvaluationOnlyModel):
    rows, relations = (torch.tensor(SAVED[it], dtype=torch.float64) for it in ("candidates", "relations"))
    device = torch.device("cpu")

    def scores(self, ends, kinds):
        left, right = (it.contiguous().view(torch.complex128) for it in (self.rows[ends, :-1], self.relations[kinds]))
        return (left * right).view(torch.float64) @ self.rows[:, :-1].T + self.rows[:, -1]

    def score_t(self, hr_batch, **_):
        return self.scores(hr_batch[:, 0], hr_batch[:, 1])

    def score_h(self, rt_batch, **_):
        return self.scores(rt_batch[:, 1], rt_batch[:, 0] + len(NAMES))


def train():
    """With what PyKEEN ships for Trouillon et al. (2016) on FB15k. It has no ComplEx settings for these four graphs."""
    starts = dict.fromkeys(("entity_initializer", "relation_initializer"), "xavier_uniform")
    penalty = {"regularizer": "lp", "regularizer_kwargs": {"weight": 0.01, "p": 2.0, "normalize": False}}
    model = ComplEx(triples_factory=FACTORY, embedding_dim=200, loss="softplus", random_seed=0, **starts, **penalty)
    optimizer, negatives = torch.optim.Adagrad(model.get_grad_params(), lr=0.5), {"num_negs_per_pos": 10}
    loop = SLCWATrainingLoop(
        model=model, triples_factory=FACTORY, optimizer=optimizer, negative_sampler_kwargs=negatives
    )
    seconds = epochs = 0
    for limit in (SECONDS / 4, SECONDS):
        while seconds < limit:
            began, epochs = perf_counter(), epochs + 1
            loop.train(FACTORY, num_epochs=epochs, batch_size=4831, continue_training=epochs > 1, use_tqdm=False)
            seconds += perf_counter() - began
        print(f"  PyKEEN, {epochs} epochs in {seconds:.0f} s: MRR {mrr(model):.4f}", flush=True)


print(f"  PyKEEN's evaluator on our vectors: MRR {mrr(Ours(FACTORY)):.6f}", flush=True)
train()
