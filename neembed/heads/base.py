"""What all heads share: their embedding, their common parameters, and a fit's circumstances."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from neembed.base import checks
from neembed.base.errors import InputError, warn
from neembed.base.estimator import Estimator
from neembed.base.progress import Monitor, shows_progress
from neembed.embedding import Embedding
from neembed.embedding.embedding import check_embedding
from neembed.heads import training
from neembed.heads.learner import Learner, ModelState
from neembed.heads.sampling import Samples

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
        return self.e._index.positions(ids)

    def _paired(self, ids: Any, y: Any) -> Any:
        """The ids, once it is clear that `y` was not meant to be matched with them by its index."""
        ids, frames = list(ids) if isinstance(ids, Iterator) else ids, pd.Series | pd.DataFrame
        if not isinstance(y, frames) or (isinstance(ids, frames) and ids.index.equals(y.index)):
            return ids
        wanted = self._positions(ids)
        try:
            indexed = self.e._index.lookup.find(y.index)
        except InputError:  # the index holds no ids
            return ids
        if np.array_equal(wanted, indexed) or not np.array_equal(np.unique(wanted), np.unique(indexed)):
            return ids
        way_out = "Pass y.index as the ids, or y.loc[ids]."
        if not isinstance(y.index, pd.RangeIndex):  # which may number either the rows or the nodes
            raise InputError(f"y is indexed by the ids, but in another order. {way_out}")
        warn(
            f"y goes by position, but its index has the same ids in another order. Is it indexed by id? {way_out} "
            "If it is in the order of the ids, pass y.to_numpy()."
        )
        return ids

    def _warn_of_untrained(self, positions: np.ndarray) -> None:
        if len(untrained := positions[~self.e.trained[positions]]):
            first = self.e._index.ids[int(untrained[0])].as_py()
            warn(
                f"The embedding never trained {len(untrained):,} of these {len(positions):,} nodes, such as {first!r}, "
                "so their vectors say nothing about them. e.ids[e.trained] has the ids of the trained nodes."
            )

    def _settings(self, **own: Any) -> training.HeadSettings:
        return training.HeadSettings(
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
        self,
        learner: Learner,
        state: ModelState,
        samples: Samples,
        settings: training.HeadSettings,
        progress: Progress,
        mend: training.Mend | None = None,
    ) -> None:
        with closing(Monitor(type(self).__name__, shows_progress(progress), ())) as monitor:
            self._weights, history = training.train(self.e._table, learner, state, samples, settings, monitor, mend)
        self._learner, self._dim, self.history_ = learner, self.e.dim, pd.DataFrame(history)

    def _require_fitted(self) -> None:
        if not hasattr(self, "history_"):
            raise InputError(f"This {type(self).__name__} has not been fitted. Call fit first.")

    def _predict(self, ids: Any, finish: Callable[[np.ndarray], Any]) -> list[Any]:
        positions = self._positions(ids)
        if self.e.dim != self._dim:
            raise InputError(f"The head was fitted on vectors of {self._dim} numbers, not {self.e.dim}. Fit it again.")
        self._warn_of_untrained(positions)
        return self._predict_at(positions, finish)

    def _predict_at(self, positions: np.ndarray, finish: Callable[[np.ndarray], Any]) -> list[Any]:
        return training.predict(self.e._table, self._learner, self._weights, positions, finish)
