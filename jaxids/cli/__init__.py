"""The `jaxids` command. A command imports what it needs when it runs, so that help is instant."""

import atexit
import gc
from typing import Annotated

import typer

from jaxids import __version__
from jaxids.cli import (
    calibrate,
    catalogue,
    demo,
    detect,
    evade,
    evaluate,
    hunt,
    inspect,
    select,
    study,
    train,
    tune,
)
from jaxids.cli.output import fail, noting_the_log, open_streams, say
from jaxids.cli.signals import interruptible
from jaxids.errors import InputError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(demo.demo)
app.command()(inspect.inspect)
app.command()(train.train)
app.command()(evaluate.evaluate)
app.command()(detect.detect)
app.command()(hunt.hunt)
app.command()(calibrate.calibrate)
app.command()(evade.evade)
app.command()(select.select)
app.command()(tune.tune)
app.command()(study.study)
app.command("list")(catalogue.catalogue)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        say(f"jaxids {__version__}")
        raise typer.Exit


@app.callback()
def _jaxids(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Train, compare and run flow-based network intrusion detectors."""


def main() -> None:
    # Sweeping the objects that JAX and pandas import, again and again and once more at exit, took
    # a third of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Once it has freed a block this large, glibc reuses smaller ones. Otherwise it returns each
    # to the system, and faulting their pages in again takes a fifth of the time of reading.
    bytes(30 << 20)
    open_streams()
    try:
        with interruptible(), noting_the_log():
            app(prog_name="jaxids")
    except InputError as error:
        fail(str(error))
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
