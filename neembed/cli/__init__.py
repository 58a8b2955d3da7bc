"""The `neembed` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
import sys
import warnings
from contextlib import suppress
from typing import Any

import click

from neembed.base.errors import InputError, WorkerLost
from neembed.cli.derive import align, concat, encode, infer, refine
from neembed.cli.embed import embed
from neembed.cli.evaluate import evaluate
from neembed.cli.info import info
from neembed.cli.lookup import lookup
from neembed.cli.plot import plot
from neembed.cli.recommend import recommend
from neembed.cli.similar import similar
from neembed.cli.walks import walks
from neembed.io.credentials import redacted
from neembed.version import __version__

_INTERRUPTED = 130  # 128 + SIGINT, as shells report it


class _Failure(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    """Gives every command the same messages and exit statuses."""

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


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(__version__, prog_name="neembed", message="%(prog)s %(version)s")
def main() -> None:
    """Turn a graph into one vector for each node, and use the vectors."""
    atexit.register(gc.freeze)  # or Python would spend half a second on searching the libraries' objects as it exits


main.add_command(embed)
main.add_command(info)
main.add_command(walks)
main.add_command(refine)
main.add_command(infer)
main.add_command(encode)
main.add_command(concat)
main.add_command(align)
main.add_command(lookup)
main.add_command(similar)
main.add_command(recommend)
main.add_command(evaluate)
main.add_command(plot)
