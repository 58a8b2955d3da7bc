"""The range of every model parameter, and the names that other tools give them."""

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any

import pandas as pd

from neembed.base import checks
from neembed.base.errors import InputError
from neembed.corpus.edge_draws import MAX_EDGE_SAMPLES
from neembed.corpus.metapaths import checked_metapaths
from neembed.corpus.walks import MAX_WALK_LENGTH, MAX_WALKS, checked_bias
from neembed.corpus.windows import MAX_WINDOW
from neembed.embedding.refining import MAX_ITERATIONS
from neembed.training.grid import MAX_BLOCKS

Parameters = dict[str, Any]


def _whole(least: int, most: int = 2**63 - 1) -> Callable[[str, Any], int]:
    return partial(checks.whole_number, least=least, most=most)


def _number(least: float, most: float) -> Callable[[str, Any], float]:
    return partial(checks.number, least=least, most=most)


def _checked_half_life(name: str, value: Any) -> str:
    """As text, which a checkpoint and an export can hold."""
    if isinstance(value, str) and value == "auto":
        return value
    with suppress(ValueError, TypeError, OverflowError):
        if (length := pd.Timedelta(value)) >= pd.Timedelta(seconds=1):
            return str(length)
    raise InputError(f'{name} must be "auto", None, or a second or more with its unit, as in "30 days", not {value!r}.')


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "dim": _whole(1),
    "loss": partial(checks.choice, choices=("ns", "hs", "both")),
    "negative": _whole(0, 10_000),
    "ns_exponent": _number(-10, 10),
    "learning_rate": _number(1e-30, 1e30),
    "seed": _whole(0),
    "threads": _whole(1, 4096),
    "blocks": _whole(1, MAX_BLOCKS),
    "episode_size": _whole(1),
    "num_walks": _whole(1, MAX_WALKS),
    "walk_length": _whole(2, MAX_WALK_LENGTH),
    "window": _whole(1, MAX_WINDOW),
    "epochs": _whole(1, 10**6),
    "sample": _number(0, 1),
    "iterations": _whole(0, MAX_ITERATIONS),
    "p": checked_bias,
    "q": checked_bias,
    "metapaths": checked_metapaths,
    "order": partial(checks.choice, choices=(1, 2, "both")),
    "edge_samples": _whole(1, MAX_EDGE_SAMPLES),
    "min_count": _whole(0),
    "popularity": _number(-100, 100),
    "half_life": _checked_half_life,
    "penalty": _number(0, 100),
    "sequence_vectors": partial(checks.choice, choices=(True, False)),
}
_OPTIONAL = {"threads", "blocks", "episode_size", "edge_samples", "metapaths", "half_life"}
_AUTOMATIC = {"epochs", "sample", "popularity", "penalty"}

OUR_NAMES = {
    **dict.fromkeys(["vector_size", "size", "dimensions", "embedding_dim", "n_components"], "dim"),
    **dict.fromkeys(["workers", "n_jobs"], "threads"),
    **dict.fromkeys(["alpha", "lr"], "learning_rate"),
    **dict.fromkeys(["window_size", "context_size"], "window"),
    **dict.fromkeys(["walk_number", "walks_per_node"], "num_walks"),
    "iter": "epochs",
    "metapath": "metapaths",
    "random_state": "seed",
}
_OUR_WAYS = {
    "hs": 'Use loss="hs" or loss="both".',
    "sg": "Leave it out: the models are skip-gram.",
    "min_alpha": "Leave it out: learning_rate falls linearly to zero.",
    "callbacks": "Pass callbacks to fit.",
    "weight_key": "Pass weight to read_graph or Graph.from_edges.",
    **dict.fromkeys(["quiet", "verbose"], "Pass progress to fit."),
    **dict.fromkeys(["graph", "sentences", "corpus_file"], "Pass the data to fit."),
}


def advice_on_foreign(name: str, known: Collection[str]) -> str | None:
    """What to do instead, if `name` is another tool's parameter."""
    return f"Use {OUR_NAMES[name]}." if OUR_NAMES.get(name) in known else _OUR_WAYS.get(name)


def _checked_one(name: str, value: Any) -> Any:
    if name not in _CHECKS:  # a subclass's own
        return value
    if name in _AUTOMATIC and isinstance(value, str):
        return value if value == "auto" else _CHECKS[name](f'{name}, unless it is "auto",', value)
    return None if value is None and name in _OPTIONAL else _CHECKS[name](name, value)


def checked(parameters: Parameters) -> Parameters:
    """The parameters as plain Python values."""
    result: Parameters = {name: _checked_one(name, value) for name, value in parameters.items()}
    if "num_walks" in result and "auto" in (result["epochs"], result["sample"]):
        raise InputError('Models of walks take no "auto" for epochs or sample. Give a number or leave it out.')
    if result.get("negative") == 0 and result["loss"] != "hs":
        raise InputError(f'negative=0 leaves loss="{result["loss"]}" with no negatives. Use 1 or more, or loss="hs".')
    if result.get("order", 2) != 2 and result["loss"] != "ns":
        raise InputError(
            f'First-order LINE has one matrix, so it takes only loss="ns". Use order=2 for "{result["loss"]}".'
        )
    if result.get("order") == "both" and result["dim"] % 2:
        raise InputError(f'dim must be even with order="both", since each order gets half, but it is {result["dim"]}.')
    return result
