"""Short walks, then `refine`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neembed.base.errors import InputError
from neembed.embedding.refining import refined, require_refinable
from neembed.graph.nodes import NodeIndex
from neembed.graph.sorting import symmetrized
from neembed.models.fitting import Finish, Prepare, Tables, TrainingData
from neembed.models.parameters import Parameters
from neembed.models.walks import DeepWalk
from neembed.runtime import Runtime


@dataclass(kw_only=True, eq=False, repr=False)
class QuickWalk(DeepWalk):
    """The best vectors for the time: `DeepWalk` on about a hundredth of its pairs, then `Embedding.refine`.

    `fit` takes a `Graph`. The vectors are in a new space, so it takes no `init`, `freeze` or `keep_context`.

    iterations: the hops that `refine` takes before its last four, which stand in for longer walks.

    The other parameters are `DeepWalk`'s.
    """

    learning_rate: float = 0.15
    num_walks: int = 2
    walk_length: int = 10
    window: int = 5
    iterations: int = 6

    _PEAK_TABLES = 4
    _KEEPS_DIRECTION = True  # hops ignore it, so dead ends do no harm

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

    @contextmanager
    def _open(
        self, data: Any, parameters: Parameters, more_ids: NodeIndex | None, threads: int | None
    ) -> Iterator[Prepare]:
        require_refinable(parameters["dim"])

        def refine(tables: Tables) -> Tables:
            table, arcs = tables["token"], data.shards
            if data.directed:  # hops ignore direction, so they give a vector to a sink that no walk has reached
                sinks = np.flatnonzero(arcs.ends_between(arcs.degrees() > 0, arcs.degrees() == 0)[1])
                table.select(sinks).put(table.take(sinks), np.ones(len(sinks), np.bool_))
            return {"token": refined(table, data.nodes, data, parameters["iterations"])}

        with super()._open(data, parameters, more_ids, threads) as prepare_walks:

            @contextmanager
            def prepare(runtime: Runtime) -> Iterator[TrainingData]:
                with prepare_walks(runtime) as walks:
                    (stage,) = walks.stages
                    stage = stage._replace(settings=replace(stage.settings, short_episodes=False))
                    # The result is judged without direction, which hops ignore.
                    links = symmetrized(walks.links) if data.directed else walks.links
                    yield walks._replace(
                        stages=[stage], finish=Finish(refine, self._PEAK_TABLES), is_refined=True, links=links
                    )

            yield prepare
