"""Checkpoints: a manifest that names one complete snapshot for each stage of a fit.

Each snapshot goes to a folder of its own, and the manifest is replaced last. So a crash at any moment leaves the
snapshot before. A manifest with no stages comes before the first snapshot, so a snapshot without one means a loss.
docs/files.md describes the format.
"""

import hashlib
import io
import json
import re
import time
import uuid
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from neembed.base.errors import InputError, WorkerLost, warn
from neembed.io.folders import FileRecord, Folder, sees
from neembed.runtime import ActorGroup
from neembed.training.grid import Episodes, Layout
from neembed.training.old_checkpoints import START, migrated_arrays, migrated_manifest
from neembed.training.shard import TrainingShard
from neembed.version import __version__

FORMAT_VERSION = 3
_MANIFEST = "checkpoint.json"
_SNAPSHOT = re.compile(r"snapshot-[0-9a-f]{32}")
_OURS = re.compile(rf"{_SNAPSHOT.pattern}|\.neembed-[0-9a-f]{{32}}\.tmp")
_TRIAL = re.compile(r"trial-[0-9a-f]{32}")
_WAY_OUT = "Restore the checkpoint from a copy, or give another folder to start again."

Record = dict[str, Any]  # a row of `history_`


class FolderTaken(InputError):
    """Another fit saves to the same folder."""


class TrainingState(NamedTuple):
    """What the caller holds of a stage between two episodes. The shards hold the rest."""

    counts: np.ndarray  # that the tokens were dealt by
    blocks: int
    episodes: Episodes
    rounds: int
    done: int
    history: list[Record]
    shared: np.ndarray | None


def trial_name(*settings: Any) -> str:
    """For a checkpoint `aside` that is deleted once the fit has saved its `choices`."""
    return f"trial-{_hash(settings)[:32]}"


class Checkpoint:
    def __init__(self, folder: Folder, every: float, parameters: dict[str, Any]) -> None:
        self._folder, self._every = folder, every
        self._parameters = json.loads(json.dumps(parameters, default=repr))  # as a manifest gives them back
        self._writer = uuid.uuid4().hex
        self._written: tuple[bytes, dict[str, Any]] | None = None  # the last manifest that it tried, and its stages
        self._stages: dict[str, dict[str, Any]] = {}  # by the stage's number
        self._fingerprint: str | None = None
        self.choices: dict[str, Any] = {}  # what the fit settled as it began, and keeps to in any release
        self._saved_at = time.monotonic()
        self.saves: list[str] = []  # its own, and those of the checkpoints `aside`
        self._told: set[str] = set()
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
        other = Checkpoint(self._folder.child(name), self._every, self._parameters)
        other.saves = self.saves
        return other

    def require_data(self, fingerprint: str) -> None:
        if self._stages and not fingerprint.startswith(self._fingerprint or ""):
            raise InputError(
                f"The checkpoint {self._folder.shown} was made from other data: the ids, sides, edges, weights, "
                "sequences or vectors of init differ. Give the same data, or another folder."
            )
        self._fingerprint = fingerprint

    def state_of(self, stage: int | str) -> TrainingState | None:
        if not (entry := self._stages.get(str(stage))):
            return None
        arrays, episodes = _read_arrays(self._folder, entry["tables"]), Episodes(*entry["episodes"])
        progress = entry["rounds"], entry["done"], list(entry["history"])
        return TrainingState(arrays["counts"], entry["blocks"], episodes, *progress, arrays.get("shared"))

    def first_values(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Tokens and their vectors, if it holds a `START`: a run that can't go on, but is better than none."""
        if state := self.state_of(START):
            layout = Layout(state.counts, state.blocks)
            for block in range(state.blocks):
                tokens = layout.tokens(block)
                arrays = _read_arrays(self._folder, self._stages[START]["files"][f"inputs-{block}"], len(tokens))
                yield tokens[arrays["trained"]], arrays["rows"][arrays["trained"]]

    def attach(self, stage: int, shards: ActorGroup[TrainingShard]) -> None:
        """Check that the shards can use the folder, and give them the stage's blocks if it has some."""
        entry = self._stages.get(str(stage))
        if entry or stage == 0:  # it writes a probe, and a later stage may find the disk full
            self._folder.require_shared(lambda name: shards.map(sees, self._folder, name))
        if entry:
            shards.map(_load_blocks, self._folder, entry["files"])

    def is_due(self) -> bool:
        return time.monotonic() - self._saved_at >= self._every

    def try_to_save(self, stage: int, shards: ActorGroup[TrainingShard], state: TrainingState, what_next: str) -> bool:
        """Whether it was saved. To stop for a full disk would lose the very work that a checkpoint is there to keep."""
        try:
            self._save(stage, shards, state)
        except (WorkerLost, FolderTaken):
            raise
        except Exception as error:  # each store has errors of its own
            if what_next not in self._told:
                self._told.add(what_next)
                warn(f"The checkpoint could not be saved ({error}). Any earlier save is intact. {what_next}")
            return False
        return True

    def _save(self, stage: int, shards: ActorGroup[TrainingShard], state: TrainingState) -> None:
        snapshot = f"snapshot-{uuid.uuid4().hex}"
        tables = {"counts": state.counts} | ({} if state.shared is None else {"shared": state.shared})
        self._require_sole_writer()
        if not self._written or self._written[0] != self._last_seen:
            self._write_manifest(self._stages)  # a claim, which stops any other fit that saves here
        self._tidy()  # what a crash left may be all that fills the disk
        try:
            entry = {
                "snapshot": snapshot,
                "blocks": state.blocks,
                "episodes": list(state.episodes),
                "rounds": state.rounds,
                "done": state.done,
                "history": [dict(record) for record in state.history],
                "tables": _write_arrays(self._folder, f"{snapshot}/tables.npz", tables),
                "files": dict(item for own in shards.map(_save_blocks, self._folder, snapshot) for item in own.items()),
            }
        except BaseException:
            self._folder.remove(snapshot)
            raise
        self._write_manifest({name: it for name, it in self._stages.items() if name != START} | {str(stage): entry})
        self._saved_at = time.monotonic()
        self.saves.append(snapshot)
        self._tidy()

    def _write_manifest(self, stages: dict[str, dict[str, Any]]) -> None:
        content = {"parameters": self._parameters, "choices": self.choices, "data": self._fingerprint, "stages": stages}
        versions = {"format_version": FORMAT_VERSION, "package_version": __version__, "writer": self._writer}
        manifest = json.dumps({**versions, "sha256": _hash(content), **content}).encode()
        self._require_sole_writer()
        self._written = manifest, stages
        self._folder.write(_MANIFEST, manifest)
        self._stages, self._last_seen = stages, manifest

    def _require_sole_writer(self) -> None:
        stored = self._folder.content(_MANIFEST)
        if self._written and stored == self._written[0]:  # a write may land and yet raise, as after a timeout
            self._last_seen, self._stages = self._written
        if stored not in (self._last_seen, None):
            raise FolderTaken(
                f"Another fit is writing to the checkpoint {self._folder.shown}. Give each its own folder."
            )

    def _tidy(self) -> None:
        self._require_sole_writer()
        wanted = {stage["snapshot"] for stage in self._stages.values()}
        for name in self._folder.names():
            if _OURS.fullmatch(name) and name not in wanted:
                self._folder.remove(name)
            elif _TRIAL.fullmatch(name) and wanted:
                for part in (*self._folder.child(name).names(), ""):
                    self._folder.remove(f"{name}/{part}".rstrip("/"))

    def _parse_manifest(self, stored: bytes) -> dict[str, Any]:
        try:
            manifest = json.loads(stored)
            version, made_by = manifest["format_version"], manifest["package_version"]
            if version <= FORMAT_VERSION:
                content = {key: manifest[key] for key in ("parameters", "data", "stages", *["choices"] * (version > 2))}
                if _hash(content) != manifest["sha256"]:
                    raise ValueError("its hash does not match")
                return content if version > 2 else migrated_manifest(content, self._parameters)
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


def _hash(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _write_arrays(folder: Folder, name: str, arrays: dict[str, np.ndarray]) -> FileRecord:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return folder.write(name, buffer.getbuffer())


def _read_arrays(folder: Folder, receipt: FileRecord, rows: int = 0) -> dict[str, np.ndarray]:
    with np.load(io.BytesIO(folder.read(receipt, _WAY_OUT)), allow_pickle=False) as arrays:
        return migrated_arrays(dict(arrays), rows)


def _arrays_of_blocks(shard: TrainingShard) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
    for (matrix, number), (_, rows, trained, state) in shard.blocks.items():
        arrays = {"rows": rows[:, : shard.objective.matrices[matrix].width], "trained": trained, "state": state}
        yield f"{'outputs' if matrix else 'inputs'}-{number}", arrays


def _save_blocks(shard: TrainingShard, folder: Folder, snapshot: str) -> dict[str, FileRecord]:
    return {name: _write_arrays(folder, f"{snapshot}/{name}.npz", arrays) for name, arrays in _arrays_of_blocks(shard)}


def _load_blocks(shard: TrainingShard, folder: Folder, receipts: dict[str, FileRecord]) -> None:
    for name, arrays in _arrays_of_blocks(shard):
        for kind, stored in _read_arrays(folder, receipts[name], len(arrays["rows"])).items():
            arrays[kind][:] = stored
