"""Skip-gram on random walks."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar

from neembed.corpus.walk_types import TypedSteps
from neembed.corpus.walks import WalkCorpus, Walker, check_steps
from neembed.graph.nodes import NodeIndex
from neembed.models.base import Model
from neembed.models.fitting import Prepare, TrainingData, place
from neembed.models.graphs import GraphInput, graph_input, require_edges
from neembed.models.parameters import Parameters, settings_of
from neembed.runtime import Runtime
from neembed.training.plan import min_size
from neembed.training.trainer import Stage


@dataclass(kw_only=True, eq=False, repr=False)
class DeepWalk(Model):
    """Skip-gram on random walks that follow arcs by weight (Perozzi, Al-Rfou and Skiena 2014). `fit` takes a `Graph`.

    num_walks: walks from each node.
    walk_length: nodes in a walk, unless it meets a dead end.
    window: the largest distance between a pair's nodes. Each position draws its own radius, from 1 to this.
    epochs: passes over the same walks.
    sample: word2vec's threshold for dropping frequent nodes, or 0 to drop none.

    Walks ignore direction if following it would seldom take them to many of the nodes. A self loop takes at most half
    of the steps from a node that has other arcs.

    The other parameters are common to all models: see docs/models.md.
    """

    num_walks: int = 10
    walk_length: int = 80
    window: int = 10
    epochs: int = 1
    sample: float = 0

    _PEAK_TABLES: ClassVar[int] = 2  # the most that it holds at once, of the model's width
    _KEEPS_DIRECTION: ClassVar[bool] = False

    def _open(
        self, data: Any, parameters: Parameters, more_ids: NodeIndex | None, threads: int | None
    ) -> AbstractContextManager[Prepare]:
        check_steps(parameters["num_walks"], parameters["walk_length"])
        graph = require_edges(data, type(self).__name__)

        @contextmanager
        def prepare(runtime: Runtime) -> Iterator[TrainingData]:
            with graph_input(graph, more_ids) as given:
                self._refuse_before_walking(runtime, parameters, given.arcs.num_nodes)
                yield self._walks(given.to_train(parameters, threads, self._KEEPS_DIRECTION), parameters, threads)

        return nullcontext(prepare)

    def _refuse_before_walking(self, runtime: Runtime, parameters: Parameters, nodes: int) -> None:
        place(runtime, min_size(settings_of(parameters), nodes), 4 * parameters["dim"] * nodes * self._PEAK_TABLES)

    def _walks(self, given: GraphInput, parameters: Parameters, threads: int | None) -> TrainingData:
        return walk_data(given, parameters, threads)


def walk_data(
    given: GraphInput, parameters: Parameters, threads: int | None, steps: TypedSteps | None = None
) -> TrainingData:
    settings, samples = settings_of(parameters), bool(parameters["sample"])
    bias = parameters.get("p", 1.0), parameters.get("q", 1.0)
    options = {name: parameters[name] for name in ("num_walks", "epochs", "window", "sample")}
    walker = Walker(given.arcs, parameters["walk_length"], *bias, settings.seed, steps)
    return TrainingData(
        given.graph.nodes,
        given.in_data,
        [Stage(WalkCorpus(given.arcs, walker, threads=threads, steps=steps, **options), settings)],
        why_no_pairs="no walk has two nodes.",
        why_untrained=f"those nodes have no edge, or no walk reached them{', or sample dropped them' * samples}.",
        links=steps.links() if steps else given.arcs,
        train_longer=f"Raise num_walks or walk_length{', or set sample to 0' * samples}.",
        notes=given.notes(),
    )


@dataclass(kw_only=True, eq=False, repr=False)
class Node2Vec(DeepWalk):
    """DeepWalk with biased walks (Grover and Leskovec 2016). `fit` takes a `Graph`.

    p: after a step t -> v, the arc back to t has its weight divided by this.
    q: an arc to a node that t has no arc to has its weight divided by this.

    The other parameters are `DeepWalk`'s.
    """

    p: float = 1.0
    q: float = 1.0
