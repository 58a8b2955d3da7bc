"""The classifier and the regressor."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from neembed.base import checks
from neembed.base.digest import digest
from neembed.base.errors import InputError, warn
from neembed.base.memory import require_memory
from neembed.base.pieces import first_ids
from neembed.embedding import contents_of, embedding_of
from neembed.embedding.index import Id, is_collection
from neembed.heads.base import Head, Progress, positions_of
from neembed.heads.learner import Scaling
from neembed.heads.losses import Loss, ManyLabels, OneLabel, SquaredError, r_squared
from neembed.heads.network import Network
from neembed.heads.sampling import starting_stream
from neembed.heads.targets import label_lists, read_labels, read_numbers
from neembed.heads.training import HeadSettings
from neembed.table import TableShard

_TOLERANCE = 1e-3
_MIN_BATCHES = 4
_RATE, _HIDDEN_RATE = 0.03, 0.01
_DOUBT = 2.0  # where only the last layer is trained: the penalty restrains it better than a lucky epoch does


@dataclass(kw_only=True, eq=False, repr=False)
class _Supervised(Head):
    hidden: Sequence[int] = ()
    train_hidden: bool = True
    fine_tune: bool = False
    validation_fraction: float = 0.1
    redraw_validation: bool = False
    learning_rate: float | None = None
    penalty: float = 1.0
    batch_size: int | None = None

    def _fit(self, positions: np.ndarray, targets: Any, loss: Loss, bias: np.ndarray, progress: Progress) -> None:
        hidden = self._hidden()
        train_hidden, redraw = checks.flags(train_hidden=self.train_hidden, redraw_validation=self.redraw_validation)
        settings = self._descent(is_deep=bool(hidden) and train_hidden)
        order = np.argsort(positions, kind="stable")  # so that the order of the ids changes nothing
        if not len(order := order[self.e.trained[positions[order]]]):
            raise InputError("The embedding trained none of these nodes. Give some of e.ids[e.trained].")
        positions, targets = positions[order], targets[order]
        penalty = checks.number("penalty", self.penalty, 0, 1e12) / len(positions)
        if (validation := checks.number("validation_fraction", self.validation_fraction, 0, 1)) == 1:
            raise InputError("validation_fraction=1 leaves nothing to train on. Use a share below 1, such as 0.1.")
        if settings.fine_tune and len(repeats := np.flatnonzero(np.diff(positions) == 0)):
            repeated = contents_of(self.e).nodes.ids[int(positions[repeats[0]])].as_py()
            raise InputError(f"The id {repeated!r} is repeated, but fine_tune needs each node once. Drop the repeats.")
        classes = targets if isinstance(loss, OneLabel) else None
        samples = self._samples(
            positions, targets, validation_fraction=validation, redraw_validation=redraw, classes=classes
        )
        random = starting_stream(samples.seed)
        scaling = Scaling.of(self._some_rows(positions, random))
        network = Network((self.e.dim, *hidden, len(bias)), loss, scaling, train_hidden, penalty)
        # The server holds a push from every partition, which at most is the weights and Adam's two moments.
        needed = 4 * network.size * 3 * (settings.partitions + 3)
        require_memory(
            needed, f"A model with {network.size:,} weights", "Use smaller hidden layers or fewer partitions."
        )
        e, blank = self.e, bias[None].astype(np.float32)
        with ExitStack() as unless_done:
            if settings.fine_tune:
                table = unless_done.enter_context(closing(contents_of(e).table.zeros_like()))
                table.group.map(_copy, contents_of(e).table.group.colocated())
                e = embedding_of(replace(contents_of(e), table=table))
            self._train(e, network, network.start(random, bias), samples, settings, progress, blank)
            unless_done.pop_all()
        self._loss = loss
        if settings.fine_tune:  # named after the weights, since a sample of the rows may miss all that moved
            self._use(embedding_of(contents_of(e).noting({"space": digest(self._weights)[:16]})))

    def _outputs(self, ids: Any, method: str | None = None, y: Any = None) -> Any:
        """As they are, or as this method of the loss turns them."""
        positions, e = self._fitted_positions(ids, y), self.embedding_
        if len(untrained := positions[~e.trained[positions]]):
            warn(
                f"The embedding never trained {len(untrained):,} of these {len(positions):,} nodes, such as "
                f"{first_ids(e.ids[untrained])}, so their predictions are those of y's overall shares or mean."
            )
        return self._predict(positions, getattr(self._loss, method) if method else np.asarray)

    def _hidden(self) -> list[int]:
        widths: Any = [self.hidden] if isinstance(self.hidden, Integral) else self.hidden
        if not is_collection(widths):
            raise InputError(f"hidden must list the layers' widths, such as (64,), or () for none, not {widths!r}.")
        return [checks.whole_number("Each width in hidden", width, 1) for width in widths]

    def _descent(self, is_deep: bool) -> HeadSettings:
        usual_rate, doubt = (_HIDDEN_RATE, 0) if is_deep else (_RATE, _DOUBT)
        rate, size = self.learning_rate, self.batch_size
        return self._settings(
            tolerance=_TOLERANCE,
            doubt=doubt,
            learning_rate=usual_rate if rate is None else checks.number("learning_rate", rate, 1e-30, 1e30),
            batch_size=None if size is None else checks.whole_number("batch_size", size, 1),
            min_batches=_MIN_BATCHES,
            fine_tune=checks.flags(fine_tune=self.fine_tune)[0],
        )


def _copy(result: TableShard, source: TableShard) -> None:
    result.block.rows[:] = source.block.rows


class NodeClassifier(_Supervised):
    """Predicts a node's label, or its labels, from its vector in `e`. It trains where the vectors are.

    hidden: the widths of ReLU layers. With none, this is logistic regression.
    train_hidden: with False, the hidden layers stay random.
    update: "sum" adds the partitions' gradients into one step, "average" lets each partition step alone and averages
        the weights, and "async" steps with each gradient as it comes. Only "async" can differ from run to run.
    fine_tune: also train the vectors of the nodes that are trained on, in a copy of `e`.
    sample_fraction: the share of the training nodes that each epoch draws.
    validation_fraction: the share of the nodes that is held out, to stop when the model overfits. They are not learnt
        from, so with few labels use 0.
    redraw_validation: hold out other nodes in each epoch.
    partitions: how many parts an epoch's nodes are cut into, whatever the workers.
    epochs, patience: stop after `epochs`, or after `patience` of them without progress. None never stops early.
    learning_rate: Adam's, at the start. None is 0.03, or 0.01 if hidden layers are trained.
    penalty: the strength of the L2 penalty, against the loss summed over all nodes.
    batch_size: the most nodes that a partition takes at once. None picks by their number.

    Nodes that `e` never trained are not learnt from, and are predicted from the shares of the labels alone. The
    vectors are centred and scaled first, so their units do not matter.

    Attributes:
        history_: A row for each `epoch`: its `samples`, `loss` and `accuracy` (or `rmse` and `r2`, or `inertia`), the
            same as `validation_loss` and so on, `staleness` with "async", and the seconds of each phase.
    """

    def fit(self, ids: Iterable[Id], y: Any, *, progress: Progress = "auto") -> Self:
        """Train, and set `classes_` and `history_`.

        `y` has a label for each id, or a list of labels for each, or is a table of 0 and 1 with a column per label.
        It goes by position, even if it is a Series.
        """
        positions = positions_of(self.e, ids, y)
        form, classes, targets = read_labels(y, len(positions))
        if len(classes) < (2 if form == "single" else 1):
            found = f"only the class {classes.tolist()[0]!r}" if len(classes) else "no label"
            raise InputError(f"y has {found}, so there is nothing to tell apart. Give nodes of two classes or more.")
        loss: OneLabel | ManyLabels
        if form == "single":
            loss, bias = OneLabel(), np.log(np.bincount(targets) / len(positions))
        else:
            counts = targets.sum(axis=0)
            loss, bias = ManyLabels(), np.log((counts + 0.5) / (len(positions) - counts + 0.5))
        self._fit(positions, targets, loss, bias, progress)
        self._form, self.classes_ = form, classes
        return self

    def predict(self, ids: Iterable[Id]) -> np.ndarray:
        """Each node's likeliest class, or its labels that are more likely than not, in the form that `y` had."""
        return self._decide(ids)

    def _decide(self, ids: Any, y: Any = None) -> np.ndarray:
        decided = self._outputs(ids, "decide", y)
        if self._form == "single":
            return self.classes_[decided]
        return label_lists(decided, self.classes_) if self._form == "lists" else decided.astype(np.int8).toarray()

    def predict_proba(self, ids: Iterable[Id]) -> np.ndarray:
        """A row for each id, with the probability of each of `classes_`."""
        return self._outputs(ids, "probabilities")

    def decision_function(self, ids: Iterable[Id]) -> np.ndarray:
        """The logits behind `predict_proba`. With one of two classes for each node, the log-odds of `classes_[1]`."""
        logits = self._outputs(ids)
        return logits[:, 1] - logits[:, 0] if self._form == "single" and len(self.classes_) == 2 else logits

    def score(self, ids: Iterable[Id], y: Any) -> float:
        """The accuracy. A node with several labels counts only if exactly those are predicted."""
        predicted = self._decide(ids, y)
        form, classes, targets = read_labels(y, len(predicted))
        if form != self._form or (form == "table" and len(classes) != len(self.classes_)):
            wanted = {"single": "one label", "lists": "a list of labels", "table": f"{len(self.classes_)} flags"}
            raise InputError(f"y must have {wanted[self._form]} for each id, as it had in fit.")
        if form == "table":
            return float(np.mean((predicted == targets.toarray()).all(axis=1)))
        if len(classes) and isinstance(classes[0], str) != isinstance(self.classes_[0], str):
            given, known = classes[:1].tolist()[0], self.classes_[:1].tolist()[0]
            raise InputError(
                f"y has labels such as {given!r}, but the classes are such as {known!r}. Strings never equal numbers, "
                "so convert y to the type that it had in fit."
            )
        if form == "single":
            return float(np.mean(predicted.astype(object) == classes.astype(object)[targets]))
        pairs = zip(predicted, label_lists(targets, classes), strict=True)
        return float(np.mean([set(ours) == set(theirs) for ours, theirs in pairs]))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags  # only scikit-learn calls this

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags(multi_label=True))


class NodeRegressor(_Supervised):
    """Predicts a number, or several, from a node's vector in `e`. The parameters are those of `NodeClassifier`."""

    def fit(self, ids: Iterable[Id], y: Any, *, progress: Progress = "auto") -> Self:
        """Train, and set `history_`. `y` has a number, or a row of numbers, for each id."""
        positions = positions_of(self.e, ids, y)
        values = read_numbers(y, len(positions))
        columns = values.reshape(len(values), -1)
        loss = SquaredError.of(columns)
        self._fit(positions, loss.standardised(columns), loss, np.zeros(columns.shape[1]), progress)
        self._shape = values.shape[1:]
        return self

    def predict(self, ids: Iterable[Id]) -> np.ndarray:
        """A number for each id, or a row of numbers if `y` had rows."""
        return self._outputs(ids, "decide").reshape(-1, *self._shape)

    def score(self, ids: Iterable[Id], y: Any) -> float:
        """R², averaged over the outputs."""
        predicted = self._outputs(ids, "decide", y)
        values = read_numbers(y, len(predicted)).reshape(len(predicted), -1)
        if values.size != predicted.size:
            raise InputError(f"y has {values.shape[1]} numbers for each id, but had {predicted[0].size} in fit.")
        errors = np.square(values - predicted.reshape(values.shape)).sum(axis=0)
        return r_squared(errors, values.var(axis=0) * len(values))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags, Tags, TargetTags  # only scikit-learn calls this

        return Tags("regressor", TargetTags(required=True, multi_output=True), regressor_tags=RegressorTags())
