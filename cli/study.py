"""`groupact inspect`, `crossvalidate` and `ablate`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from .. import api
from .options import DataArgument, RecipeOption
from .reports import SPLIT_BY, print_untested
from .tables import command, interval, percent, print_table

FoldsOption = Annotated[
    int, Option(min=1, help="Folds by source. 1 uses the data's own test split.")
]
RepeatsOption = Annotated[int, Option(min=1, help="Each with other folds and another seed.")]
MISSING_SHOWN = 20


def inspect(
    data: DataArgument,
    sheet: Annotated[Path, Option(help="The contact sheet to write.")] = Path("contact-sheet.jpg"),
    recipe: Annotated[
        str | None, Option(help="Use its detector on the sheet's clips that have no boxes.")
    ] = None,
    list_missing: Annotated[
        bool, Option("--list-missing", help="Name every clip that lacks frames.")
    ] = False,
) -> None:
    """Count a data set's clips, list its faults, and draw a contact sheet."""
    counts, sources, boxes, found = api.inspect(data, sheet=sheet, recipe=recipe)
    untested = [name for name, (*_, tested) in counts.items() if not tested]
    counts["all"] = [sum(row[split] for row in counts.values()) for split in range(3)]
    clips = sum(counts["all"])
    print(f"{found.layout}: {clips} clips from {sources} sources, {boxes} labelled boxes")
    rows = ((name, *row, percent(sum(row) / max(clips, 1))) for name, row in counts.items())
    print_table(("Activity", "train", "validation", "test", "share"), rows)
    print(SPLIT_BY[found.split_by])
    print_untested(untested)
    for clip in found.missing[: None if list_missing else MISSING_SHOWN]:
        print(f"{clip.place}: {clip.source} is missing, or lacks frames.")
    print(
        *found.left_out,
        *found.problems,
        f"{len(found.problems)} faults; {len(found.missing)} clips lack frames; "
        f"{len(found.left_out)} other files are left out.",
        sep="\n",
    )
    if found.clips:
        print(f"Wrote {sheet}.")
    if found.problems:
        raise Exit(2)
    print(f"Next: {command('train', data, '--recipe', recipe or 'edge', '--out', 'RUN')}.")


def crossvalidate(
    data: DataArgument, recipe: RecipeOption, folds: FoldsOption = 5, repeats: RepeatsOption = 3
) -> None:
    """Estimate a recipe's balanced accuracy on sources that it has not trained on."""
    outcome = api.crossvalidate(data, recipe, folds=folds, repeats=repeats)
    rows = ((name, interval(outcome.accuracy(name))) for name in outcome.scores)
    print_table(("Branch", "Balanced accuracy, % (95% interval)"), rows)
    print(f"No model was kept. Next: {command('train', data, '--recipe', recipe, '--out', 'RUN')}.")


def ablate(
    data: DataArgument, recipe: RecipeOption, folds: FoldsOption = 1, repeats: RepeatsOption = 1
) -> None:
    """Train without each graph and with other parts, or with each fusion: the papers' tables."""
    outcomes = api.ablate(data, recipe, folds=folds, repeats=repeats)
    baseline = next(iter(outcomes.values()))
    rows = [
        (
            name,
            branch,
            percent((outcome.answers(branch) == outcome.truth).mean()),
            interval(outcome.accuracy(branch)),
            "" if outcome is baseline else interval(outcome.accuracy(branch, baseline), "+"),
        )
        for branch in baseline.scores
        for name, outcome in outcomes.items()
        if branch in outcome.scores and branch != "fused"
    ]
    print_table(("Model", "Branch", "MCA", "MPCA (95% interval)", "Change"), rows)
    print("No model was kept. A change whose interval spans zero may be chance.")
