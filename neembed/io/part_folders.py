"""A folder of Parquet parts, which shards write, and a manifest that names them.

Writing the manifest is the one step that replaces such a folder. Other programs ignore it, and read every visible
part. So for as long as those are not one whole result, a marker lies among them that no reader of Parquet can open.

A claim holds the token of the one writer that may go on. A later writer takes it over, as the earlier may be dead.
"""

import json
import os
import posixpath
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from neembed.base.errors import InputError
from neembed.io.folders import Folder, sees
from neembed.io.outputs import Draft, FilePath, Outputs, check_target, hidden_beside, writing_errors_explained
from neembed.runtime import ActorGroup
from neembed.version import __version__

MANIFEST = "_manifest.json"
_CLAIM = ".neembed-writer.tmp"
_MARKER = re.compile(r"UNFINISHED-[0-9a-f]{12}\.parquet")  # it sorts before the parts, so readers open it first
_MARKER_TEXT = b"neembed has not finished writing this folder. If it was stopped, write the folder again.\n"
_HIDDEN = re.compile(r"\.neembed-[0-9a-f-]+\.tmp|\.neighbors-\d+-[0-9a-f]{12}\.parquet")


class PartLayout(NamedTuple):
    prefix: str
    digits: int
    is_bare: bool  # nothing stays beside the parts, not even the manifest, so Polars reads the folder by its name

    def is_part(self, name: str) -> bool:
        return bool(re.fullmatch(rf"{self.prefix}-\d+-[0-9a-f]{{12}}\.parquet", name))


class Part(NamedTuple):
    name: str
    rows: int
    bytes: int


def check_folder(folder: Folder, layout: PartLayout, overwrite: bool) -> None:
    """Raise `InputError` now, before a long job, if `write_parts` would refuse this folder after it."""
    _require_free(folder, layout, overwrite)
    if missing := folder.missing_folders():  # an empty folder would pass for an empty result, so none is made
        with writing_errors_explained(folder.shown):
            (probe := Path(hidden_beside(missing[-1].as_posix()))).mkdir()
            probe.rmdir()
    else:
        folder.require_shared(lambda _name: [])


def write_parts(
    outputs: Outputs,
    path: FilePath,
    layout: PartLayout,
    header: dict[str, Any],
    group: ActorGroup,
    write: Callable[..., int],
    calls: Iterable[tuple[int, tuple]],
) -> None:
    """Each of `calls` has a shard's index and arguments. `write(shard, file, *arguments)` returns the part's rows."""
    folder = Folder(path, outputs.storage_options)
    is_empty = not _require_free(folder, layout, outputs.overwrite)
    outputs.add(draft := _FolderDraft(folder, layout, outputs.overwrite), folder.settings)
    with draft.clashes_explained():
        with writing_errors_explained(folder.shown):
            draft.claim(is_empty)
        folder.require_shared(lambda name: group.map(sees, folder, name))
        sizes = group.map_each(
            _write_part, ((shard, (folder, draft.token, draft.next_part(), write, own)) for shard, own in calls)
        )
        parts = [Part(name, *size)._asdict() for name, size in zip(draft.parts, sizes, strict=True)]
        manifest = {**header, "package_version": __version__, "rows": sum(rows for rows, _ in sizes), "parts": parts}
        with folder.connect() as draft.filesystem, draft.writing(folder.like and folder.path_of(folder.like)) as file:
            file.write(json.dumps(manifest, indent=1).encode())


class _FolderDraft(Draft):
    """The manifest's draft, which brings the parts with it."""

    def __init__(self, folder: Folder, layout: PartLayout, overwrite: bool) -> None:
        with folder.connect() as filesystem:
            super().__init__(filesystem, folder.path_of(MANIFEST), posixpath.join(folder.shown, MANIFEST), overwrite)
        self.is_upload &= not overwrite  # a later writer can't take an upload away
        self.token = uuid.uuid4().hex[:12]
        self.parts: dict[str, str] = {}  # each one's name, and the name that it is written under
        self._folder, self._layout, self._marker = folder, layout, f"UNFINISHED-{self.token}.parquet"
        self._made, self._replaced = folder.missing_folders(), list[str]()
        self._has_claimed = self._is_marked = False

    def claim(self, is_empty: bool) -> None:
        """An earlier writer either has landed by the end of this, or has lost the drafts that it would land."""
        folder = self._folder
        if is_empty:
            self._mark()
        folder.write(_CLAIM, self.token.encode())
        self._has_claimed = True
        for name in filter(_HIDDEN.fullmatch, self._earlier_names()):
            folder.remove(name)
        names = self._earlier_names()
        if _has_result(names, self._layout) and not self.overwrite:
            raise _exists(folder)
        parts = list(filter(self._layout.is_part, names))
        self._replaced = [*parts, *filter(_MARKER.fullmatch, names)]
        if folder.is_local and parts:  # the most private
            folder.like = min(parts, key=lambda name: (os.stat(folder.path_of(name)).st_mode & 0o77).bit_count())
            check_target(self.filesystem, folder.path_of(folder.like), f"A part of {folder.shown}", overwrite=True)

    def next_part(self) -> str:
        """Beside a whole result it stays hidden, so that the old one can be read until the new one is complete."""
        name = f"{self._layout.prefix}-{len(self.parts):0{self._layout.digits}}-{self.token}.parquet"
        self.parts[name] = name if self._is_marked else f".neembed-{self.token}-{len(self.parts)}.tmp"
        return self.parts[name]

    def prepare(self) -> None:
        with self.clashes_explained():
            self._require_claim()
            if not self._is_marked:
                self._mark()
                with ThreadPoolExecutor(16, "neembed") as pool:  # on an object store, each is a copy
                    list(pool.map(self._folder.rename, self.parts.values(), self.parts))
            super().prepare()

    def land(self) -> None:
        with self.clashes_explained():
            super().land()

    def clear(self) -> None:
        """Remove the result that lost. The manifest is asked, since an error can come just after it has landed."""
        super().clear()
        folder, names = self._folder, self._folder.names()
        holds_claim = _holds_claim(folder, self.token)
        self.has_landed |= self.token.encode() in (folder.content(MANIFEST) or b"")
        if self.has_landed:
            losers = self._replaced + [MANIFEST] * (self._layout.is_bare and holds_claim)
        else:
            losers = [name for name in folder.names() if self.token in name and name != self._marker]
        for name in [*losers, self._marker]:
            folder.remove(name)
            if folder.has(name):
                raise InputError(f"Cannot remove {name} from {folder.shown}. Remove it, and write the folder again.")
        for name in [*filter(_HIDDEN.fullmatch, names), _CLAIM] if holds_claim else []:
            folder.remove(name)
        for path in self._made:
            with suppress(OSError):  # it is in use, or was never made
                path.rmdir()

    @contextmanager
    def clashes_explained(self) -> Iterator[None]:
        """Another writer shows as a file that has gone, in each store's own words."""
        try:
            yield
        except Exception:
            clash = None
            with suppress(Exception):
                if not self.overwrite and self._folder.has(MANIFEST):
                    clash = _exists(self._folder)
                elif self._has_claimed and not _holds_claim(self._folder, self.token):
                    clash = _taken(self._folder)
            if clash:
                raise clash from None
            raise

    def _mark(self) -> None:
        if self._made:  # the folder appears with its marker, since an empty one would pass for an empty result
            hidden = Path(hidden_beside(self._folder.root))
            try:
                hidden.mkdir(parents=True)
                (hidden / self._marker).write_bytes(_MARKER_TEXT)
                with suppress(OSError):  # another writer has made it
                    hidden.rename(self._folder.root)
            finally:
                shutil.rmtree(hidden, ignore_errors=True)
        if not self._folder.has(self._marker):
            self._folder.write(self._marker, _MARKER_TEXT)
        self._is_marked = True

    def _earlier_names(self) -> list[str]:
        """None is a later writer's, because the claim still holds after they are listed."""
        names = [name for name in self._folder.names() if self.token not in name]
        self._require_claim()
        return names

    def _require_claim(self) -> None:
        if not _holds_claim(self._folder, self.token):
            raise _taken(self._folder)


def _write_part(
    shard: object, folder: Folder, token: str, name: str, write: Callable[..., int], arguments: tuple
) -> tuple[int, int]:
    """Its rows and bytes. A task can outlive its job, so it leaves a file only while the claim holds."""
    if not _holds_claim(folder, token):
        raise _taken(folder)
    try:
        with folder.create(name) as file:
            return write(shard, file, *arguments), file.tell()
    finally:
        if not _holds_claim(folder, token):
            folder.remove(name)


def _holds_claim(folder: Folder, token: str) -> bool:
    return folder.content(_CLAIM) == token.encode()


def _require_free(folder: Folder, layout: PartLayout, overwrite: bool) -> list[str]:
    """Returns the parts that are there."""
    with writing_errors_explained(folder.shown), folder.connect() as filesystem:
        if filesystem.isfile(folder.root):
            raise InputError(f"{folder.shown} is a file. Give a folder, or a file name that ends in .parquet.")
        names = folder.names()
    # An object store may list the folder itself.
    visible = [name for name in names if not name.startswith((".", "_")) and name != posixpath.basename(folder.root)]
    parts, markers = list(filter(layout.is_part, visible)), list(filter(_MARKER.fullmatch, visible))
    if (others := sorted({*visible} - {*parts, *markers})) and (layout.is_bare or not parts):
        raise InputError(
            f"The folder {folder.shown} holds other files, such as {others[0]}, which readers would take for parts. "
            "Give a new or empty folder, or a file name that ends in .parquet."
        )
    if _has_result(names, layout) and not overwrite:
        raise _exists(folder)
    return parts


def _has_result(names: list[str], layout: PartLayout) -> bool:
    """What an unfinished write left is none, and needs no `overwrite`."""
    return MANIFEST in names or (any(map(layout.is_part, names)) and not any(map(_MARKER.fullmatch, names)))


def _exists(folder: Folder) -> InputError:
    return InputError(
        f"{folder.shown} already exists, and holds a result. Choose another name, or replace it with overwrite=True "
        "(--overwrite)."
    )


def _taken(folder: Folder) -> InputError:
    return InputError(f"Another program began to write to {folder.shown}. Give each its own folder.")
