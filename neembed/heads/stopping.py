"""When a head has trained enough, and which epoch's weights it keeps."""

import numpy as np

_MIN_HELD_OUT = 20  # the loss of fewer nodes can be lowest before anything is learnt


class Stopping:
    """It follows the training cost and keeps the last weights, unless validation shows an earlier epoch to be better.

    The mean loss of n nodes has a standard error of roughly itself over √n. A rise of up to `doubt` of those is chance.
    """

    def __init__(self, tolerance: float, doubt: float) -> None:
        self._tolerance, self._doubt = tolerance, doubt
        self._marks = {"cost": np.inf, "validation": np.inf}
        self._least_loss = np.inf
        self.kept = self._best = np.empty(0, np.float32)
        self.waited = 0  # epochs since the last progress

    def note(self, weights: np.ndarray, cost: float, validation_loss: float, held_out: int) -> None:
        self.kept, progress = weights, self._fell("cost", cost)
        if held_out >= _MIN_HELD_OUT:
            if validation_loss < self._least_loss:
                self._least_loss, self._best = validation_loss, weights
            if validation_loss > self._least_loss * (1 + self._doubt / held_out**0.5):
                self.kept, progress = self._best, False
            progress |= self._fell("validation", validation_loss)
        self.waited = 0 if progress else self.waited + 1

    def _fell(self, name: str, value: float) -> bool:
        if fell := bool(value < self._marks[name] * (1 - self._tolerance)):
            self._marks[name] = value
        return fell
