"""scikit-learn's protocol for estimators. Only the methods that it alone calls import it."""

from collections.abc import Collection, Iterable
from dataclasses import MISSING, dataclass, fields
from difflib import get_close_matches
from inspect import getfullargspec
from typing import TYPE_CHECKING, Any, ClassVar, Self

from neembed.base.errors import InputError


class UnknownParameter(InputError, TypeError):
    """Also the TypeError that Python raises for an unknown keyword."""


@dataclass(eq=False, repr=False)
class Estimator:
    """A subclass is a dataclass whose fields are its parameters. They are only stored: `fit` checks them."""

    _estimator_type: ClassVar[str | None] = None

    def __new__(cls, *_arguments: Any, **parameters: Any) -> Self:
        if cls.__module__.startswith("neembed."):  # a user's subclass may take more
            cls._require_known(parameters)
        return super().__new__(cls)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name. None of them is an estimator, so `deep` changes nothing."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **parameters: Any) -> Self:
        """Change parameters for the next `fit`."""
        self._require_known(parameters)
        vars(self).update(parameters)
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags(self._estimator_type, TargetTags(required=False))

    def get_metadata_routing(self) -> Any:
        """For scikit-learn's metadata routing, which then hands `fit` its keywords, such as `progress`."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(type(self).__name__)
        fits = (vars(kind)["fit"] for kind in type(self).__mro__ if "fit" in vars(kind))  # one may pass `**options` on
        for name in {name for fit in fits for name in getfullargspec(fit).kwonlyargs}:
            request.fit.add_request(param=name, alias=True)
        # Pipeline.score always routes sample_weight, if only as None. With this alias, real weights are an error.
        request.score.add_request(param="sample_weight", alias=None)
        return request

    if not TYPE_CHECKING:  # a type checker would take every name for an attribute

        def __getattr__(self, name: str) -> Any:
            kind = type(self).__name__
            if name == "wv":
                raise AttributeError(f"{kind} has no 'wv'. A fitted model's vectors are in embedding_.")
            if name.endswith("_") and not name.startswith("_") and "history_" not in vars(self):
                raise AttributeError(f"This {kind} has not been fitted, so it has no {name!r}. Call fit first.")
            return object.__getattribute__(self, name)  # raises Python's own error

    def __repr__(self) -> str:
        changed = (
            f"{field.name}={getattr(self, field.name)!r}"
            for field in fields(self)
            if field.default is MISSING or repr(getattr(self, field.name)) != repr(field.default)
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    @classmethod
    def _require_known(cls, names: Iterable[str]) -> None:
        known = [field.name for field in fields(cls)]
        for name in names:
            if name not in known:
                raise UnknownParameter(f"{cls.__name__} has no parameter {name!r}. {cls._instead_of(name, known)}")

    @classmethod
    def _instead_of(cls, name: str, known: Collection[str]) -> str:
        close = get_close_matches(name, known, 1, 0.75)
        return f"Use {close[0]}." if close else f"It takes {', '.join(known)}."
