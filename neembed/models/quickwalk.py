"""Short walks, then `refine`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neembed.base.errors import InputError
from neembed.embedding.refining import refined, require_refinable
from neembed.graph.sorting import symmetrized
from neembed.models.fitting import Fit
from neembed.models.walks import DeepWalk


@dataclass(kw_only=True, eq=False, repr=False)
class QuickWalk(DeepWalk):
    """The best vectors for the time: `DeepWalk` on about a hundredth of its pairs, then `Embedding.refine`.

    `fit` takes a `Graph`. The vectors are in a new space, so it takes no `init`, `freeze` or `keep_context`.

    iterations: the extra rounds of averaging in `refine`, which stand in for longer walks.

    The other parameters are `DeepWalk`'s.
    """

    learning_rate: float = 0.15
    num_walks: int = 2
    walk_length: int = 10
    window: int = 5
    iterations: int = 6

    _PEAK_TABLES = 4

    def _require_fit_options(self, given: list[str]) -> None:
        if "keep_context" in given:
            raise InputError(
                "QuickWalk takes no keep_context: it ends with refine, whose new space has no context vectors. "
                "Use DeepWalk().fit(graph, keep_context=True)."
            )
        if given:
            raise InputError(
                f"QuickWalk takes no {given[0]}: it ends with refine, which makes a new space each time. To stay in "
                "one space, fit DeepWalk the first time, and then again with init."
            )

    def _train(self, data: Any, fit: Fit) -> dict[str, Any]:
        require_refinable(self.dim)
        graph = self._graph_to_walk(data, fit, keeps_direction=True)  # hops ignore it, so dead ends do no harm
        (nodes, _), links = graph.begin(fit, graph.arcs), graph.arcs
        walks = self._walks(graph, self.num_walks)
        walked = self._train_on_windows(fit, nodes, walks, None, self._PEAK_TABLES)["embedding_"]
        if graph.directed:  # hops give a vector even to a sink that no walk has reached
            sinks = np.flatnonzero(links.ends_between(links.degrees() > 0, links.degrees() == 0)[1])
            walked.table.select(sinks).put(walked.table.take(sinks), np.ones(len(sinks), np.bool_))
        result = replace(walked, table=fit.hold(refined(walked.table, nodes, data, self.iterations)))
        walked.table.close()
        links = symmetrized(links) if graph.directed else links
        self._review(fit, result, links, self._why_untrained, self._train_longer)
        return {"embedding_": result}
