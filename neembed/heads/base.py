"""What all heads share: their embedding, their common parameters, and a fit's circumstances."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from neembed import checks
from neembed.embedding import Embedding
from neembed.embedding.embedding import check_embedding
from neembed.errors import InputError
from neembed.estimator import Estimator
from neembed.heads import training
from neembed.heads.learner import Learner, State
from neembed.heads.sampling import Samples
from neembed.training.monitor import Monitor, is_interactive

Progress = bool | Literal["auto"]

_SAMPLE_ROWS = 4096


@dataclass(eq=False, repr=False)
class Head(Estimator):
    e: Embedding
    _: KW_ONLY
    update: Literal["sum", "average", "async"] = "sum"
    sample_fraction: float = 1.0
    partitions: int = 8
    epochs: int = 200
    patience: int | None = 10
    seed: int = 0

    def __sklearn_clone__(self) -> Self:
        """scikit-learn would copy the embedding."""
        return type(self)(**self.get_params())

    def _positions(self, ids: Any) -> np.ndarray:
        check_embedding(self.e)
        if getattr(ids, "shape", ())[1:] == (1,):  # one column, as scikit-learn's tools like their X
            ids = np.asarray(ids)[:, 0]
        return self.e._catalog.positions(ids)

    def _require_same_order(self, ids: Any, y: Any) -> None:
        """`y` goes by position. A Series that is indexed by the same ids in another order was surely meant by id."""
        if not isinstance(y, pd.Series | pd.DataFrame) or isinstance(y.index, pd.RangeIndex):
            return
        if hasattr(ids, "__len__") and not (isinstance(ids, pd.Series | pd.DataFrame) and ids.index.equals(y.index)):
            wanted, indexed = ([str(id) for id in side] for side in (self.e.ids[self._positions(ids)], y.index))
            if wanted != indexed and set(wanted) == set(indexed):
                raise InputError(
                    "y is indexed by the ids, but in another order. Pass y.index as the ids, or y.loc[ids]."
                )

    def _settings(self, **own: Any) -> training.Settings:
        return training.Settings(
            update=checks.choice("update", self.update, ("sum", "average", "async")),
            partitions=checks.whole_number("partitions", self.partitions, 1, 4096),
            epochs=checks.whole_number("epochs", self.epochs, 1),
            patience=None if self.patience is None else checks.whole_number("patience", self.patience, 1),
            **own,
        )

    def _samples(self, positions: np.ndarray, targets: Any = None, **own: Any) -> Samples:
        if not (fraction := checks.number("sample_fraction", self.sample_fraction, 0, 1)):
            raise InputError("sample_fraction=0 leaves nothing to train on. Use a share above 0, such as 0.1.")
        return Samples(positions, targets, checks.whole_number("seed", self.seed, 0), fraction, **own)

    def _some_rows(self, positions: np.ndarray, random: np.random.Generator, least: int = 0) -> np.ndarray:
        """The only vectors that a fit brings to the caller."""
        count = min(len(positions), max(least, _SAMPLE_ROWS))
        return self.e._take(random.choice(positions, count, replace=False))

    def _train(
        self, learner: Learner, state: State, samples: Samples, settings: training.Settings, progress: Progress
    ) -> None:
        choice = checks.choice("progress", progress, (True, False, "auto"))
        show = is_interactive() if choice == "auto" else bool(choice)
        with closing(Monitor(type(self).__name__, show, ())) as monitor:
            self._weights, history = training.train(self.e._store, learner, state, samples, settings, monitor)
        self._learner, self._dim, self.history_ = learner, self.e.dim, pd.DataFrame(history)

    def _require_fitted(self) -> None:
        if not hasattr(self, "history_"):
            raise InputError(f"This {type(self).__name__} has not been fitted. Call fit first.")

    def _predict(self, ids: Any, finish: Callable[[np.ndarray], Any]) -> list[Any]:
        positions = self._positions(ids)
        if self.e.dim != self._dim:
            raise InputError(f"The head was fitted on vectors of {self._dim} numbers, not {self.e.dim}. Fit it again.")
        return training.predict(self.e._store, self._learner, self._weights, positions, finish)
