"""What every command is given: the flags that the user typed, and the cluster, files and notes that they call for."""

import inspect
import json
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import cached_property, partial
from typing import Any

import click
from click.core import ParameterSource

from neembed.base.errors import InputError
from neembed.cli.flags import Decorator, errors_naming_flags, flag_of, optional_parameters, stacked
from neembed.embedding import Embedding, contents_of, read_embedding
from neembed.embedding.exports import to_parquet
from neembed.io.credentials import public_name
from neembed.runtime import connect


def _json_object(_context: click.Context, _flag: click.Parameter, text: str | None) -> dict[str, Any] | None:
    with suppress(ValueError):
        if isinstance(options := json.loads(text or "{}"), dict):
            return options or None
    raise InputError("""--storage-options must be a JSON object, such as '{"anon": true}'.""")


storage_flag = click.option(
    "--storage-options", metavar="JSON", callback=_json_object, help="Options for the fsspec file system of a URL."
)
scheduler_flag = click.option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster.")
overwrite_flag = click.option("--overwrite", is_flag=True, help="Replace outputs that exist.")
quiet_flag = click.option("--quiet", is_flag=True, help="Print only results, warnings and errors.")
json_flag = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
embedding_argument = click.argument("path", metavar="EMBEDDING")


def output_flags(help: str = "A .parquet file, or a folder for many parts.", required: bool = True) -> Decorator:
    return stacked(click.option("-o", "--output", required=required, metavar="OUTPUT", help=help), overwrite_flag)


def format_flag(flag: str = "--format", of: str = "EMBEDDING") -> Decorator:
    formats = click.Choice(["word2vec", "word2vec-binary"])
    return click.option(flag, type=formats, help=f"The format of {of}, if it is not neembed's Parquet.")


class Run:
    """One run of a command.

    Attributes:
        flags: The values of the flags that were typed, by name. The rest are left to the library's defaults.
        writing: The keywords of any function that checks or writes an output.
    """

    def __init__(self, context: click.Context) -> None:
        self._context = context
        typed = (name for name in context.params if context.get_parameter_source(name) == ParameterSource.COMMANDLINE)
        self.flags: dict[str, Any] = {name: context.params[name] for name in typed}
        self.storage_options = self.flags.get("storage_options")
        self.writing: dict[str, Any] = {"overwrite": "overwrite" in self.flags, "storage_options": self.storage_options}

    def given(self, *names: str) -> dict[str, Any]:
        return {name: self.flags[name] for name in names if name in self.flags}

    def keywords_for(self, function: Any) -> dict[str, Any]:
        return self.given(*optional_parameters(function))

    def require(self, needed: str, meaning: str, *, by: tuple[str, ...]) -> None:
        """Refuse flags that mean nothing without another."""
        if needed not in self.flags and (given := self.given(*by)):
            flag = next(it for it in self._context.command.params if it.name in given)
            raise InputError(f"{' or '.join(flag.opts + flag.secondary_opts)} needs {flag_of(needed)}: {meaning}.")

    def say(self, *lines: str) -> None:
        if "quiet" not in self.flags:
            click.echo("\n".join(lines), err=True)

    def hold(self, resource: Any) -> Any:
        """Have it closed when the command ends."""
        return self._context.with_resource(closing(resource))

    @cached_property
    def client(self) -> Any:
        return self.hold(connect(self.flags["scheduler"])) if self.flags.get("scheduler") else None

    def read_embedding(self, path: str, format: str | None = None) -> Embedding:
        where: dict[str, Any] = {"client": self.client, "gather": self.client is None}
        return self.hold(read_embedding(path, format=format, storage_options=self.storage_options, **where))

    def export(self, embeddings: Mapping[str, Embedding]) -> None:
        """Write each to its path, all or none."""
        to_parquet([(path, contents_of(self.hold(e))) for path, e in embeddings.items()], **self.writing)
        self.say(*(f"Wrote {len(e):,} vectors of {e.dim} to {public_name(path)}." for path, e in embeddings.items()))


class RunCommand(click.Command):
    """Its function takes a `Run`, and then those arguments and flags that it names."""

    def invoke(self, ctx: click.Context) -> None:
        assert self.callback
        named = {name: ctx.params[name] for name in inspect.signature(self.callback).parameters if name != "run"}
        with errors_naming_flags():
            ctx.invoke(self.callback, Run(ctx), **named)


command = partial(click.command, cls=RunCommand)
