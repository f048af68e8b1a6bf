"""The `oddspot` command. Each command imports its libraries when it runs, so that `--help` is instant."""

import sys
from typing import Annotated

import typer

from oddspot.cli import demo, evaluate, export, fit, history, info, score, serve, train_adapter, tune, watch
from oddspot.cli.terminal import complain, say
from oddspot.errors import ImageError, OddspotError

app = typer.Typer(
    help="Show it a few good images. It says which new images are not like them, and where.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    fit.fit,
    score.score,
    fit.add,
    fit.remove,
    info.info,
    tune.tune,
    serve.serve,
    watch.watch,
    history.history,
    evaluate.evaluate,
    train_adapter.train_adapter,
    export.export,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"oddspot {version('oddspot')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Runs the command. An error that oddspot raises on purpose becomes one line and an exit status."""
    try:
        app(prog_name="oddspot")
    except OddspotError as error:
        complain(f"error: {error}")
        sys.exit(1 if isinstance(error, ImageError) else 2)
    except OSError as error:
        complain(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        sys.exit(2)
