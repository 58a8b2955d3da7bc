"""A graph that stays on a cluster: built there, and built again from its source after a worker is lost."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import closing
from typing import Any

from neembed.base.errors import InputError, WorkerLost, closing_on_error, warn
from neembed.graph.parts import Parts
from neembed.graph.shards import ArcShards
from neembed.runtime import Runtime, choose_runtime, despite_losses

Build = Callable[[Runtime | None], Parts]  # on a runtime's workers, or with None in this process's memory


def build_on_workers(build: Build, client: Any) -> tuple[Parts, "Lineage | None"]:
    """Without a client, they are threads, and the graph ends up in this process."""
    with closing(choose_runtime(client)) as runtime:
        parts = _built_despite_losses(build, runtime)
    return parts, Lineage(build, parts) if parts.on_cluster else None


class Lineage:
    """What it takes to make a graph's shards again, and to know that they are the same."""

    def __init__(self, build: Build, parts: Parts) -> None:
        self.build, self._ids, self._fingerprint = build, parts.nodes.ids, _fingerprint(parts)

    def sound(self, parts: Parts) -> Parts:
        """These if all their shards still answer, or else new ones."""
        try:
            for held in parts.on_cluster:
                held.group.map(len)  # by tasks, since a paused worker still answers calls
        except WorkerLost as lost:
            with closing(parts.on_cluster[0].group.runtime().widened()) as runtime:
                parts.close()
                if not runtime.go_on_without(lost):
                    raise WorkerLost(f"{lost} The graph's edges are gone: read it again.", lost.address) from None
                warn(f"{lost} Building the graph again from its source.")
                try:
                    return self._rebuilt(runtime)._replace(nodes=parts.nodes, end_types=parts.end_types)
                except CancelledError:
                    raise WorkerLost(f"{lost} The graph's source went with it. Read the graph from files.") from None
        return parts

    def _rebuilt(self, runtime: Runtime) -> Parts:
        parts = _built_despite_losses(self.build, runtime)
        if not parts.nodes.ids.equals(self._ids) or _fingerprint(parts) != self._fingerprint:
            parts.close()
            raise InputError(
                "A worker with a part of the graph was lost, and the graph's source has changed since it was read: "
                "its ids, edges or weights differ. Restore the source, or read the graph again and start a new fit."
            )
        return parts


def _fingerprint(parts: Parts) -> tuple[Any, ...]:
    arcs = (ArcShards.of(it).fingerprint() for it in (parts.adjacency, parts.left_out) if it)
    return *arcs, parts.edges and parts.edges.fingerprint()


def _built_despite_losses(build: Build, runtime: Runtime) -> Parts:
    def attempt() -> Parts:
        with closing_on_error(build(runtime)) as parts:
            _fingerprint(parts)  # while all are there
            return parts

    return despite_losses(runtime, attempt, "Building the graph again", "Mend the cluster, and read the graph again.")
