"""The entry point. Commands import their work late, so that help and typos answer at once."""

import io
import logging
import sys

import typer

from ..runtime.base.errors import GroupactError, missing_package
from . import accuracy, demo, deploy, diagnose, latency, recognise, study, training, watch

app = typer.Typer(
    help="Recognise what a group of people is doing, in real time.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    study.inspect,
    training.train,
    training.evaluate,
    study.crossvalidate,
    study.ablate,
    training.explain,
    deploy.export,
    accuracy.calibrate,
    accuracy.verify,
    training.info,
    deploy.build,
    recognise.run,
    watch.watch,
    watch.alarms,
    watch.dataset,
    latency.profile,
    diagnose.doctor,
):
    app.command()(command)


class _Notes(logging.Handler):
    """Looks standard error up for each line, as a progress bar replaces it while it shows."""

    def emit(self, record: logging.LogRecord) -> None:
        label = "warning: " if record.levelno >= logging.WARNING else ""
        print(label + record.getMessage(), file=sys.stderr)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label must not crash an ASCII terminal
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("groupact")
    log.handlers, log.propagate = [_Notes()], False
    log.setLevel(logging.INFO)
    try:
        app(prog_name="groupact")
    except GroupactError as error:
        _fail(str(error))
    except ModuleNotFoundError as error:
        _fail(str(missing_package(str(error.name))))
    except OSError as error:
        _fail(
            f"{error.filename or 'A file'}: {error.strerror or error}. Check the path and the disk."
        )


def _fail(message: str) -> None:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(2)
