"""Recipes: a model's settings and how to train it."""

from pathlib import Path
from typing import Any, Literal

import tomli
from pydantic import Field, PositiveFloat, PositiveInt, ValidationError, model_validator

from ..runtime.base.errors import GroupactError
from ..runtime.base.tables import read_text
from ..runtime.bundle.settings import (
    BackboneSettings,
    BranchName,
    BranchSettings,
    CascadeSettings,
    DetectorSettings,
    GroupSettings,
    HeadSettings,
    InputSettings,
    ModelSpec,
    SegmenterSettings,
    Settings,
    explain,
)

BUILT_IN = Path(__file__).parent / "recipes"
WEIGHT_SOURCES = ("hub", "random")


class BranchRecipe(BackboneSettings):
    head: HeadSettings | None = None  # in place of the recipe's
    weights: str = "hub"  # one of WEIGHT_SOURCES, or a file
    inflation: tuple[float, float] = (1.0, 0.0)  # a timm stem's weight on the mean, and on change
    frozen: bool = False
    views: int | None = Field(default=None, ge=1, le=64)  # in place of those under [augment]
    bfloat16: bool = False  # for a frozen backbone's features: faster, and a little off
    epochs: int = Field(ge=1)
    batch_size: int = Field(ge=1)
    learning_rate: float = Field(gt=0)
    final_learning_rate: float = Field(default=0.0, ge=0)  # of the cosine
    decay: (
        tuple[PositiveFloat, PositiveInt] | tuple[()]
    ) = ()  # instead: a factor, every so many epochs
    optimiser: Literal["adamw", "sgd"] = "adamw"
    balanced: bool = False  # weigh each class by the median frequency over its own
    weight_decay: float = Field(default=0.0, ge=0)
    fusion_weight: float | None = Field(default=None, gt=0)


class AugmentSettings(Settings):
    flip: bool | Literal["both"] = True  # "both" puts each sample and its mirror in every epoch
    zoom: float = Field(default=1.0, ge=1)  # the largest factor, in or out
    brightness: float = Field(default=1.0, ge=1)
    speed: float = Field(default=1.0, ge=1)  # on flow
    pan: float = Field(default=0.0, ge=0)  # pixels a frame added to flow, as a standard deviation
    jitter: float = Field(default=0.0, ge=0, le=1)  # of a tracks branch's boxes, in their own size
    views: int = Field(default=2, ge=1, le=64)  # cached for a frozen backbone; the first is plain
    dropout: float = Field(default=0.0, ge=0, lt=1)  # of a frozen backbone's channels


class Recipe(Settings):
    name: str
    notice: str = ""
    branches: tuple[BranchName, ...] = Field(default=("static", "rgb", "flow"), min_length=1)
    seed: int = Field(default=0, ge=0, lt=2**32)
    # Validation clips that are not trained on pick each branch's best epoch.
    train_on: tuple[Literal["train", "validation", "test"], ...] = Field(
        default=("train",), min_length=1
    )
    key_frames: int = Field(default=5, ge=1, le=1000)  # for each clip that names none
    learn_fusion: bool = False  # the fusion weights and a temperature, on validation clips
    cascade: CascadeSettings | None = None
    augment: AugmentSettings = AugmentSettings()
    input: InputSettings
    head: HeadSettings = HeadSettings()
    detector: DetectorSettings = DetectorSettings()
    segmenter: SegmenterSettings = SegmenterSettings()
    groups: GroupSettings = GroupSettings()
    static: BranchRecipe | None = None
    rgb: BranchRecipe | None = None
    flow: BranchRecipe | None = None
    group: BranchRecipe | None = None
    video: BranchRecipe | None = None
    tracks: BranchRecipe | None = None

    @model_validator(mode="after")
    def _has_distinct_branches(self) -> "Recipe":
        if len(set(self.branches)) < len(self.branches):
            raise ValueError("branches: one is listed twice")
        if missing := [name for name in self.branches if getattr(self, name) is None]:
            raise ValueError(f"branches: its base has no {missing[0]} branch")
        if self.tracks and self.tracks.frozen:
            raise ValueError("tracks: has no backbone to freeze")
        self.spec(("a", "b"), (), trained=False)
        return self

    def branch(self, name: BranchName) -> BranchRecipe:
        return getattr(self, name)

    @property
    def sees_pictures(self) -> bool:
        return any(map(self.input.ticks, self.branches))

    def augment_of(self, name: BranchName) -> AugmentSettings:
        views = self.branch(name).views or self.augment.views
        return self.augment.model_copy(update={"views": views})

    def _fusion(self) -> dict[BranchName, float]:
        """The dynamic branches share twice the static one's weight, and video equals them all."""
        dynamic = [name for name in self.branches if name not in ("static", "video")]
        weights: dict[BranchName, float] = {name: 2 / len(dynamic) for name in dynamic}
        weights["static"] = 1
        weights["video"] = sum(weights.get(name, 0) for name in self.branches) or 1
        return {name: self.branch(name).fusion_weight or weights[name] for name in self.branches}

    def spec(
        self, activities: tuple[str, ...], actions: tuple[str, ...], *, trained: bool
    ) -> ModelSpec:
        fields, is_still = {*BackboneSettings.model_fields, "head"}, "group" in self.branches
        needs_masks = is_still and self.branch("group").fusion != "rgb"
        return ModelSpec(
            recipe=self.name,
            notice=self.notice,
            trained=trained,
            activities=activities,
            actions=() if is_still else actions,
            input=self.input,
            head=self.head,
            detector=None if self.detector.model == "none" else self.detector,
            segmenter=self.segmenter if needs_masks and self.segmenter.model != "none" else None,
            groups=self.groups if is_still else None,
            branches={
                name: BranchSettings(
                    **self.branch(name).model_dump(include=fields),
                    standardised=self.branch(name).frozen,
                )
                for name in self.branches
            },
            fusion=self._fusion(),
            cascade=self.cascade,
        )


def recipe_names() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def load_recipe(name_or_file: str | Path, **changes: Any) -> Recipe:
    """A built-in recipe, or a TOML file that names one as its `base` and overrides fields."""
    name = str(name_or_file).lower()
    path = BUILT_IN / f"{name}.toml" if name in recipe_names() else Path(name_or_file)
    if not path.is_file():
        raise GroupactError(
            f"{name_or_file}: no such recipe or file. Choose from {', '.join(recipe_names())}."
        )
    try:
        return Recipe.model_validate(_merged({"name": path.stem} | _read_with_base(path), changes))
    except ValidationError as error:
        raise GroupactError(f"{path}: {explain(error)}. See docs/training.md.") from error


def _read_with_base(path: Path) -> dict[str, Any]:
    try:
        table = _lower_keys(tomli.loads(read_text(path)))
    except tomli.TOMLDecodeError as error:
        raise GroupactError(f"{path}: is not valid TOML: {error}.") from error
    base = str(table.pop("base", "")).strip().lower()
    if path.parent == BUILT_IN:
        return _merged(_read_with_base(BUILT_IN / f"{base}.toml"), table) if base else table
    if base not in recipe_names():
        raise GroupactError(
            f'{path}: must start with base = "NAME", one of {", ".join(recipe_names())}.'
        )
    for section in table.values():
        weights = section.get("weights") if isinstance(section, dict) else None
        if isinstance(weights, str) and weights not in WEIGHT_SOURCES:
            section["weights"] = str(path.parent / Path(weights).expanduser())
        model = section.get("model") if isinstance(section, dict) else None
        if isinstance(model, str) and (beside := path.parent / Path(model).expanduser()).exists():
            section["model"] = str(beside.resolve())
    # A base's notice is about the base's own weights.
    return _merged(_read_with_base(BUILT_IN / f"{base}.toml") | {"notice": ""}, table)


def _lower_keys(table: dict[str, Any]) -> dict[str, Any]:
    return {
        key.lower().replace("-", "_"): _lower_keys(value) if isinstance(value, dict) else value
        for key, value in table.items()
    }


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        is_table = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merged(base[key], value) if is_table else value
    return merged
