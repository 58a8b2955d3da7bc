"""The `neembed` command. A command's module is imported only when it is chosen, so that `--help` is quick."""

import atexit
import gc
import sys
import warnings
from contextlib import suppress
from importlib import import_module
from typing import Any

import click

from neembed.base.errors import InputError, WorkerLost
from neembed.io.credentials import redacted
from neembed.version import __version__

# Each one's module, and its line in the help.
_COMMANDS = {
    "embed": ("embed", "Train vectors, and write them to Parquet."),
    "info": ("graphs", "Read a graph, and say what was found."),
    "walks": ("graphs", "Write a graph's random walks."),
    "refine": ("derive", "Improve vectors by their neighbours' and by node features."),
    "infer": ("derive", "Give new nodes vectors from their edges."),
    "encode": ("derive", "Give new nodes vectors from their features."),
    "concat": ("derive", "Join the rows of embeddings that share a space."),
    "align": ("derive", "Rotate an embedding into another's space."),
    "lookup": ("derive", "Add the vectors of a table's ids to it."),
    "similar": ("similar", "List the nodes most similar to one node, or to each."),
    "recommend": ("recommend", "Train a recommender, and list each node's likeliest links."),
    "update": ("recommend", "Take new rows, users and items into a saved recommender."),
    "triples": ("triples", "Train a model of a knowledge graph, and predict triples."),
    "evaluate": ("evaluate", "Score an embedding on labels or on held-out edges."),
    "plot": ("evaluate", "Draw an embedding in two dimensions."),
}
_INTERRUPTED = 130  # 128 + SIGINT, as shells report it


class _Failure(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    """Gives every command the same messages and exit statuses."""

    def resolve_command(self, ctx: click.Context, args: list[str]) -> tuple[Any, Any, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        return name, name and getattr(import_module(f"neembed.cli.{_COMMANDS[name][0]}"), name), rest

    def invoke(self, ctx: click.Context) -> Any:
        arguments = list(ctx.args)
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_note
                result = super().invoke(ctx)
            sys.stdout.flush()  # a full disk or a closed pipe may show only now
            return result
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            ctx.exit(_INTERRUPTED)
        except BrokenPipeError:
            raise  # click ends quietly
        except click.UsageError as error:
            if (message := redacted(error.format_message(), arguments)) != error.format_message():
                raise click.UsageError(message, error.ctx) from None
            raise
        except InputError as error:
            raise _Failure(redacted(error, arguments)) from error
        except WorkerLost as error:
            raise click.ClickException(redacted(error, arguments)) from error
        except MemoryError as error:
            raise _Failure(f"Out of memory. {error}".strip()) from error
        except OSError as error:
            _drop_unwritable_output()
            cause = error.strerror or str(error)
            raise _Failure(redacted(f"{error.filename}: {cause}" if error.filename else cause, arguments)) from error


def _show_note(message: Warning | str, *_origin: Any, **_named_origin: Any) -> None:
    click.echo(f"Note: {' '.join(str(message).splitlines())}", err=True)


def _drop_unwritable_output() -> None:
    """Otherwise Python tries again as it exits, and prints an error of its own."""
    try:
        sys.stdout.flush()
    except OSError:
        with suppress(OSError):
            sys.stdout.close()


@click.group(
    cls=_Commands,
    commands=[click.Command(name, short_help=line) for name, (_, line) in _COMMANDS.items()],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
@click.version_option(__version__, prog_name="neembed", message="%(prog)s %(version)s")
def main() -> None:
    """Turn a graph into one vector for each node, and use the vectors."""
    atexit.register(gc.freeze)  # or Python would spend half a second on searching the libraries' objects as it exits
