"""A large value that tasks name but do not carry. Dask would drop its own replicas whenever they were idle."""

import uuid
import weakref
from typing import Any, ClassVar, Generic

from neembed.runtime.interface import T


class Broadcast(Generic[T]):
    """It pickles as a name. Each process that runs its tasks is given the value once, to `install`."""

    _installed: ClassVar[weakref.WeakValueDictionary[str, Any]] = weakref.WeakValueDictionary()

    def __init__(self, value: T) -> None:
        self._name = uuid.uuid4().hex
        self._held = self.install(value)

    def install(self, value: T) -> T:
        """Let this process's tasks find the value, for as long as the caller keeps what is returned."""
        return self._installed.setdefault(self._name, value)

    @property
    def value(self) -> T:
        return self._installed[self._name]

    def __getstate__(self) -> dict[str, str]:
        return {"_name": self._name}
