"""The `olives` command. Each module parses, calls the API and shows the result; heavy imports wait until then."""

import io
import signal
import sys
from typing import Annotated

import typer

from olives.cli import annotate, bench, datasets, degrade, enhance, methods, register, score, segment, train
from olives.cli.console import BAD_INPUT, INTERRUPTED, say, showing_progress
from olives.core.errors import OlivesError, describe
from olives.core.process import tune_process
from olives.core.version import __version__

app = typer.Typer(
    help="Low-light video: enhance it, track objects in it, align it and benchmark it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command()(bench.demo)
app.command()(enhance.enhance)
app.command()(segment.segment)
app.add_typer(score.app, name="score")
app.command()(bench.bench)
app.command()(register.register)
app.command()(datasets.build)
app.command()(annotate.annotate)
app.command()(annotate.export)
app.command("import")(annotate.import_)
app.command()(datasets.check)
app.command()(datasets.stats)
app.command()(degrade.profile)
app.command()(degrade.degrade)
app.add_typer(train.app, name="train")
app.command()(methods.methods)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"olives {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Holds the options that come before a command."""


def main() -> None:
    tune_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows cannot spell every name
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with showing_progress():
            app(prog_name="olives")
    except (OlivesError, OSError) as error:
        say(f"error: {describe(error)}")
        sys.exit(BAD_INPUT)
    except (KeyboardInterrupt, SystemExit) as stop:
        if getattr(stop, "code", INTERRUPTED) != INTERRUPTED:
            raise
        say("Stopped. Finished clips are kept; run the same command again to go on.")
        sys.exit(INTERRUPTED)
