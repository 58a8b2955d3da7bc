"""Completes knowledge graphs."""

from collections.abc import Iterable
from contextlib import closing
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd

from neembed.base.errors import InputError, warn
from neembed.base.memory import require_memory
from neembed.corpus.triples import TripleCorpus
from neembed.embedding import Contents, Embedding, contents_of, embedding_of
from neembed.embedding.index import Id
from neembed.graph import Graph
from neembed.graph.edge_list import EdgeShards
from neembed.graph.stored import restored_graph, stored_graph
from neembed.io.archives import check_archive, read_archive, writing_archive
from neembed.io.folders import Folder
from neembed.io.outputs import FilePath, StorageOptions
from neembed.knowledge.choosing import MIN_TRIPLES, USUAL_PENALTY, HeldTriples, climb, trial_epochs
from neembed.knowledge.predictor import Predictor, predictor_of
from neembed.knowledge.reading import triples_like, triples_of
from neembed.knowledge.scores import candidates_of, interleaved, vectors_of
from neembed.knowledge.updating import gathered_rows, with_triples
from neembed.models.base import UPDATING, Model
from neembed.models.fitting import Fit
from neembed.models.graphs import require_edges
from neembed.models.parameters import checked
from neembed.objectives.complex import Triples
from neembed.table import Table
from neembed.training.checkpoint import trial_name
from neembed.training.grid import default_blocks

_STILL_GAINING = 1.005  # in MRR, from twice the epochs
_SHORT, _LONG = 2, 4  # in lengths of a trial
_COPIES_BYTES, _MERGING_COPIES = 2**30, 8  # the most that those take by default, and how many more a merge needs
_ARCHIVE, _VERSION = "complex.npz", 1

Ids = Id | Iterable[Id]


@dataclass(kw_only=True, eq=False, repr=False)
class ComplEx(Model):
    """Scores triples of head, relation and tail (Trouillon et al. 2016). `fit` takes a directed `Graph` with relations.

    dim: the floats in a vector, two to a complex number.
    epochs: passes over the triples.
    penalty: on large vectors. More of it suits a sparse or noisy graph.

    "auto" chooses on a slice of the triples, by short fits of the rest. `epochs_` and `penalty_` are the values used.
    `embedding_` has the entities, and `relation_embedding_` the relations, each with real and imaginary parts by turns.
    A score is the real part of sum(head * relation * conj(tail)), plus half the log of 1 + the tail's triples.
    """

    dim: int = 256
    learning_rate: float = 0.5
    epochs: int | Literal["auto"] = "auto"
    penalty: float | Literal["auto"] = "auto"

    if TYPE_CHECKING:
        relation_embedding_: Embedding = field(init=False)
        epochs_: int = field(init=False)
        penalty_: float = field(init=False)

    def predict(
        self,
        head: Ids | None = None,
        relation: Ids | None = None,
        tail: Ids | None = None,
        k: int = 10,
        *,
        among: Iterable[Id] | None = None,
        exclude_known: bool = True,
    ) -> pd.DataFrame:
        """Given two, each an id or a list, the best `k` for the third: `head`, `relation`, `tail`, `rank` and `score`.

        among: the only answers to give, or a type's name. By default, the types that the relation joins.
        exclude_known: leave out the triples that the model learnt from.

        Heads are scored with the reversed relation, so their scores differ from those of `score_triples`.
        """
        triple = {"head": head, "relation": relation, "tail": tail}
        return predictor_of(self).predict(triple, k, among, exclude_known).to_pandas()

    def score_triples(self, heads: Ids, relations: Ids, tails: Ids) -> np.ndarray:
        """Each triple's score, as `predict` gives it for a tail or a relation."""
        return predictor_of(self).score(heads, relations, tails)

    def fit(self, graph: Graph, y: Any = None, **options: Any) -> Self:  # type: ignore[override]
        """Train on a graph. `options` are those of any model's `fit`, but for `init` and `validation`."""
        if options.get("validation") is not None:
            raise InputError("ComplEx takes no validation. Score held-out triples afterwards, with evaluate.triples.")
        model = copy(self)  # so that other threads have the old model until the new one is whole
        Model.fit(model, graph, **options)
        candidates, relations = map(vars(model).pop, ("_candidates", "_relations"))
        model._adopt(Predictor(contents_of(candidates), relations, graph), model.embedding_)
        with UPDATING:
            self.__dict__ = vars(model)
        return self

    def update(self, triples: Any) -> Self:
        """Give new entities vectors from their triples: a graph, or a table or a file of head, relation and tail.

        If they need options to be read, give a graph. Old vectors stay as they are, and a new relation is refused.
        After an error, the model is as it was.
        """
        with UPDATING:
            if more := triples_like(triples, (old := predictor_of(self)).graph, "triples"):
                self._adopt(with_triples(old, more, self.penalty_, self.seed))
        return self

    def save(self, path: FilePath, *, storage_options: StorageOptions = None) -> None:
        """Write all that `load` needs to a folder, whole or not at all. It replaces a ComplEx that is there."""
        check_place(path, storage_options)
        header, arrays = stored_graph((predictor := predictor_of(self)).graph.gather())
        rows, e = gathered_rows(predictor, 1), predictor.candidates
        arrays |= {"candidates": rows, "trained": e.trained, "relations": predictor.relations}
        header |= {"parameters": checked(self.get_params()), "history": self.history_.to_dict("list")}
        header |= {"origin": e.parameters, "epochs": self.epochs_, "penalty": self.penalty_}
        with writing_archive(path, storage_options, _ARCHIVE, _VERSION, header, arrays):
            pass  # nothing goes beside it

    @classmethod
    def load(cls, path: FilePath, *, storage_options: StorageOptions = None) -> Self:
        """The model that `save` wrote, in this process."""
        way_out = "Give a folder from ComplEx.save or neembed triples fit."
        header, arrays = read_archive(Folder(path, storage_options), _ARCHIVE, _VERSION, way_out)
        model, graph = cls(**header["parameters"]), restored_graph(header, arrays)
        model.history_ = pd.DataFrame(header["history"])
        model.epochs_, model.penalty_ = header["epochs"], header["penalty"]
        table = Table.of(arrays["candidates"], arrays["trained"], model.threads)
        model._adopt(Predictor(Contents(graph.nodes, table, None, header["origin"]), arrays["relations"], graph))
        return model

    def _adopt(self, predictor: Predictor, entities: Embedding | None = None) -> None:
        """In one step."""
        relations, own = predictor.forward, predictor.candidates
        entities = embedding_of(replace(own, table=vectors_of(own.table))) if entities is None else entities
        shown = embedding_of(replace(relations, table=vectors_of(relations.table)))
        vars(self).update(embedding_=entities, relation_embedding_=shown, _predictor=predictor)

    def _train(self, data: Any, fit: Fit) -> dict[str, Any]:
        graph = require_edges(data, self)
        if self.dim % 2:
            raise InputError(f"dim must be even, since two floats make a complex number, but it is {self.dim}.")
        edges = triples_of(graph)
        fit.begin(graph.nodes, edges.fingerprint)
        epochs, penalty = self._settings(fit, edges, graph.num_nodes)
        if fit.checkpoint:
            fit.checkpoint.choices.update(epochs=epochs, penalty=penalty)

        candidates, relations, blocks = self._train_vectors(fit, edges, graph.num_nodes, epochs, penalty)
        return {
            "embedding_": Contents(graph.nodes, fit.hold(vectors_of(candidates)), blocks),
            "_candidates": Contents(graph.nodes, candidates, blocks),
            "_relations": relations,
            "epochs_": epochs,
            "penalty_": penalty,
        }

    def _train_vectors(
        self, fit: Fit, edges: EdgeShards, count: int, epochs: int, penalty: float
    ) -> tuple[Table, np.ndarray, np.ndarray]:
        """The candidates, the relations and their reverses, and each entity's block."""
        usual = default_blocks(count) // 4  # an entity competes only with those of its own block, so fewer rank better
        blocks = self.blocks or max(min(usual, _COPIES_BYTES // (8 * len(edges.names) * self.dim)), 1)
        corpus = TripleCorpus(edges, count, epochs, blocks)
        objective = Triples(self.dim, self.learning_rate, penalty, corpus.counts + 1, 2 * len(edges.names))
        trainer, size = fit.trainer(corpus, objective, blocks=blocks), 4 * self.dim * count
        copies = np.asarray(trainer.shared).nbytes * (trainer.grid.blocks + _MERGING_COPIES)
        require_memory(copies, f"Merging the copies of {len(edges.names):,} relations", "Lower blocks or dim.")
        fit.start(trainer, fit.place([trainer.footprint], 2 * size, 2 * size))
        fit.train(trainer)
        trainer.end_training()
        with closing(trainer):
            trained = trainer.table()
        with closing(trained):
            candidates = fit.hold(candidates_of(trained, self.dim, corpus.counts))
        relations = interleaved(objective.split(np.asarray(trainer.shared))[0], self.dim)
        return candidates, relations, trainer.grid.layout.blocks_of()

    def _settings(self, fit: Fit, edges: EdgeShards, count: int) -> tuple[int, float]:
        """`epochs` and `penalty`, of which those that are "auto" are chosen."""
        chosen = fit.checkpoint.choices if fit.checkpoint else {}  # by an attempt that then lost a worker
        epochs, penalty = chosen.get("epochs", self.epochs), chosen.get("penalty", self.penalty)
        brief = trial_epochs(sum(edges.counts), count)
        if "auto" not in (epochs, penalty) or sum(edges.counts) < MIN_TRIPLES:
            return _LONG * brief if epochs == "auto" else epochs, USUAL_PENALTY if penalty == "auto" else penalty
        brief, held = brief if epochs == "auto" else min(brief, epochs), HeldTriples(edges, count)

        @cache
        def mrr(penalty: float, epochs: int = brief) -> float:
            with (trial := fit.trial(f"Trying penalty={penalty:g}", trial_name(penalty, epochs))).stack:
                if trial.checkpoint:
                    trial.checkpoint.require_data(held.rest.fingerprint())
                return held.mrr(*self._train_vectors(trial, held.rest, count, epochs, penalty)[:2])

        with closing(held.rest):
            tried, penalty = climb(mrr, brief) if penalty == "auto" else (penalty, penalty)
            if epochs == "auto":
                epochs = brief * (_LONG if mrr(tried, _SHORT * brief) > _STILL_GAINING * mrr(tried) else _SHORT)
        found = f"A short fit's MRR on held-out triples is {mrr(tried):.3f}, against {held.chance:.3f} by chance."
        fit.monitor.note(f"Chose penalty={penalty:g} and epochs={epochs}. {found}")
        if mrr(tried) < 2 * held.chance:
            warn(f"The model has learnt nothing beyond its own triples, which may have no pattern. {found}")
        return epochs, penalty


def check_place(path: FilePath, storage_options: StorageOptions) -> list[str]:
    """Refuse a place that `save` would. Returns the files of a model that is there."""
    return check_archive(path, storage_options, _ARCHIVE, "ComplEx model")
