"""Columns of ids as columns of vectors, for scikit-learn's pipelines."""

import sys
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from neembed.base import checks
from neembed.base.errors import InputError, warn
from neembed.base.estimator import Estimator
from neembed.base.extras import import_extra
from neembed.base.ids import BadValue, as_ids, refuse_row_numbers
from neembed.base.pieces import first_ids
from neembed.embedding import Embedding, contents_of
from neembed.embedding.index import is_collection, refuse_near_misses
from neembed.embedding.rows import empty_vectors


@dataclass(eq=False, repr=False)
class NodeVectors(Estimator):
    """A scikit-learn transformer from a column of ids to their vectors. Several columns' vectors go side by side.

    Args:
        e: The embedding, in this process or on a cluster, where `n_jobs` must stay 1. A clone shares it.
        unknown: `"error"` raises `KeyError` for an id that `e` lacks. `"zeros"` gives zeros for it, and for a missing
            cell. A node that `e` never trained always gives zeros.
    """

    e: Embedding
    _: KW_ONLY
    unknown: Literal["error", "zeros"] = "error"

    def fit(self, X: Any, y: Any = None) -> Self:
        """Note the columns. `X` is a list or a Series of ids, or a table of them. Nothing is learnt."""
        names, columns = _columns(X)
        for column in columns:
            if not len(column):
                continue
            positions, unknown = self._find(column)
            if positions.max() < 0:
                raise InputError(
                    f"The embedding has none of the ids in the column {column.name!r}, which starts with "
                    f"{first_ids(column)}. Its own start with {first_ids(self.e.ids)}. Write them alike."
                )
            # Only here: in `transform`, a row's fate must not depend on the rest of its batch.
            refuse_near_misses(contents_of(self.e).nodes.lookup, unknown.unique(), f"The column {column.name!r} has")
            if count := np.count_nonzero(~self.e.trained[positions[positions >= 0]]):
                warn(f"The embedding never trained {count:,} of these {len(column):,} ids, so their vectors are zero.")
        vars(self).pop("feature_names_in_", None)
        self.n_features_in_ = len(columns)
        if names is not None:
            self.feature_names_in_ = names
        return self

    def transform(self, X: Any) -> Any:
        """A float32 array with a row for each row of `X`, or the frame that `set_output` asks for."""
        names, columns = _columns(X)
        self._require_fitted_columns(names, len(columns))
        positions = np.column_stack([self._find(column)[0] for column in columns]).ravel()
        distinct, places = np.unique(positions, return_inverse=True)  # each row crosses the network once
        rows = np.zeros((len(distinct), self.e.dim), np.float32)
        has_vector = distinct >= 0
        has_vector[has_vector] = self.e.trained[distinct[has_vector]]
        rows[has_vector] = contents_of(self.e).take(distinct[has_vector])
        vectors = rows.take(places, axis=0, out=empty_vectors(len(places), self.e.dim), mode="clip")
        vectors = vectors.reshape(-1, len(columns) * self.e.dim)

        everywhere = sklearn.get_config()["transform_output"] if (sklearn := sys.modules.get("sklearn")) else "default"
        if (kind := getattr(self, "_sklearn_output_config", {}).get("transform", everywhere)) == "default":
            return vectors
        labels = self.get_feature_names_out()
        if kind == "polars":
            return import_extra("polars", "polars", "This output").DataFrame(vectors, list(labels), orient="row")
        return pd.DataFrame(vectors, X.index if isinstance(X, pd.Series | pd.DataFrame) else None, labels, copy=False)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit`, then `transform`."""
        X = X if hasattr(X, "__len__") or not is_collection(X) else list(X)
        return self.fit(X).transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """`user_0`, `user_1` and so on for the column `user`. Columns without names are `x0`, `x1` and so on."""
        names = getattr(self, "feature_names_in_", None) if input_features is None else np.asarray(input_features)
        self._require_fitted_columns(names, None if names is None else len(names))
        named = [f"x{at}" for at in range(self.n_features_in_)] if names is None else names
        return np.array([f"{name}_{at}" for name in named for at in range(self.e.dim)], object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Have `transform` give a `"pandas"` or a `"polars"` frame, or by `"default"` an array."""
        if transform is not None:  # under the name that scikit-learn's clones keep
            kind = checks.choice("transform", transform, ("default", "pandas", "polars"))
            self._sklearn_output_config = {"transform": kind}
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import TransformerTags

        tags = super().__sklearn_tags__()
        tags.transformer_tags, tags.input_tags.string = TransformerTags(preserves_dtype=[]), True
        return tags

    def _require_fitted_columns(self, names: np.ndarray | None, count: int | None) -> None:
        if not hasattr(self, "n_features_in_"):
            raise InputError("This NodeVectors has not been fitted. Call fit first.")
        if count not in (None, self.n_features_in_):
            raise InputError(f"NodeVectors was fitted on {self.n_features_in_} columns of ids, but got {count}.")
        if names is not None and list(names) != list(fitted := getattr(self, "feature_names_in_", names)):
            raise InputError(f"NodeVectors was fitted on the columns {list(fitted)}, but got {list(names)}.")

    def _find(self, cells: pd.Series) -> tuple[np.ndarray, pa.Array]:
        """Each cell's position or -1, and the ids that `e` lacks."""
        e = contents_of(self.e)
        is_strict = checks.choice("unknown", self.unknown, ("error", "zeros")) == "error"
        what, way_out = f"The column {cells.name!r}", "To give such rows zeros, pass unknown='zeros'."
        positions, given = np.full(len(cells), -1), cells.notna().to_numpy()
        if cells.dtype.kind not in "iuf":
            given = given & ~cells.astype(object).isin([""]).to_numpy()  # Arrow compares only within a type
        if is_strict and not given.all():
            raise InputError(f"{what}, row {np.argmin(given)}: an id is missing. {way_out}")
        try:
            ids = e.nodes.as_spelled(as_ids(cells[given], what=what), cells.name)
        except BadValue as error:
            raise InputError(f"{what}, row {np.flatnonzero(given)[error.position]}: {error.problem}") from None
        try:
            positions[given] = e.positions(ids) if is_strict else e.nodes.lookup.find(ids)
        except KeyError as error:
            raise KeyError(f"{what}: {error.args[0]} Its ids start with {first_ids(self.e.ids)}. {way_out}") from None
        return positions, ids.filter(positions[given] < 0)


def _columns(X: Any) -> tuple[np.ndarray | None, list[pd.Series]]:
    """The names, if all are strings, and the columns."""
    if not (is_collection(X) or hasattr(X, "to_pandas")):
        raise InputError(f"NodeVectors takes a column of ids, such as [{X!r:.60}].")
    refuse_row_numbers(X, "X")
    # As objects, or pandas would pass large integers through floats where a cell is missing.
    if type(X).__module__.startswith(("pyarrow", "polars")):
        X = X.to_pandas(integer_object_nulls=True)
    elif not isinstance(X, pd.Series | pd.DataFrame | np.ndarray):
        X = X.to_pandas() if hasattr(X, "to_pandas") else pd.DataFrame(list(X), dtype=object)
    frame = pd.DataFrame(X) if X.shape != (0, 0) else pd.DataFrame({0: []})
    names = np.array(frame.columns, object) if all(isinstance(name, str) for name in frame.columns) else None
    return names, [frame.iloc[:, at] for at in range(frame.shape[1])]
