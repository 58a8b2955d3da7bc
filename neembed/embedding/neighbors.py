"""An embedding's searches, from the user's arguments to the ids that are found."""

from collections.abc import Generator
from contextlib import closing
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from neembed.base import checks
from neembed.base.errors import InputError
from neembed.embedding import origin
from neembed.embedding.contents import Contents
from neembed.embedding.index import Id, position_of, positions_among
from neembed.embedding.queries import MAX_K, Search, require_room_for_hits
from neembed.embedding.rows import as_float32

HOW_TO_RANK = (
    "For those, use the recommender, or candidates.neighbors(queries=queries, metric='dot'). For nodes that are alike, "
    "use its embedding_."
)


def most_similar(e: Contents, id: Id | None, vector: Any, k: int, among: Any) -> list[tuple[Id, float]]:
    search = _search(e, k, "cosine", among)
    if id is None:
        own, query = np.array([-1]), _checked_query(vector, e.dim)[None]
    else:
        own = trained_among(e, position_of(e.nodes, id))
        query = e.table.take(own)
    require_comparable(e, e, "cosine")
    (hits,) = search.hits(query.__getitem__, own)
    return list(zip(e.nodes.ids.take(hits.positions).to_pylist(), hits.scores.tolist(), strict=True))


def neighbor_batches(
    e: Contents,
    ids: Any,
    k: int,
    among: Any,
    source: Contents,
    metric: str,
    exclude: Any,
    approximate: bool,
    are_kept: bool = False,
) -> Generator[pa.RecordBatch, None, None]:
    """For `ids` of `source`. It checks at once, and searches as it is read. Close it, as `Search.hits`."""
    search, excluded = _search(e, k, metric, among, approximate), None
    if source.dim != e.dim:
        raise InputError(f"queries has vectors of width {source.dim}, but this embedding's have {e.dim}.")
    require_comparable(e, source, metric)
    positions = trained_among(source, np.arange(len(source)) if ids is None else source.positions(ids))
    if are_kept:
        require_room_for_hits(len(positions), search.k)
    else:
        checks.whole_number("k", k, 1, MAX_K)
    if exclude is not None:
        from neembed.embedding.excluding import excluded_links

        excluded = excluded_links(exclude, source.nodes, positions, e.nodes)
    asked, own = source.nodes.ids.take(positions), e.nodes.match(source.nodes)[positions]

    def batches() -> Generator[pa.RecordBatch, None, None]:
        with closing(search.hits(lambda batch: source.table.take(positions[batch]), own, excluded)) as hits:
            yield from (some.as_batch(asked, e.nodes.ids, ("neighbor", metric)) for some in hits)

    return batches()


def require_comparable(e: Contents, queries: Contents, metric: str) -> None:
    """Vectors give plausible lists, however wrongly they are searched."""
    origin.require_one_space(e.parameters, queries.parameters, "The queries and this embedding")
    found, asked = e.parameters.get("role"), queries.parameters.get("role")
    if (found or asked) and (metric != "dot" or found == "queries" or asked == "candidates"):
        raise InputError(
            f"These are a recommender's {found or asked}, and this would not rank by its scores. {HOW_TO_RANK}"
        )


def _search(e: Contents, k: Any, metric: str, among: Any, approximate: bool = False) -> Search:
    candidates = positions_among(e.nodes, among)
    if isinstance(k, bool) or not isinstance(k, Integral) or k < 1:
        raise InputError(f"k must be a whole number of at least 1, but it is {k!r}.")
    k = min(int(k), len(e if candidates is None else candidates))
    metric = checks.choice("metric", metric, ("cosine", "dot"))
    return Search(e.table, k, metric, candidates, *checks.flags(approximate=approximate))


def trained_among(e: Contents, positions: np.ndarray) -> np.ndarray:
    """Of a search's queries. The others' vectors are noise."""
    if len(positions) and not e.trained[positions].any():
        first = e.nodes.ids[int(positions[0])].as_py()
        more = f" The same goes for the {len(positions) - 1:,} others." * (len(positions) > 1)
        raise InputError(
            f"The node {first!r} was never trained, so it has no neighbours.{more} Ask for an id whose `trained` "
            "flag is true."
        )
    return positions[e.trained[positions]]


def _checked_query(vector: Any, dim: int) -> np.ndarray:
    query = as_float32(vector, "vector")
    if query.shape != (dim,):
        raise InputError(f"vector must have the shape ({dim},), but its shape is {query.shape}.")
    if not np.isfinite(query).all():
        raise InputError("vector holds a NaN or an infinity. Every value must be finite as a float32.")
    return query
