"""What all heads share: their embedding, their common parameters, and a fit's circumstances."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse, vstack

from neembed.base import checks
from neembed.base.errors import InputError
from neembed.base.estimator import Estimator
from neembed.base.ids import may_number_rows, refuse_row_numbers
from neembed.base.progress import Monitor, shows_progress
from neembed.embedding import Embedding, contents_of
from neembed.embedding.index import listed_for
from neembed.embedding.origin import space_to_join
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

    @property
    def embedding_(self) -> Embedding:
        """The vectors that a fitted model uses. Set it to others in the same space, as after a refresh, to use those.

        With `fine_tune=True` they are the model's own tuned copy, in a new space. `e` is never changed.
        """
        if "embedding_" not in vars(self):
            raise AttributeError("embedding_")
        return vars(self)["embedding_"]

    @embedding_.setter
    def embedding_(self, e: Embedding) -> None:
        old, new = contents_of(self.embedding_), contents_of(e)
        if old.dim != new.dim or space_to_join(old.parameters, old.table) != space_to_join(new.parameters, new.table):
            raise InputError(
                f"These vectors are not known to be in the space that this {type(self).__name__} learnt, so its "
                "answers could be wrong. Refresh its own embedding_ with init, align them to that, or fit it again."
            )
        self._use(e)

    def _use(self, e: Embedding) -> None:
        vars(self)["embedding_"] = e

    def _settings(self, **own: Any) -> training.HeadSettings:
        return training.HeadSettings(
            update=checks.choice("update", self.update, ("sum", "average", "async")),
            partitions=checks.whole_number("partitions", self.partitions, 1, 4096),
            epochs=checks.whole_number("epochs", self.epochs, 1, 10**6),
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
        return contents_of(self.e).take(random.choice(positions, count, replace=False))

    def _train(
        self,
        e: Embedding,
        learner: Learner,
        state: ModelState,
        samples: Samples,
        settings: training.HeadSettings,
        progress: Progress,
        blank: np.ndarray,
        mend: training.Mend | None = None,
    ) -> None:
        """`blank` is the learner's output for an untrained node, as a batch of one."""
        table = contents_of(e).table
        with closing(Monitor(type(self).__name__, shows_progress(progress), ())) as monitor:
            self._weights, history = training.train(table, learner, state, samples, settings, monitor, mend)
        # An earlier fit's copy is not closed, since the caller may hold it. It is freed with its last reference.
        self._use(e)
        self._learner, self._blank, self.history_ = learner, blank, pd.DataFrame(history)

    def _fitted_positions(self, ids: Any, y: Any = None) -> np.ndarray:
        if not hasattr(self, "history_"):
            raise InputError(f"This {type(self).__name__} has not been fitted. Call fit first.")
        return positions_of(self.embedding_, ids, y)

    def _predict(self, positions: np.ndarray, finish: Callable[[np.ndarray], Any]) -> Any:
        """`finish` of the outputs, with a row for each position. No untrained row is read."""
        table, is_trained = contents_of(self.embedding_).table, self.embedding_.trained[positions]
        parts = training.predict(table, self._learner, self._weights, positions[is_trained], finish)
        join = partial(vstack, format="csr") if issparse(parts[0]) else np.concatenate
        if is_trained.all():
            return join(parts)
        return join([finish(self._blank), *parts])[np.cumsum(is_trained) * is_trained]


def positions_of(e: Embedding, ids: Any, y: Any = None) -> np.ndarray:
    """`y` goes by position, so refuse one that may have been meant to go by its index."""
    contents, frames = contents_of(e), pd.Series | pd.DataFrame
    refuse_row_numbers(ids, "ids")
    is_column = getattr(ids, "shape", ())[1:] == (1,)  # as scikit-learn's tools like their X
    positions = contents.positions(np.asarray(ids)[:, 0] if is_column else ids)
    if not isinstance(y, frames) or (isinstance(ids, frames) and ids.index.equals(y.index)):
        return positions
    try:
        indexed = contents.nodes.find(listed_for(contents.nodes, y.index))
    except InputError:  # the index holds no ids
        return positions
    is_given = np.isin(indexed, positions)
    if len(indexed) != len(positions) or not np.any(is_given & (indexed != positions)):
        return positions
    if may_number_rows(y.index):
        # The row numbers of a fold overlap with integer ids by chance, so only the very same set is suspect.
        is_suspect = np.array_equal(np.unique(positions), np.unique(indexed))
        by_id = "If its index holds ids and does not just number the rows, name it, as in y.rename_axis('id')."
    else:
        is_suspect, by_id = is_given.mean() > 0.5, "To go by id, pass y.loc[ids], or give y.index as the ids."
    if is_suspect:
        raise InputError(
            "y goes by position, but its index has these ids in another order. If y is in the order of the ids, pass "
            f"y.to_numpy(). {by_id}"
        )
    return positions
