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


@dataclass(kw_only=True, eq=False, repr=False)
class MetaPath2Vec(DeepWalk):
    """DeepWalk on walks that heed types (Dong, Chawla and Swami 2017). `fit` takes a `Graph` that has `node_types`.

    metapaths: cycles of types, such as `[["author", "paper", "venue", "paper", "author"]]`. Each has `num_walks` walks
        from every node of its first type, which repeat it until they can't. With `None`, walks start from every node,
        and each step first picks evenly among the neighbours' types.

    The other parameters are `DeepWalk`'s.
    """

    metapaths: Sequence[Sequence[str]] | None = None

    def _walks(self, given: GraphInput, parameters: Parameters, threads: int | None) -> TrainingData:
        types = {name: of_type(given.graph.ids, name) for name in given.graph.node_types}
        steps = TypedSteps(given.arcs, types, parameters["metapaths"])
        data = walk_data(given, parameters, threads, steps)
        if parameters["metapaths"] is None:
            return data
        reached, missed = steps.reach(given.arcs, parameters["walk_length"])
        if missed:
            shares = (f"{count:,} of the {len(steps.types[name]):,} of type {name!r}" for name, count in missed.items())
            cause = f"no metapath reaches {', or '.join(shares)}. Add one that does, or use metapaths=None."
            if sum(missed.values()) > 0.01 * len(given.ids):
                data = data._replace(why_untrained=cause)
            else:  # too few for the warning of every fit, yet they may be all of a type
                warn(f"Some nodes will not be trained: {cause}")
        starts = sum(map(len, steps.starts))
        if starts * max(parameters["num_walks"] * parameters["epochs"], DeepWalk.num_walks) < reached:
            flaw = (
                f"The metapaths start from only {starts:,} of the {reached:,} nodes that they reach, which leaves too "
                "few walks for good vectors. Start each cycle at its commonest type, or raise num_walks to "
                f"{DeepWalk.num_walks * reached // starts:,}."
            )
            data = data._replace(flaw=data.flaw or flaw)
        return data
