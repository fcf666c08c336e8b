"""`groupact inspect`, `crossvalidate` and `ablate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from .options import DataArgument, RecipeOption

if TYPE_CHECKING:
    from ..train.data.clips import Dataset
    from ..train.recipe import Recipe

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
    from ..train import inspection
    from ..train.data.clips import SPLITS
    from ..train.data.layouts import read_dataset
    from .tables import percent, print_table

    found = read_dataset(data)
    counts, clips = inspection.class_counts(found), (*found.clips, *found.missing)
    sources, boxes = len({clip.origin for clip in clips}), inspection.labelled_boxes(found)
    print(f"{found.layout}: {len(clips)} clips from {sources} sources, {boxes} labelled boxes")
    counts["all"] = [sum(row[i] for row in counts.values()) for i in range(len(SPLITS))]
    rows = ((name, *row, percent(sum(row) / max(len(clips), 1))) for name, row in counts.items())
    print_table(("Activity", *SPLITS, "share"), rows)
    found = inspection.examine(found)
    for clip in found.missing[: None if list_missing else MISSING_SHOWN]:
        print(f"{clip.place}: {clip.source} is missing, or lacks frames.")
    print(
        *found.problems,
        f"{len(found.problems)} faults; {len(found.missing)} clips lack frames.",
        sep="\n",
    )
    if found.clips:
        detector = None
        if recipe:
            from ..export.detector import detecting
            from ..train.recipe import load_recipe

            detector = detecting(load_recipe(recipe).detector)
        inspection.contact_sheet(found, detector, sheet)
        print(f"Wrote {sheet}.")
    if found.problems:
        raise Exit(2)


def crossvalidate(
    data: DataArgument, recipe: RecipeOption, folds: FoldsOption = 5, repeats: RepeatsOption = 3
) -> None:
    """Estimate a recipe's balanced accuracy on sources that it has not trained on."""
    from ..train.experiments import cross_validate
    from .tables import interval, print_table

    outcome = cross_validate(*_prepared(data, recipe), folds, repeats)
    rows = ((name, interval(outcome.accuracy(name))) for name in outcome.scores)
    print_table(("Branch", "Balanced accuracy, % (95% interval)"), rows)


def ablate(
    data: DataArgument, recipe: RecipeOption, folds: FoldsOption = 1, repeats: RepeatsOption = 1
) -> None:
    """Train without each graph and with other parts, or with each fusion: the papers' tables."""
    from ..train.experiments import ablations, cross_validate
    from .tables import interval, percent, print_table

    clips, plan = _prepared(data, recipe, with_masks=True)
    outcomes = {
        name: cross_validate(clips, variant, folds, repeats) for name, variant in ablations(plan)
    }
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


def _prepared(data: Path, recipe: str, with_masks: bool = False) -> "tuple[Dataset, Recipe]":
    from ..export.scoring import finder_for
    from ..train.data.key_frames import with_key_frames
    from ..train.data.layouts import read_dataset
    from ..train.recipe import load_recipe

    plan, clips = load_recipe(recipe), read_dataset(data).checked()
    changes = {"group": {"fusion": "sparse"}} if with_masks and plan.group else {}
    finder = finder_for(load_recipe(recipe, **changes).spec(("any", "other"), (), trained=True))
    return with_key_frames(clips, plan.key_frames, finder), plan
