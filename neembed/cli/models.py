"""The flags of the models' parameters. One that is not given is None, and leaves the model its default."""

from typing import TYPE_CHECKING, Any

import click

from neembed.base.errors import InputError
from neembed.cli.reading import Command

if TYPE_CHECKING:
    from neembed.models.base import Model

MODELS = {
    "quickwalk": "QuickWalk",
    "deepwalk": "DeepWalk",
    "node2vec": "Node2Vec",
    "metapath2vec": "MetaPath2Vec",
    "line": "LINE",
    "word2vec": "Word2Vec",
}
# QuickWalk ends with refine, whose new space has neither old vectors nor context vectors.
_NOT_FOR_QUICKWALK = ("init", "freeze", "keep_missing", "keep_context")
_IMPLIED = {"p": "node2vec", "q": "node2vec", "metapaths": "metapath2vec"}
_IMPLIED |= dict.fromkeys((*_NOT_FOR_QUICKWALK, "refine"), "deepwalk")


def _count(text: str) -> int | float:
    """Large counts are often typed as 1e7. The model refuses one that is not whole."""
    return int(text) if text.lstrip("+-").replace("_", "").isdecimal() else float(text)


def _or_auto(kind: type, metavar: str) -> dict[str, Any]:
    return {"type": lambda text: text if text == "auto" else kind(text), "metavar": f"{metavar}|auto"}


def _metapaths(_context: click.Context, _flag: click.Parameter, texts: tuple[str, ...]) -> list[list[str]] | None:
    return [[name.strip() for name in text.split(",")] for text in texts] or None


_COUNT = {"type": _count, "metavar": "N"}
_FLAGS: dict[str, dict[str, Any]] = {
    "dim": {"type": int, "help": "Width of the vectors. [128]"},
    "loss": {
        "type": click.Choice(["ns", "hs", "both"]),
        "help": "Negative sampling, hierarchical softmax or both. [ns]",
    },
    "negative": {"type": int, "help": "Negatives for each pair. [5]"},
    "ns_exponent": {"type": float, "help": "Negatives are drawn by their counts to this power. [0.75]"},
    "learning_rate": {"type": float, "help": "The first rate, which falls to zero. [0.025; quickwalk 0.15]"},
    "num_walks": {"type": int, "help": "Walks from each node. [10; quickwalk 2]"},
    "walk_length": {"type": int, "help": "Nodes in a walk. [80; quickwalk 10]"},
    "p": {"type": float, "help": "node2vec: the step back has its weight divided by this. [1]"},
    "q": {"type": float, "help": "node2vec: a step outwards has its weight divided by this. [1]"},
    "metapaths": {
        "metavar": "NAMES",
        "multiple": True,
        "callback": _metapaths,
        "help": "metapath2vec: a cycle, such as author,paper,author or user,buy,item,view,user. Repeat the flag for "
        "more. [any type, evenly]",
    },
    "window": {"type": int, "help": "Largest distance between a pair's tokens. [10; quickwalk and word2vec 5]"},
    "epochs": {**_or_auto(int, "N"), "help": "Passes over the walks or sequences. [1; word2vec auto]"},
    "sample": {**_or_auto(float, "X"), "help": "Threshold for dropping frequent tokens. [0; word2vec auto]"},
    "iterations": {"type": int, "help": "quickwalk: hops before the last four. [6]"},
    "order": {"type": click.Choice([1, 2, "both"]), "help": "line: first order, second or both. [both]"},
    "edge_samples": {**_COUNT, "help": "line: edges drawn for each order. [by the graph's size]"},
    "min_count": {"type": int, "help": "word2vec: leave out rarer tokens. [1]"},
    "sequence_vectors": {"is_flag": True, "help": "word2vec: also write a vector for each sequence, beside OUTPUT."},
    "popularity": {"type": float, "help": "How much a candidate's log degree adds to its score. [chosen on the edges]"},
    "blend": {"type": float, "help": "How far a vector moves to its neighbours' mean, from 0 to 1. [chosen likewise]"},
    "seed": {"type": int, "help": "The same seed gives the same result. [0]"},
    "threads": {"type": int, "help": "Threads here, or on each worker. [all cores]"},
    "blocks": {"type": int, "help": "Blocks of the grid, which cap the threads and workers. [by the data]"},
    "episode_size": {**_COUNT, "help": "Pairs in an episode. [by the data]"},
}
PARAMETERS = tuple(name for name in _FLAGS if name not in ("popularity", "blend"))  # those of `embed`


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-").replace("metapaths", "metapath")  # each flag gives one


def parameter_options(*names: str, **own_defaults: Any) -> Any:
    """`own_defaults` are more flags, with the default that their help shows."""

    def add(command: Command) -> Command:
        for name in reversed([*own_defaults, *names]):
            settings = dict(_FLAGS[name])
            if name in own_defaults:
                settings["help"] = f"{settings['help'].rpartition('[')[0]}[{own_defaults[name]}]"
            command = click.option(flag_of(name), name, default=None, **settings)(command)
        return command

    return add


def given(options: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: options[name] for name in names if options.get(name) is not None}


def make_model(options: dict[str, Any]) -> tuple["Model", str]:
    """The model that the flags choose, and its name, with the reason if a flag implied it."""
    from neembed import models
    from neembed.embedding.refining import MAX_DIM
    from neembed.models.parameters import checked

    parameters = given(options, PARAMETERS)
    name, why = options["model"] or "quickwalk", ""
    if not options["model"] and (cause := next(iter(given(options, tuple(_IMPLIED))), None)):
        name, why = _IMPLIED[cause], f" (for {flag_of(cause)})"
    if name == "quickwalk" and (refused := next(iter(given(options, _NOT_FOR_QUICKWALK)), None)):
        raise InputError(f"quickwalk makes a new space, so it does not take {flag_of(refused)}. Use --model deepwalk.")
    candidates = {choice: getattr(models, kind)() for choice, kind in MODELS.items()}
    for parameter in parameters:
        takers = [choice for choice, model in candidates.items() if parameter in model.get_params()]
        if name not in takers:
            way_out = f"It is for --model {' or '.join(takers)}."
            raise InputError(f"{name}{why} does not take {flag_of(parameter)}. {way_out}")
    model = candidates[name].set_params(**parameters)
    checked(model.get_params())  # before a large input is read
    if name == "quickwalk" and model.dim > MAX_DIM:
        raise InputError(f"quickwalk takes a --dim of up to {MAX_DIM:,}. Lower it, or use --model deepwalk.")
    return model, MODELS[name] + why
