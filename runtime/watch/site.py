"""The site file: cameras, alarm rules, and where alarms go."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

import tomli
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError

from ..base.address import fill_address
from ..base.errors import GroupactError
from ..base.tables import read_text
from ..bundle.settings import Settings, explain
from ..people.region import Region
from ..pipeline.alarms import AlarmRule

VARIABLE = re.compile(r"\$\{(\w+)\}")
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def _is_name(name: str) -> str:
    if not 0 < len(name.strip()) <= 64 or CONTROL.search(name):
        raise ValueError("a name is one line of up to 64 characters")
    return name


def _as_path(text: Any) -> Any:
    if not isinstance(text, str):
        return text
    # In double quotes, TOML reads the \n of "data\new" as a line break.
    if not text.strip() or CONTROL.search(text) or re.match(r"[A-Za-z]:[\\/]", text):
        raise ValueError("it takes a path on this machine, with / between its folders")
    return local_path(text)


def local_path(text: str) -> str:
    return os.path.expanduser(text.replace("\\", "/"))  # noqa: PTH111 - pathlib raises on ~nobody


def _is_region(text: str) -> str:
    try:
        Region(text)
    except GroupactError as error:
        raise ValueError(str(error).rstrip(".")) from None
    return text


def _number_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


Name = Annotated[str, AfterValidator(_is_name)]
LocalPath = Annotated[Path, BeforeValidator(_as_path)]
Polygon = Annotated[str, AfterValidator(_is_region)]
Secret = Annotated[SecretStr, BeforeValidator(_number_as_text), Field(min_length=1)]


class CameraRule(AlarmRule):
    enabled: bool = True


class CameraSettings(Settings):
    source: Secret
    zones: dict[Name, Polygon] = Field(default_factory=dict)
    region: Polygon | None = None
    alarms: dict[str, CameraRule] = Field(default_factory=dict)
    boxes: LocalPath | None = None  # a recording's MOT file
    loop: bool = False  # play a recording at its own pace, over and over

    def sees_the_same(self, other: "CameraSettings") -> bool:
        return self.model_copy(update={"alarms": other.alarms}) == other


class Site(Settings):
    bundle: LocalPath
    store: LocalPath
    cameras: dict[Name, CameraSettings] = Field(min_length=1)
    alarms: dict[str, AlarmRule] = Field(default_factory=dict)
    listen: Annotated[str, BeforeValidator(_number_as_text)] = "127.0.0.1:8080"
    password: Secret | None = None
    mqtt: Secret | None = None
    webhook: Secret | None = None
    keep_days: float = Field(default=30, gt=0, le=36500)
    keep_gigabytes: float = Field(default=10, gt=0)
    backend: str = "auto"
    precision: str = "auto"
    hop: int | None = Field(default=None, ge=1)

    def rules(self, camera: str) -> dict[str, AlarmRule]:
        """The site's rules, with the keys that the camera sets in place of theirs."""
        rules = dict(self.alarms)
        for activity, own in self.cameras[camera].alarms.items():
            changes = own.model_dump(exclude_unset=True, exclude={"enabled"})
            rules[activity] = rules.get(activity, AlarmRule()).model_copy(update=changes)
            if not own.enabled:
                del rules[activity]
        return rules

    def check_activities(self, activities: tuple[str, ...], path: Path) -> None:
        tables = {f"cameras.{name}.alarms": set(one.alarms) for name, one in self.cameras.items()}
        for key, named in {"alarms": set(self.alarms), **tables}.items():
            for activity in named - set(activities):
                raise GroupactError(
                    f"{path}: {key}.{activity}: the bundle has no such activity. "
                    f"Choose from {', '.join(activities)}."
                )


def read_site(path: Path) -> Site:
    """With its variables filled in, and its paths starting at its folder."""
    try:
        table = tomli.loads(read_text(path))
    except tomli.TOMLDecodeError as error:
        is_escape = re.search(r"Unescaped|hex value", str(error))
        remedy = "Put text with a \\ in single quotes" if is_escape else "Correct that line"
        raise GroupactError(f"{path}: {error}. {remedy}.") from None
    try:
        site = Site.model_validate(_filled(table, ()))
    except ValidationError as error:
        raise GroupactError(f"{path}: {_explained(error)}.") from None
    except ValueError as error:
        raise GroupactError(f"{path}: {error}.") from None
    folder = path.absolute().parent
    cameras = {
        name: camera.model_copy(update={"boxes": camera.boxes and folder / camera.boxes})
        for name, camera in site.cameras.items()
    }
    paths = {key: folder / getattr(site, key) for key in ("bundle", "store")}
    return site.model_copy(update={**paths, "cameras": cameras})


def _explained(error: ValidationError) -> str:
    """An unknown key comes first, as it is often the one that is missing, misspelt or misplaced."""
    for *table, key in (one["loc"] for one in error.errors() if one["type"] == "extra_forbidden"):
        is_camera = table[:1] == ["cameras"]
        kind = Site if not table else AlarmRule
        known = (CameraRule if table[2:] else CameraSettings) if is_camera else kind
        remedy = f"Choose from {', '.join(known.model_fields)}"
        if table and key in Site.model_fields:
            remedy = "Move it above the first [table]"
        return f"{'.'.join(map(str, [*table, key]))}: no such setting. {remedy}"
    return f"{explain(error).replace('.[key]', '')}. Correct that key"


def _filled(value: Any, keys: tuple[str, ...]) -> Any:
    if isinstance(value, dict):
        return {key: _filled(one, (*keys, key)) for key, one in value.items()}
    if not isinstance(value, str):
        return value
    key = ".".join(keys)

    if missing := [name for name in VARIABLE.findall(value) if not os.environ.get(name)]:
        raise ValueError(f"{key}: the environment does not set {missing[0]}. Set it first")
    if keys[-1] not in ("source", "mqtt", "webhook"):
        return VARIABLE.sub(lambda variable: os.environ[variable[1]], value)
    text = fill_address(value, os.environ)
    if text != value and keys[-1] == "source" and re.search(r"^\w+src( |$)|^[^:]+ .* ! ", text):
        raise ValueError(
            f"{key}: a GStreamer pipeline becomes a command line, which other users can read, "
            "so it takes no variable. Give the camera's rtsp:// address instead"
        )
    return text
