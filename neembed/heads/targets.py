"""Read a user's `y`: labels for a classifier, numbers for a regressor."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import csr_array, issparse

from neembed.base.errors import InputError
from neembed.embedding.index import is_collection

Form = Literal["single", "lists", "table"]


class Labels(NamedTuple):
    form: Form
    classes: np.ndarray
    targets: Any  # for "single" the number of each class, else a sparse table of flags


def read_labels(y: Any, count: int) -> Labels:
    y = _as_array(y, count)
    if y.ndim == 2:
        return Labels("table", np.arange(y.shape[1]), _flags(y))
    if y.dtype != object or not any(map(is_collection, y)):
        classes, codes = _numbered(y, np.arange(count))
        return Labels("single", classes, codes)
    lists = [list(labels) if is_collection(labels) and not isinstance(labels, Mapping) else [labels] for labels in y]
    owners = np.repeat(np.arange(count), list(map(len, lists)))
    classes, codes = _numbered(np.fromiter((label for labels in lists for label in labels), object), owners)
    return Labels("lists", classes, csr_array((np.ones(len(codes), bool), (owners, codes)), (count, len(classes))))


def label_lists(flags: csr_array, classes: np.ndarray) -> np.ndarray:
    """An object array with a list of labels for each row."""
    labels = classes[flags.indices].tolist()
    return np.fromiter(map(labels.__getitem__, map(slice, flags.indptr[:-1], flags.indptr[1:])), object)


def read_numbers(y: Any, count: int) -> np.ndarray:
    """A float64 array, with one or two axes as `y` has."""
    shape, y = getattr(y, "shape", ()), _as_array(y, count)
    try:
        if issparse(y) or y.dtype.kind not in "biufO":
            raise TypeError(f"it holds {'a sparse matrix' if issparse(y) else y.dtype}")
        values = np.array(np.where(pd.isna(y), np.nan, y).tolist() if y.dtype == object else y, np.float64)
        if values.ndim > 2 or not values.size:
            raise ValueError(f"its shape is {values.shape}")
    except (TypeError, ValueError) as error:
        raise InputError(
            f"y must have a number, or a row of numbers, for each id: {error}. For labels, use NodeClassifier."
        ) from None
    if len(bad := np.argwhere(~np.isfinite(values))):
        raise InputError(f"y, position {bad[0][0]}: a value is missing or not finite. Fill it in, or leave out its id.")
    return values.reshape(count, -1) if len(shape) == 2 else values


def _as_array(y: Any, count: int) -> Any:
    """Only an array or a frame is a table. A list of lists stays one list for each id."""
    if isinstance(y, Mapping | set | frozenset) or not is_collection(y) or getattr(y, "ndim", 1) not in (1, 2):
        way_out = "fit(list(y), list(y.values()))" if isinstance(y, Mapping) else "a list or an array"
        raise InputError(f"y must have an entry for each id, in order, not be this {type(y).__name__}. Use {way_out}.")
    if isinstance(y, pa.Array | pa.ChunkedArray):
        y = y.to_pylist()
    if np.ma.is_masked(y):
        y = np.where(y.mask, np.array(None), y.data)
    if not issparse(y):
        y = np.asarray(y) if hasattr(y, "shape") else np.fromiter(y, object)
    if y.shape[0] != count:
        raise InputError(f"There are {count:,} ids but {y.shape[0]:,} entries in y. Give one for each id.")
    if not count:
        raise InputError("ids and y are empty. Give some labelled nodes.")
    return y[:, 0] if y.shape[1:] == (1,) and not issparse(y) else y


def _flags(table: Any) -> csr_array:
    values = table.data if issparse(table := table.tocsr() if issparse(table) else table) else table
    if pd.isna(values).any() or not ((values == 0) | (values == 1)).all():
        raise InputError(
            "y is a table, so it must hold only 0 and 1, with a column for each label. "
            "If its rows are lists of labels, pass y.tolist()."
        )
    return csr_array(table.astype(bool))


def _numbered(labels: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each label's place among them. `owners` has each label's position in y."""
    try:
        codes, found = pd.factorize(labels)
        missing = np.isin(codes, [-1, *(code for code, label in enumerate(found) if label == "")])
        if missing.any():
            raise InputError(
                f"y, position {owners[missing.argmax()]}: a label is missing. Fill it in, or leave out its id."
            )
        order = np.argsort(found)
    except TypeError as error:
        raise InputError(f"The labels in y must be all strings or all whole numbers: {error}. Convert them.") from None
    for code, label in enumerate(found):
        if is_collection(label) or (isinstance(label, float | np.floating) and not float(label).is_integer()):
            raise InputError(
                f"y, position {owners[np.argmax(codes == code)]}: {label} is no class. "
                "Use strings or whole numbers, or NodeRegressor to predict a quantity."
            )
    classes = found[order]
    if classes.dtype == object and (typed := np.array(classes.tolist())).dtype.kind in "biuf":
        classes = typed if typed.tolist() == classes.tolist() else classes  # no large integer may pass through a float
    return classes, np.argsort(order)[codes]
