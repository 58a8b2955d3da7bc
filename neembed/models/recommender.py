"""Ranks links, by a softmax on the edges themselves."""

import math
from collections.abc import Collection, Iterable
from contextlib import closing
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd

from neembed.base.digest import digest
from neembed.base.errors import InputError, warn
from neembed.corpus.edge_draws import EdgeCorpus
from neembed.embedding import Contents, Embedding, contents_of
from neembed.embedding.index import Id
from neembed.embedding.queries import scores_of_pairs
from neembed.graph import Graph
from neembed.graph.holding_out import without_edges
from neembed.graph.more_rows import rows_like
from neembed.graph.shards import ArcShards
from neembed.io.outputs import FilePath, StorageOptions
from neembed.kernels.rows import scale_to_unit_length
from neembed.models.base import UPDATING, Model
from neembed.models.fitting import Fit
from neembed.models.graphs import require_edges
from neembed.models.parameters import checked
from neembed.objectives.sampled_softmax import POPULARITY, TEMPERATURE, Ranking
from neembed.recommender.choosing import POPULARITIES, best_settings, slice_to_hold_out
from neembed.recommender.items import ItemFeatures
from neembed.recommender.likes import Likes, fading, has_times, require_users_first, users_of
from neembed.recommender.ranker import Ranker, Recipe, ranker_of
from neembed.recommender.requests import Arguments
from neembed.recommender.scores import candidates_of, set_priors, tables_beside
from neembed.recommender.store import read_store, write_store
from neembed.recommender.updating import COPIES, require_room_here, updated
from neembed.table import Table
from neembed.table.search import pair_scores
from neembed.training.grid import Grid, default_blocks
from neembed.training.interface import INPUTS, OUTPUTS
from neembed.training.trainer import Trainer

_EPOCHS, _MIN_EPOCHS, _MAX_EPOCHS = 140, 12, 50  # the first, over the root of the edges for each node
_TRIAL_SHARE, _MIN_TRIAL_EPOCHS = 0.2, 8
_FEW_BLOCKS = 8  # a user's items share their work only within a block, so more blocks take more time
_MIN_BLOCK_ITEMS = 16  # an item meets only the negatives of its own block
_OF_WALKS = ("num_walks", "walk_length", "window", "negative", "ns_exponent", "loss", "sample", "blend")


@dataclass(kw_only=True, eq=False, repr=False)
class Recommender(Model):
    """Ranks likely links, such as the items for a user. `fit` takes a `Graph`, and no `init`.

    A score is the two vectors' cosine divided by 0.11, plus `popularity` times log(1 + the candidate's edges), plus a
    term for how recent those are. Weights are damped to log2(1 + weight / median). Training ignores direction, but in a
    directed graph only the edges into a candidate count, and only those out of a node are left out of its list. A node
    with no edge gets the most popular, and is not offered unless it has features. With two sides, the source is the
    user, and a graph whose names say otherwise, as `product_id` before `user_id` does, is refused.

    epochs: passes over the edges. "auto" takes from 12 for a dense graph to 50 for a sparse one.
    popularity: how much a candidate's log degree adds to its score.
    half_life: how fast popularity fades if the edges have times, as in "30 days", or None for never.

    For the last two, "auto" chooses on a tenth of the graph's own edges, the latest if they have times, after a short
    fit of the rest. `epochs_`, `popularity_` and `half_life_` are the values used. `queries_` and `candidates_` are two
    embeddings whose dot product is the score. Each has every node. With two sides, a constant is taken from the
    users' scores as candidates, so that they rank below all items.
    """

    learning_rate: float = 1.5
    epochs: int | Literal["auto"] = "auto"
    popularity: float | Literal["auto"] = "auto"
    half_life: str | timedelta | None = "auto"

    if TYPE_CHECKING:
        queries_: Embedding = field(init=False)
        candidates_: Embedding = field(init=False)
        epochs_: int = field(init=False)
        popularity_: float = field(init=False)
        half_life_: pd.Timedelta | None = field(init=False)

    def recommend(
        self,
        ids: Iterable[Id] | None = None,
        k: int = 10,
        *,
        among: Iterable[Id] | None = None,
        exclude_known: bool = True,
        new_edges: Any = None,
        approximate: bool = False,
        exclude: Any = None,
        unknown: Literal["error", "popular"] = "error",
    ) -> pd.DataFrame:
        """The `k` likeliest links of each id: a frame of `id`, `candidate`, `rank` (from 1) and `score`.

        ids: by default, a bipartite graph's first side, or else all nodes.
        among: the only ids to recommend, or a side's name. By default, the types that an id's own type has edges to.
            Ids that the model lacks are passed over, unless it lacks them all.
        exclude_known: leave out the edges of the graph and of `new_edges`. Pairs under `min_weight` always are.
        new_edges: a table of edges that the fit never saw. It serves new ids, and updates old ones, for this call.
        approximate: as in `Embedding.neighbors`.
        exclude: a table of pairs that are never returned.
        unknown: with "popular", an id that the model lacks gets the most popular.
        """
        given = Arguments(ids, k, among, exclude_known, new_edges, approximate, exclude, unknown)
        return ranker_of(self).recommend(given)

    def recommend_for(self, items: Iterable[Id], k: int = 10, *, among: Iterable[Id] | None = None) -> pd.DataFrame:
        """`candidate`, `rank` and `score` for someone who has just these items, none of which is returned.

        Items that the model lacks are passed over, unless it lacks them all. With no items, it gives the most popular.
        """
        return ranker_of(self).recommend_for(items, k, among)

    def similar(self, ids: Iterable[Id], k: int = 10, *, among: Iterable[Id] | None = None) -> pd.DataFrame:
        """The nearest nodes of each id's own type: a frame of `id`, `neighbor`, `rank` (from 1) and `cosine`."""
        return ranker_of(self).similar(ids, k, among).to_pandas()

    def score_pairs(self, sources: Iterable[Id], targets: Iterable[Id]) -> np.ndarray:
        """The score of each source with the target in the same place. It ranks one source's targets."""
        ranker = ranker_of(self)
        queries, candidates = contents_of(ranker.queries_), contents_of(ranker.candidates_)
        left, right = queries.positions(sources, "sources"), candidates.positions(targets, "targets")
        return scores_of_pairs(queries.table, left, candidates.table, right, "dot")

    def fit(self, graph: Graph, features: Any = None, **options: Any) -> Self:  # type: ignore[override]
        """Train on a graph. `options` are those of any model's `fit`, but for `init`.

        features: of the items, as for `Embedding.refine`. An item with features and no edge can then be offered.
        """
        require_users_first(require_edges(graph, self))
        items = None if features is None else ItemFeatures(features, graph)
        if items:
            items.require_learnable()
            require_room_here(graph, checked(self.get_params())["dim"], COPIES)
        model = copy(self)  # so that other threads have the old model until the new one is whole
        Model.fit(model, graph, **options)
        recipe = Recipe(model.popularity_, model.half_life_, model.embedding_.trained)
        ranker = Ranker(model.queries_, model.candidates_, graph, model.embedding_, recipe)
        model._adopt(updated(ranker, None, items) if items else ranker)
        for replaced in (ranker.embedding_, ranker.queries_, ranker.candidates_) if items else ():
            replaced.close()
        with UPDATING:  # or an update under way would put the old model back
            self.__dict__ = vars(model)
        return self

    def update(self, edges: Any, features: Any = None) -> Self:
        """Take in new rows, users and items for good, with no full fit. After an error, the model is as it was.

        edges: a `Graph`, or a table or a file like the one that was fitted. With `features`, it may be None.
        features: as for `fit`, of items that have no edge yet. If the fit had none, cover old items too.

        The rows' users get vectors from all their edges, and new items from their users or features. Items that the fit
        trained keep theirs. Rows are read with the fit's columns, `min_weight` and `select`, and tuples go in the order
        of those columns. Weights add up. With `count_repeats`, a pair that was under `min_weight` counts from zero.
        A call takes about as long for one row as for thousands.
        """
        with UPDATING:
            ranker = ranker_of(self)
            rows = None if edges is None and features is not None else rows_like(edges, ranker.graph, "edges")
            self._adopt(updated(ranker, rows, None if features is None else ItemFeatures(features, ranker.graph)))
        return self

    def save(self, path: FilePath, *, storage_options: StorageOptions = None) -> None:
        """Write all that `load` needs to a folder, whole or not at all. It replaces a recommender that is there."""
        save_recommender(self, path, storage_options)

    @classmethod
    def load(cls, path: FilePath, *, storage_options: StorageOptions = None) -> Self:
        """The model that `save` wrote, in this process."""
        ranker, fitted = read_store(path, storage_options)
        model = cls(**fitted["parameters"])
        model.history_, model.epochs_ = pd.DataFrame(fitted["history"]), fitted["epochs"]
        model._adopt(ranker)
        return model

    def _adopt(self, ranker: Ranker) -> None:
        """In one step."""
        shown = {name: getattr(ranker, name) for name in ("embedding_", "queries_", "candidates_")}
        settings = {"popularity_": ranker.recipe.popularity, "half_life_": ranker.recipe.half_life}
        vars(self).update(shown | settings, _ranker=ranker)

    @classmethod
    def _instead_of(cls, name: str, known: Collection[str]) -> str:
        if name in _OF_WALKS:
            return "Leave it out: it trains on the edges, with no walks. For a longer or a shorter fit, set epochs."
        return super()._instead_of(name, known)

    def _require_fit_options(self, given: list[str]) -> None:
        if refused := [name for name in given if name != "keep_context"]:
            raise InputError(
                f"Recommender takes no {refused[0]}: to take in new rows, call update on the fitted model, or fit "
                "the whole graph again."
            )

    def _train(self, data: Any, fit: Fit) -> dict[str, Any]:
        graph = require_edges(data, self)
        if self.half_life not in ("auto", None) and not has_times(graph):
            raise InputError("half_life needs edges with times, and this graph has none. Read it with time=COLUMN.")
        arcs = fit.stack.enter_context(graph.shards.scope())
        fit.begin(graph.nodes, partial(_fingerprint, graph, arcs))
        epochs = _epochs_for(graph) if self.epochs == "auto" else self.epochs
        if fit.checkpoint:
            fit.checkpoint.choices["epochs"] = epochs
        popularity, half_life = self._settings(fit, graph, arcs, epochs)

        likes, candidates, items, grid = self._train_vectors(fit, graph, arcs, epochs)
        own, queries = map(fit.hold, tables_beside(candidates, self.dim))
        set_priors(candidates, likes.priors(popularity, fading(graph, half_life)))
        fit.history[-1].update(
            fit.validate(lambda left, right: scores_of_pairs(queries, left, candidates, right, "dot"))
        )
        vectors = Contents(graph.nodes, own, grid.layout.blocks_of())
        return {
            "embedding_": vectors,
            "queries_": replace(vectors, table=queries).noting({"role": "queries"}),
            "candidates_": replace(vectors, table=candidates).noting({"role": "candidates"}),
            **({"context_embedding_": replace(vectors, table=items)} if fit.keep_context else {}),
            "epochs_": epochs,
            "popularity_": popularity,
            "half_life_": half_life,
        }

    def _train_vectors(self, fit: Fit, graph: Graph, arcs: ArcShards, epochs: int) -> tuple[Likes, Table, Table, Grid]:
        """The tables are those of the candidates, and of the nodes' vectors as items."""
        likes, arcs = Likes.with_arcs(graph, arcs)
        liked, is_linked = likes.to_train(arcs, graph.directed), likes.degrees > 0
        is_user, is_item = (
            (is_linked,) * 2 if likes.is_user is None else (is_linked & likes.is_user, is_linked & ~likes.is_user)
        )
        counts = likes.degrees + is_item * likes.degrees.max()  # so that each side is dealt evenly
        sides, most = (is_user, is_item), max(1, int(np.count_nonzero(is_item)) // _MIN_BLOCK_ITEMS)
        draws = epochs * liked.num_arcs, liked.num_arcs
        corpus = EdgeCorpus(liked, counts, *draws, shuffled=False, sides=sides, even_episodes=epochs, max_blocks=most)
        usual = default_blocks(graph.num_nodes)
        blocks = self.blocks or max(min(usual, _FEW_BLOCKS), usual // _FEW_BLOCKS)
        trainer = fit.trainer(corpus, Ranking(self.dim, self.learning_rate, likes.degrees + 1), blocks=blocks)
        size = 4 * self.dim * graph.num_nodes * (3 if likes.is_user is not None else 5)
        fit.start(trainer, fit.place([trainer.footprint], size * 4 // 3, size))
        for tokens, rows in fit.checkpoint.first_values() if fit.checkpoint else ():
            scale_to_unit_length(rows, flags := np.ones(len(rows), np.bool_), None)
            for matrix in INPUTS, OUTPUTS:
                trainer.select(tokens, matrix).put(rows, flags)
        fit.train(trainer, partial(_scores_in_training, trainer, likes))
        trainer.end_training(keep_outputs=True)
        users, items = fit.hold(trainer.table(INPUTS)), fit.hold(trainer.table(OUTPUTS))
        trainer.close()
        with closing(users):
            return likes, fit.hold(candidates_of(users, items, likes.is_user is not None)), items, trainer.grid

    def _settings(self, fit: Fit, graph: Graph, arcs: ArcShards, epochs: int) -> tuple[float, pd.Timedelta | None]:
        """`popularity` and `half_life`, of which those that are "auto" are chosen."""
        popularities = POPULARITIES if self.popularity == "auto" else (self.popularity,)
        half_life = None if self.half_life in ("auto", None) else pd.Timedelta(self.half_life)
        chooses_half_life = self.half_life == "auto" and has_times(graph)
        if len(popularities) == 1 and not chooses_half_life:
            return popularities[0], half_life
        with (trial := fit.trial("Choosing settings", "choosing")).stack, arcs.scope() as own:
            if not (held := slice_to_hold_out(graph, own, self.seed, by_time=self.half_life is not None)):
                return popularities[0], half_life
            rest = own.changed(without_edges, held.sources, held.targets, graph.directed)
            trial.begin(graph.nodes, partial(_fingerprint, graph, rest))
            fewer = min(epochs, max(_MIN_TRIAL_EPOCHS, round(_TRIAL_SHARE * epochs)))
            likes, candidates, *_ = self._train_vectors(trial, graph, rest, fewer)
            _, queries = map(trial.hold, tables_beside(candidates, self.dim))
            half_lives = (half_life, *held.half_lives * chooses_half_life)
            seen = Graph(graph.parts._replace(adjacency=rest, edges=None))
            best = best_settings(graph, seen, held, likes, (queries, candidates), popularities, half_lives)
        scores = f"lists score {best.ndcg:.3f} of 1 on held-out edges (NDCG), and the most popular {best.baseline:.3f}"
        fit.monitor.note(f"Chose popularity={best.popularity:g} and half_life={best.half_life}. The {scores}.")
        if best.ndcg <= best.baseline:
            warn(
                f"The recommender has learnt nothing beyond popularity: the {scores}. The graph may have no pattern. "
                "Check how it was read, and try the default parameters."
            )
        return best.popularity, best.half_life


def save_recommender(
    model: Recommender, path: FilePath, storage_options: StorageOptions, with_exports: bool = False
) -> None:
    ranker, fitted = ranker_of(model), {"parameters": checked(model.get_params()), "epochs": model.epochs_}
    write_store(path, storage_options, ranker, fitted | {"history": model.history_.to_dict("list")}, with_exports)


def _fingerprint(graph: Graph, arcs: ArcShards) -> str:
    """The same ids and arcs train otherwise with other sides, or with a direction."""
    return arcs.fingerprint() + digest(users_of(graph), np.array([graph.directed]))


def _epochs_for(graph: Graph) -> int:
    """A node's vector needs a number of steps, and one with few edges gets few in a pass."""
    return min(max(round(_EPOCHS / math.sqrt(graph.num_pairs / graph.num_nodes)), _MIN_EPOCHS), _MAX_EPOCHS)


def _scores_in_training(trainer: Trainer, likes: Likes, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Both ways round, of which one is zero if there are two sides."""
    left, right = (
        np.hstack([trainer.select(ends, matrix).pull() for matrix in order])
        for ends, order in ((sources, (INPUTS, OUTPUTS)), (targets, (OUTPUTS, INPUTS)))
    )
    scale = TEMPERATURE * (2 if likes.is_user is None else 1)
    return pair_scores(left, right, by_cosine=False) / scale + POPULARITY * np.log1p(likes.arriving[targets])
