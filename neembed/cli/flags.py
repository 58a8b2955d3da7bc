"""Flags made from the parameters of what a command calls, and messages that name them."""

import inspect
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import is_dataclass
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import click

from neembed.base.errors import InputError
from neembed.graph.relations import HOW_TO_NAME, HOW_TO_PASS

Decorator = Callable[[Any], Any]

_SPELLINGS = {
    "k": "-k --k",
    "directed": "--directed/--undirected",
    "relation": "--relation-column",
    "relations": "--relation",
    "metapaths": "--metapath",
}
_ADVICE = {
    HOW_TO_NAME: "Name them before the file, as in --relation paper,author=FILE.",
    HOW_TO_PASS: 'For one relation, quote flags with it: --relation "FILE --weight none".',
}


def flag_of(name: str) -> str:
    return _SPELLINGS.get(name, f"--{name.replace('_', '-')}")


def stacked(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def optional_parameters(function: Any) -> dict[str, inspect.Parameter]:
    parameters = inspect.signature(function.__init__ if is_dataclass(function) else function).parameters  # type: ignore[misc]
    return {name: it for name, it in parameters.items() if it.default is not it.empty}


def flags_of(functions: Any, *names: str, **own: str | dict[str, Any]) -> Decorator:
    """A flag for each of these parameters of a function or class, or of any in a list of them.

    Its type and default come from the signature, and its help from the docstring's `name: text`. Each of `own` is one
    more parameter, or one of those, with its own help or its own settings for `click.option`.
    """
    signatures = {it: optional_parameters(it) for it in (functions if isinstance(functions, list) else [functions])}
    flags = []
    for name in dict.fromkeys([*names, *own]):
        takers = {function: parameters[name] for function, parameters in signatures.items() if name in parameters}
        settings = own.get(name, {})
        settings = _settings(list(takers.values())) | ({"help": settings} if isinstance(settings, str) else settings)
        text = settings.pop("help", None) or next(filter(None, (_documented(it, name) for it in takers)), "")
        only = f"{', '.join(it.__name__.lower() for it in takers)}: " if 2 * len(takers) < len(signatures) else ""
        spelled = flag_of(name)
        if settings.get("is_flag") and settings["default"] is not False and "/" not in spelled:
            spelled += f"/--no-{spelled[2:]}"
        flags.append(click.option(*spelled.split(), name, help=f"{only}{text} {_defaults(takers)}", **settings))
    return stacked(*flags)


def _settings(namesakes: list[inspect.Parameter]) -> dict[str, Any]:
    """The flag takes any value that one of them does."""
    default, kinds = namesakes[0].default, set[Any]()
    for annotation in (parameter.annotation for parameter in namesakes):
        kinds.update(get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation])
    if bool in kinds:
        return {"is_flag": True, "default": default if isinstance(default, bool) else None}
    if Sequence in {get_origin(kind) for kind in kinds}:
        return {"multiple": True, "metavar": "NAME"}
    words = {str(word): word for kind in kinds if get_origin(kind) is Literal for word in get_args(kind)}
    if NoneType in kinds and default is not None:
        words |= {"none": None, "None": None}
    return {"type": _Value(kinds, words), "default": default}


class _Value(click.ParamType):
    """One of some words, or else a number or a string. What the command calls checks its range."""

    def __init__(self, kinds: set[Any], words: dict[str, Any]) -> None:
        self.kinds, self.words = kinds, words
        nouns = {int: "N", float: "X", str: "PATH" if os.PathLike[str] in kinds else "TEXT"}
        forms = ["COLUMN"] if int in kinds and str in kinds else [nouns[kind] for kind in nouns if kind in kinds]
        self.name = "|".join([*forms, *(word for word in words if word != "None")])

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not isinstance(value, str) or value in self.words:
            return self.words.get(value, value)
        if str in self.kinds:
            return int(value) if int in self.kinds and value.isdecimal() else value
        for kind in (int, float) if int in self.kinds else {float} & self.kinds:  # a count may be typed as 1e7
            with suppress(ValueError):
                return kind(value)
        self.fail(f"{value!r} is not {self.name.replace('N', 'a whole number').replace('X', 'a number')}.", param, ctx)


def _documented(function: Any, name: str) -> str:
    for owner in getattr(function, "__mro__", [function]):
        if found := re.search(rf"(?m)^( *)(?:\w+, )*{name}(?:, \w+)*: (.*(?:\n\1 +.*)*)", inspect.getdoc(owner) or ""):
            text = " ".join(found[2].replace("`", "").split())
            return text[0].upper() + text[1:]
    return ""


def _defaults(takers: dict[Any, inspect.Parameter]) -> str:
    """The most usual one, and then those that differ."""
    usual = Counter(it.default for it in takers.values()).most_common(1)[0][0]
    others = (f"; {taker.__name__.lower()} {it.default}" for taker, it in takers.items() if it.default != usual)
    return "" if usual is None or usual is False or usual == () else f"[{usual}{''.join(others)}]"


def as_flags(message: str, prefix: str = "") -> str:
    """The library names options as Python spells them. Respell those that the running command has flags for.

    A flag whose name has the `prefix` goes first.
    """
    options = {it.name: it for it in click.get_current_context().command.params if isinstance(it, click.Option)}

    def respelled(match: re.Match[str]) -> str:
        option, value = options.get(prefix + match[1]) or options.get(match[1]), match[2]
        words = getattr(option and option.type, "words", ())
        if option is None or (value == "None" and value not in words):
            return match[0]
        if value == "False":
            return "".join(option.secondary_opts) or match[0]
        is_word = value[1:-1] in words and value[1:-1].isalpha()  # which needs no quotes
        value = {"True": "", "None": "none"}.get(value, value[1:-1] if is_word else value)
        return f"{option.opts[-1]} {value}".rstrip()

    for in_python, in_flags in _ADVICE.items():
        message = message.replace(in_python, in_flags)
    first, *rows = message.split("\n")  # the others quote the user's own
    first = re.sub(r"""(?<= )(\w+)=(?![\[({])('[^']*'|"[^"]*"|[\w.+-]*\w|)(?:,(?= \w+=))?""", respelled, first)
    return "\n".join([first, *rows])


@contextmanager
def errors_naming_flags(prefix: str = "") -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(as_flags(str(error), prefix)) from error
