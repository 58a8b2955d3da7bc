"""Checkpoints: a manifest that names one complete snapshot for each stage of a fit.

Each snapshot goes to a folder of its own, and the manifest is replaced last. So a crash at any moment leaves the
snapshot before. A manifest with no stages comes before the first snapshot, so a snapshot without one means a loss.
docs/clusters.md describes the format.
"""

import hashlib
import io
import json
import re
import time
import uuid
from typing import Any, NamedTuple

import numpy as np

from neembed.base.errors import InputError
from neembed.io.folders import FileRecord, Folder, sees
from neembed.runtime import ActorGroup
from neembed.training.plan import GridSpec
from neembed.training.shard import TrainingShard
from neembed.version import __version__

FORMAT_VERSION = 3
_FLAGS = ("packed", "head_start")
_OLD_DEFAULTS = {"epochs": 5, "sample": 0.001}  # Word2Vec's, before they were "auto"
_MANIFEST = "checkpoint.json"
_SNAPSHOT = re.compile(r"snapshot-[0-9a-f]{32}")
_OURS = re.compile(rf"{_SNAPSHOT.pattern}|\.neembed-[0-9a-f]{{32}}\.tmp")
_WAY_OUT = "Restore the checkpoint from a copy, or give another folder to start again."

Record = dict[str, Any]  # a row of `history_`


class FolderTaken(InputError):
    """Another fit saves to the same folder."""


class TrainingState(NamedTuple):
    """What the caller holds of a stage between two episodes. The shards hold the rest."""

    spec: GridSpec
    history: list[Record]
    top_tree: np.ndarray | None


class Checkpoint:
    def __init__(self, folder: Folder, every: float, parameters: dict[str, Any]) -> None:
        self._folder, self._every, self._parameters = folder, every, parameters
        self._stages: dict[str, dict[str, Any]] = {}  # by the stage's number
        self._fingerprint: str | None = None
        self.choices: dict[str, Any] = {}  # what the fit settled as it began, and keeps to in any release
        self._saved_at = time.monotonic()
        self.saves = 0
        folder.like = _MANIFEST
        folder.require_shared(lambda _name: [])  # a folder that can't be written should not cost an hour
        self._last_seen = folder.content(_MANIFEST)
        if self._last_seen is None:
            if snapshots := list(filter(_SNAPSHOT.fullmatch, folder.names())):
                raise InputError(f"{folder.shown} holds {snapshots[0]}, but its {_MANIFEST} is missing. {_WAY_OUT}")
        elif (manifest := self._parse_manifest(self._last_seen))["stages"]:
            self._require_same_parameters(manifest["parameters"])
            self.choices = manifest["choices"]
            self._stages, self._fingerprint = manifest["stages"], manifest["data"]

    def aside(self, name: str) -> "Checkpoint":
        """For a fit on the way to this one, in a folder within."""
        return Checkpoint(self._folder.child(name), self._every, self._parameters)

    def require_data(self, fingerprint: str) -> None:
        if self._stages and fingerprint != self._fingerprint:
            raise InputError(
                f"The checkpoint {self._folder.shown} was made from other data: the ids, edges, weights, sequences "
                "or vectors of init differ. Give the same data, or another folder."
            )
        self._fingerprint = fingerprint

    def state_of(self, stage: int) -> TrainingState | None:
        if not (entry := self._stages.get(str(stage))):
            return None
        arrays = _read_arrays(self._folder, entry["tables"])
        tables = arrays["counts"], arrays["context_counts"], arrays["noise"]
        flags = {flag: entry[flag] for flag in _FLAGS}
        spec = GridSpec(entry["blocks"], entry["episodes"], entry["ramp"], entry["rounds"], *tables, **flags)
        return TrainingState(spec, list(entry["history"]), arrays.get("top_tree"))

    def forget(self) -> None:
        """The next save replaces all that is stored."""
        self._stages = {}

    def attach(self, stage: int, shards: ActorGroup[TrainingShard]) -> None:
        """Check that the shards can use the folder, and give them the stage's blocks if it has some."""
        self._folder.require_shared(lambda name: shards.map(sees, self._folder, name))
        if entry := self._stages.get(str(stage)):
            shards.map(_load_blocks, self._folder, entry["files"])

    def is_due(self) -> bool:
        return time.monotonic() - self._saved_at >= self._every

    def save(self, stage: int, shards: ActorGroup[TrainingShard], state: TrainingState) -> None:
        spec, snapshot = state.spec, f"snapshot-{uuid.uuid4().hex}"
        tables = {"counts": spec.counts, "context_counts": spec.context_counts, "noise": spec.noise}
        if state.top_tree is not None:
            tables["top_tree"] = state.top_tree
        if not self._stages:
            self._write_manifest({})
        self._tidy()  # what a crash left may be all that fills the disk
        try:
            entry = {
                "snapshot": snapshot,
                "blocks": spec.blocks,
                "episodes": spec.episodes,
                "ramp": spec.ramp,
                "rounds": spec.rounds,
                **{flag: getattr(spec, flag) for flag in _FLAGS},
                "history": [dict(record) for record in state.history],
                "tables": _write_arrays(self._folder, f"{snapshot}/tables.npz", tables),
                "files": dict(item for own in shards.map(_save_blocks, self._folder, snapshot) for item in own.items()),
            }
        except BaseException:
            self._folder.remove(snapshot)
            raise
        self._write_manifest({**self._stages, str(stage): entry})
        self._saved_at = time.monotonic()
        self.saves += 1
        self._tidy()

    def _write_manifest(self, stages: dict[str, dict[str, Any]]) -> None:
        content = {"parameters": self._parameters, "choices": self.choices, "data": self._fingerprint, "stages": stages}
        versions = {"format_version": FORMAT_VERSION, "package_version": __version__}
        manifest = json.dumps({**versions, "sha256": _hash(content), **content}).encode()
        self._require_sole_writer()
        self._folder.write(_MANIFEST, manifest)
        self._stages, self._last_seen = stages, manifest

    def _require_sole_writer(self) -> None:
        if self._folder.content(_MANIFEST) not in (self._last_seen, None):
            raise FolderTaken(
                f"Another fit is writing to the checkpoint {self._folder.shown}. Give each its own folder."
            )

    def _tidy(self) -> None:
        self._require_sole_writer()
        wanted = {stage["snapshot"] for stage in self._stages.values()}
        for name in self._folder.names():
            if _OURS.fullmatch(name) and name not in wanted:
                self._folder.remove(name)

    def _parse_manifest(self, stored: bytes) -> dict[str, Any]:
        try:
            manifest = json.loads(stored)
            version, made_by = manifest["format_version"], manifest["package_version"]
            if version <= FORMAT_VERSION:
                content = {key: manifest[key] for key in ("parameters", "data", "stages", *["choices"] * (version > 2))}
                if _hash(content) != manifest["sha256"]:
                    raise ValueError("its hash does not match")
                return content if version > 2 else _as_version_3(content, self._parameters)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{self._folder.shown}: {_MANIFEST} is cut short or damaged. {_WAY_OUT}") from error
        raise InputError(
            f"The checkpoint {self._folder.shown} has format version {version}, from neembed {made_by}, but neembed "
            f"{__version__} reads only up to version {FORMAT_VERSION}. Upgrade neembed."
        )

    def _require_same_parameters(self, stored: dict[str, Any]) -> None:
        names = ["model"] if stored["model"] != self._parameters["model"] else {**stored, **self._parameters}
        changes = [
            f"{name} was {stored.get(name)!r} and is now {self._parameters.get(name)!r}"
            for name in names
            if stored.get(name) != self._parameters.get(name)
        ]
        if changes:
            raise InputError(
                f"The checkpoint {self._folder.shown} was made with other parameters: {'; '.join(changes)}. "
                "Give the same parameters, or another folder."
            )


def _as_version_3(content: dict[str, Any], wanted: dict[str, Any]) -> dict[str, Any]:
    """Earlier fits took their data as given. Where a default has changed since, the old one becomes their choice."""
    stored = content["parameters"]
    fixed = {name: it for name, it in _OLD_DEFAULTS.items() if (stored.get(name), wanted.get(name)) == (it, "auto")}
    parameters, choices = stored | dict.fromkeys(fixed, "auto"), fixed | {"as_given": True}
    if "init" in stored and "init" in wanted and not stored["init"]["keep_missing"]:
        parameters["init"] = stored["init"] | {"keep_missing": wanted["init"]["keep_missing"]}
        choices["keep_missing"] = False
    stages = {number: dict.fromkeys(_FLAGS, False) | stage for number, stage in content["stages"].items()}
    return content | {"parameters": parameters, "choices": choices, "stages": stages}


def _hash(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _write_arrays(folder: Folder, name: str, arrays: dict[str, np.ndarray]) -> FileRecord:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return folder.write(name, buffer.getbuffer())


def _read_arrays(folder: Folder, receipt: FileRecord) -> dict[str, np.ndarray]:
    with np.load(io.BytesIO(folder.read(receipt, _WAY_OUT)), allow_pickle=False) as arrays:
        return dict(arrays)


def _save_blocks(shard: TrainingShard, folder: Folder, snapshot: str) -> dict[str, FileRecord]:
    receipts = {}
    for name, (rows, trained) in shard.own_blocks().items():
        arrays = {"rows": rows[:, : shard.plan.settings.width], "trained": trained}
        receipts[str(name)] = _write_arrays(folder, f"{snapshot}/{name}.npz", arrays)
    return receipts


def _load_blocks(shard: TrainingShard, folder: Folder, receipts: dict[str, FileRecord]) -> None:
    for name, block in shard.own_blocks().items():
        arrays = _read_arrays(folder, receipts[str(name)])
        block.rows[:, : shard.plan.settings.width], block.trained[:] = arrays["rows"], arrays["trained"]
