"""Skip-gram on walks that heed the types of nodes."""

from collections.abc import Sequence
from dataclasses import dataclass

from neembed.base.errors import warn
from neembed.base.ids import of_type
from neembed.corpus.walk_types import TypedSteps
from neembed.models.fitting import TrainingData
from neembed.models.graphs import GraphInput
from neembed.models.parameters import Parameters
from neembed.models.walks import DeepWalk, walk_data

_NODES_PER_START = 4  # with more, there would be too few walks for the nodes that they must train


@dataclass(kw_only=True, eq=False, repr=False)
class MetaPath2Vec(DeepWalk):
    """DeepWalk on walks that heed types (Dong, Chawla and Swami 2017). `fit` takes a `Graph` that has `node_types`.

    metapaths: cycles of types, such as `[["author", "paper", "venue", "paper", "author"]]`. Each has `num_walks` walks
        from every node of its first type, which repeat it until they can't. If those nodes are under a quarter of all
        that are reached, a multiple of `num_walks` makes up for it. With `None`, walks start from every node, and each
        step first picks evenly among the neighbours' types.

    The other parameters are `DeepWalk`'s.
    """

    metapaths: Sequence[Sequence[str]] | None = None

    def _walks(self, given: GraphInput, parameters: Parameters, threads: int | None) -> TrainingData:
        types = {name: of_type(given.graph.ids, name) for name in given.graph.node_types}
        steps = TypedSteps(given.arcs, types, parameters["metapaths"])
        if parameters["metapaths"] is None:
            return walk_data(given, parameters, threads, steps)
        reached, missed = steps.reach(given.arcs, parameters["walk_length"])
        times = 1 if parameters.get("as_given") else -(-reached // (_NODES_PER_START * sum(map(len, steps.starts))))
        data = walk_data(given, parameters | {"num_walks": parameters["num_walks"] * max(times, 1)}, threads, steps)
        if missed:
            shares = (f"{count:,} of the {len(steps.types[name]):,} of type {name!r}" for name, count in missed.items())
            cause = f"no metapath reaches {', or '.join(shares)}. Add one that does, or use metapaths=None."
            if sum(missed.values()) > 0.01 * len(given.ids):
                data = data._replace(why_untrained=cause)
            else:  # too few for the warning of every fit, yet they may be all of a type
                warn(f"Some nodes will not be trained: {cause}")
        return data
