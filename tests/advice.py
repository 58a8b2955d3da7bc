"""Read a file as a user would who does what the messages say."""

import ast
import re

from neembed import Graph, InputError, read_graph

_OPTION = r"\w+=(?:'[^']*'|\w+)"


def read_relation(path, **options):
    return Graph.from_relations([(path, options)])


def attempt(path, read=read_graph, **options):
    """The graph or None, and the error."""
    try:
        return read(path, **options), ""
    except InputError as error:
        return None, str(error)


def offered(message):
    """Each set of options that a message spells out."""
    for options in re.findall(rf"{_OPTION}(?:, {_OPTION})*", message.partition("\n")[0]):
        call = ast.parse(f"f({options})", mode="eval").body
        yield {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}


def graphs_by_advice(path, steps=2, read=read_graph, **options):
    """The graphs that are read with no more to say, after following one piece of advice at each step."""
    graph, message = attempt(path, read, **options)
    if not message:
        yield graph
    elif steps:
        for more in offered(message):
            yield from graphs_by_advice(path, steps - 1, read, **{**options, **more})
