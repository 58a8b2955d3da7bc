"""The progress bar and the callbacks. They outlive a lost worker, after which some episodes are trained again."""

import logging
import sys
from collections.abc import Callable, Sequence
from typing import Any, TextIO

import numpy as np

from neembed.base import checks

Callback = Callable[[dict[str, Any]], Any]


def shows_progress(progress: Any) -> bool:
    """By a user's `progress` argument."""
    if checks.choice("progress", progress, (True, False, "auto")) != "auto":
        return bool(progress)
    return _in_notebook() or (sys.stderr is not None and sys.stderr.isatty())


def _in_notebook() -> bool:
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    return hasattr(shell, "kernel")


def _stream() -> TextIO:
    """Jupyter paints standard error red, as if something had gone wrong."""
    return sys.stdout if _in_notebook() else sys.stderr


class Monitor:
    def __init__(self, label: str, show: bool, callbacks: Sequence[Callback]) -> None:
        self._label, self._show, self._callbacks = label, show, callbacks
        self.stages = 1  # of the fit
        self._bar: Any = None
        self._told = (0, 0)  # the last (stage, episodes done) that the callbacks saw
        self._stop_at: tuple[int, int] | None = None

    def aside(self, label: str) -> "Monitor":
        """For a fit on the way to this one. The callbacks do not hear of it."""
        return Monitor(label, self._show, [])

    def note(self, text: str) -> None:
        if self._show:
            if self._bar is not None:
                self._bar.clear()  # the next advance draws it again, below the note
            print(text, file=_stream())
        else:
            logging.getLogger("neembed").info(text)

    def advance(self, done: float, loss: float | None = None, stage: int = 0) -> None:
        """`done` is the share of the stage."""
        if not self._show:
            return
        done = (stage + done) / self.stages
        if self._bar is None:
            # The text bar also works in a notebook, with no widgets to install.
            from tqdm import tqdm

            quiet_tqdm = type("tqdm", (tqdm,), {"monitor_interval": 0})  # its monitor thread would never end
            bar = "{bar:30}" if _in_notebook() else "{bar}"  # a notebook has no width to fill
            layout = "{desc} {percentage:3.0f}%|" + bar + "| {elapsed} gone, {remaining} left{postfix}"
            self._bar = quiet_tqdm(
                desc=self._label, total=1, initial=done, bar_format=layout, smoothing=0, miniters=0, file=_stream()
            )
        if loss is not None:
            self._bar.set_postfix_str(f"loss {loss:.3f}", refresh=False)
        self._bar.n = min(done, 1)
        self._bar.update(0)

    def episode_ended(self, stage: int, done: int, record: dict[str, Any]) -> None:
        if (stage, done) > self._told:
            self._told = stage, done
            answers = [callback(dict(record)) for callback in self._callbacks]
            if any(answer is True or answer is np.True_ for answer in answers):
                self._stop_at = self._told

    def stops_at(self, stage: int, done: int) -> bool:
        return self._stop_at is not None and (stage, done) >= self._stop_at

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
