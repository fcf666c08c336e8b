"""The entry point. Commands import their work late, so that help and typos answer at once."""

import io
import logging
import sys
from collections.abc import Callable

import typer

from ..runtime.base.errors import GroupactError, missing_package
from . import accuracy, demo, deploy, diagnose, latency, recognise, study, training, watch

app = typer.Typer(
    help="Recognise what a group of people is doing, in real time.",
    epilog="From clips to alarms: inspect, train, export, calibrate, evaluate --events, watch. "
    "`groupact COMMAND --help` lists a command's options.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
# In the order of a project's steps. Each summary fits one line of an 80-column terminal.
COMMANDS: dict[Callable[..., None], str] = {
    demo.demo: "Try every step on a drawn scene.",
    study.inspect: "Count labelled clips, and list their faults.",
    training.train: "Train a model on labelled clips.",
    training.evaluate: "Measure a model's accuracy, or its alarms.",
    study.crossvalidate: "Estimate a recipe's accuracy on unseen sources.",
    study.ablate: "Measure what each part of a recipe adds.",
    training.explain: "Draw why a model gives one answer.",
    deploy.export: "Turn a trained run into a bundle.",
    accuracy.calibrate: "Add INT8 to a bundle, and check its accuracy.",
    accuracy.verify: "Check a bundle's precisions on this machine.",
    training.info: "Describe a run or a bundle.",
    deploy.build: "Build TensorRT engines.",
    recognise.run: "Recognise activities in videos, photos or cameras.",
    watch.watch: "Watch a site's cameras, and raise alarms.",
    watch.alarms: "List the stored alarms.",
    watch.dataset: "Turn reviewed alarms into clips to train on.",
    latency.profile: "Time each stage, and count the cameras that fit.",
    diagnose.doctor: "Show what this machine has and lacks.",
}
for command, summary in COMMANDS.items():
    app.command(short_help=summary)(command)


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
