"""Skip-gram that keeps its context vectors, to rank links."""

from collections.abc import Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from neembed.base.errors import InputError, warn
from neembed.corpus.walks import check_steps
from neembed.embedding import Embedding, contents_of
from neembed.embedding.index import Id
from neembed.embedding.queries import known_links, scores_of_pairs
from neembed.graph import Graph
from neembed.graph.graph import on_shards
from neembed.graph.holding_out import pairs_to_hold_out, without_edges
from neembed.graph.pairs import are_reversed, types_of
from neembed.graph.shards import ArcShards
from neembed.graph.sorting import symmetrized
from neembed.models.fitting import Fit
from neembed.models.graphs import require_edges
from neembed.models.walks import DeepWalk
from neembed.recommender.held_out import HeldOut
from neembed.recommender.link_tables import Links, link_tables, links_between
from neembed.recommender.ranker import Ranker, link_embeddings

# The first of each is taken in a tie, and for a graph too small to choose on.
_CHOICES = {"popularity": (0.75, 1.0, 0.5, 1.25, 0.25), "blend": (0.5, 0.25, 0.0, 0.75)}
_MIN_PAIRS, _MAX_PAIRS, _MAX_SOURCES, _DEPTH = 50, 100_000, 3000, 50


class _Seen(NamedTuple):
    """What a fit was given of the graph."""

    rest: ArcShards  # all but the held-out edges
    links: Links
    arcs: ArcShards  # that it walked on


@dataclass(kw_only=True, eq=False, repr=False)
class Recommender(DeepWalk):
    """Ranks likely links, such as the items for a user. `fit` takes a `Graph`, and no `init`.

    popularity: how much a candidate's log degree adds to its score.
    blend: how far each vector moves to its neighbours' mean, from 0 to 1.

    "auto" chooses on a tenth of the graph's own edges, which takes a second fit, and sets `popularity_` and `blend_`.
    `queries_` and `candidates_` are two embeddings whose dot product is the score.
    The other parameters are `DeepWalk`'s.
    """

    negative: int = 20
    learning_rate: float = 0.05
    num_walks: int = 15
    walk_length: int = 40
    window: int = 3
    popularity: float | Literal["auto"] = "auto"
    blend: float | Literal["auto"] = "auto"

    _PEAK_TABLES = 7

    if TYPE_CHECKING:
        queries_: Embedding = field(init=False)
        candidates_: Embedding = field(init=False)

    def recommend(
        self,
        ids: Iterable[Id] | None = None,
        k: int = 10,
        *,
        among: Iterable[Id] | None = None,
        exclude_known: bool = True,
        new_edges: Any = None,
        approximate: bool = False,
    ) -> pd.DataFrame:
        """The `k` likeliest links of each id: a frame of `id`, `candidate`, `rank` (from 1) and `score`.

        ids: by default, a bipartite graph's first side, or else all nodes.
        among: the only ids to recommend, or a side's name. By default, the types that an id's own type has edges to.
        exclude_known: leave out the edges of the graph and of `new_edges`, and the rows that `min_weight` left out.
        new_edges: a table of edges that the fit never saw. It serves new ids, and updates old ones, for this call.
        approximate: as in `Embedding.neighbors`.
        """
        request = self._ranker.requests.checked(ids, k, among, exclude_known, new_edges, approximate)
        return self._ranker.recommend(request).to_pandas()

    def score_pairs(self, sources: Iterable[Id], targets: Iterable[Id]) -> np.ndarray:
        """The score of each source with the target in the same place. It ranks one source's targets."""
        queries, candidates = self._ranker.queries_, self._ranker.candidates_
        left, right = (
            contents_of(queries).positions(sources, "sources"),
            contents_of(candidates).positions(targets, "targets"),
        )
        return scores_of_pairs(contents_of(queries).table, left, contents_of(candidates).table, right, "dot")

    @cached_property
    def _ranker(self) -> Ranker:
        return Ranker(*link_embeddings(self), self._graph)

    def _require_fit_options(self, given: list[str]) -> None:
        if self.loss == "hs":
            raise InputError('Recommender needs context vectors, which loss="hs" does not have. Use "ns" or "both".')
        if refused := [name for name in given if name != "keep_context"]:
            raise InputError(
                f"Recommender takes no {refused[0]}: its scores need context vectors, which an embedding lacks. Fit "
                "the whole graph again, or pass new_edges to recommend."
            )

    def fit(self, data: Any, y: Any = None, **options: Any) -> Self:
        super().fit(data, y, **options)
        self._graph = data
        vars(self).pop("_ranker", None)
        return self

    def _train(self, data: Any, fit: Fit) -> dict[str, Any]:
        check_steps(self.num_walks, self.walk_length)
        graph = require_edges(data, self)
        grid = {
            name: own if getattr(self, name) == "auto" else (getattr(self, name),) for name, own in _CHOICES.items()
        }
        popularity, blend = self._choose(fit, graph, grid)
        keeps_context = fit.keep_context
        results, seen = self._walk(fit, graph, None)
        vectors, contexts = results["embedding_"], results["context_embedding_"]
        made = link_tables(vectors.table, contexts.table, seen.links, seen.arcs, popularity, blend)
        for role, table in zip(("queries", "candidates"), made, strict=True):
            results[f"{role}_"] = replace(vectors, table=fit.hold(table)).noting({"role": role})
        self._review(fit, vectors, seen.arcs, self._why_untrained, self._train_longer)
        fit.history[-1].update(fit.validate(lambda left, right: scores_of_pairs(made[0], left, made[1], right, "dot")))
        if not keeps_context:
            del results["context_embedding_"]
        return results | {"popularity_": popularity, "blend_": blend}

    def _walk(
        self, fit: Fit, graph: Graph, held_out: tuple[np.ndarray, np.ndarray] | None
    ) -> tuple[dict[str, Any], _Seen]:
        given = self._graph_to_walk(graph, fit, keeps_direction=True)
        rest = given.arcs.changed(without_edges, *held_out, graph.directed) if held_out else given.arcs
        links, arcs = links_between(rest, graph.directed)
        if not arcs.num_arcs:
            raise InputError("Every edge of the graph is a self loop, so there is no link to learn from.")
        arcs = symmetrized(arcs) if graph.directed else arcs
        fit.begin(graph.nodes, arcs.fingerprint)
        fit.keep_context = True
        walks = self._walks(given._replace(arcs=arcs), self.num_walks)
        return self._train_on_windows(fit, graph.nodes, walks, None, 4), _Seen(rest, links, arcs)

    def _choose(self, fit: Fit, graph: Graph, grid: dict[str, tuple[float, ...]]) -> tuple[float, float]:
        """The settings with the best NDCG for a slice of the edges, after a fit of the rest."""
        settings = list(product(grid["popularity"], grid["blend"]))
        if len(settings) == 1 or graph.num_pairs < 10 * _MIN_PAIRS:
            return settings[0]
        how = graph.directed, min(graph.num_pairs // 10, _MAX_PAIRS), self.seed
        ends = on_shards(graph, lambda arcs: pairs_to_hold_out(arcs, *how))
        if len(ends[0]) < _MIN_PAIRS:
            return settings[0]
        gains: dict[Any, float] = {}

        with (trial := fit.trial("Choosing settings", "trial")).stack:
            results, seen = self._walk(trial, graph, ends)
            held = _held_out(Graph(graph.parts._replace(adjacency=seen.rest, edges=None)), *ends)
            gains["baseline"] = held.popularity_sums(seen.links.log_degrees, _DEPTH)[1] / len(held.sources)
            for blend in grid["blend"]:
                with ExitStack() as stack:
                    made = link_tables(
                        results["embedding_"].table,
                        results["context_embedding_"].table,
                        seen.links,
                        seen.arcs,
                        0,
                        blend,
                    )
                    queries, candidates = (stack.enter_context(closing(table)) for table in made)
                    vectors = queries.take(held.sources)
                    for popularity in grid["popularity"]:
                        vectors[:, -1] = popularity
                        gain = held.sums(candidates, "dot", partial(vectors.take, axis=0), _DEPTH)[1]
                        gains[popularity, blend] = round(gain, 6) / len(held.sources)
        popularity, blend = best = max(settings, key=gains.__getitem__)
        ours, baseline = gains[best], gains["baseline"]
        scores = f"NDCG@{_DEPTH} of held-out edges is {ours:.3f}, against {baseline:.3f} for the most popular nodes"
        fit.monitor.note(f"Chose popularity={popularity:g} and blend={blend:g}. The {scores}.")
        if ours <= baseline:
            warn(
                f"The recommender has learnt nothing beyond popularity: the {scores}. The graph may have no pattern. "
                "Check how it was read, and try the default parameters."
            )
        return best


def _held_out(rest: Graph, sources: np.ndarray, targets: np.ndarray) -> HeldOut:
    """An undirected edge is asked for from both ends or, between two types, from the one that was given first."""
    count, types = rest.num_nodes, types_of(rest)
    if not rest.directed:
        sources, targets = np.concatenate([sources, targets]), np.concatenate([targets, sources])
        kept = ~are_reversed(rest, rest.nodes.codes[sources], rest.nodes.codes[targets])
        sources, targets = sources[kept], targets[kept]
    asked = np.sort(np.random.default_rng(0).permutation(np.unique(sources))[:_MAX_SOURCES])
    wanted = csr_array((np.ones(len(sources), np.bool_), (sources, targets)), shape=(count, count))[asked]
    known = known_links(rest, asked)
    return HeldOut.of(rest.nodes, types, asked, wanted, known, np.diff(wanted.indptr))
