"""The streaming I3D against the windowed one, frozen, on the same folds.

python benchmarks/streaming_accuracy.py DATA RGB_IMAGENET_PT
"""

from pathlib import Path

import typer

from groupact.cli.tables import interval, print_table
from groupact.export.detector import detecting
from groupact.train.data.key_frames import with_key_frames
from groupact.train.data.layouts import read_dataset
from groupact.train.experiments import cross_validate
from groupact.train.recipe import load_recipe

FORMS = {"windowed": "volleyball", "streaming": "volleyball-stream"}


def main(data: Path, weights: Path, repeats: int = 5) -> None:
    clips = with_key_frames(
        read_dataset(data).checked(), 3, detecting(load_recipe("edge").detector)
    )
    outcomes = {}
    for form, paper in zip(FORMS, map(load_recipe, FORMS.values()), strict=True):
        window = paper.input.model_dump(include={"before", "after"})
        recipe = load_recipe(
            "edge",
            branches=["rgb"],
            input={"height": 192, "width": 288, "scene": False, **window},
            head={"intra": False, "visual": False, "location": False},
            augment={"views": 1},
            rgb={
                "backbone": paper.branch("rgb").backbone,
                "weights": str(weights),
                "epochs": 10,
                "learning_rate": 3e-4,
            },
        )
        outcomes[form] = cross_validate(clips, recipe, 5, repeats)
    rows = [(form, interval(outcome.accuracy("rgb"))) for form, outcome in outcomes.items()]
    change = outcomes["streaming"].accuracy("rgb", outcomes["windowed"])
    print_table(("Form", "Balanced accuracy, %"), [*rows, ("paired change", interval(change, "+"))])


if __name__ == "__main__":
    typer.run(main)
