"""The site file: cameras, alarm rules, and where alarms go."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

import tomli
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError

from ..base.address import fill_address
from ..base.errors import GroupactError
from ..bundle.settings import Settings, explain
from ..people.region import Region
from ..pipeline.alarms import AlarmRule

VARIABLE = re.compile(r"\$\{(\w+)\}")


def _is_name(name: str) -> str:
    if not re.fullmatch(r"\w([\w .-]{0,62}\w)?", name):  # it becomes part of an MQTT topic
        raise ValueError("a name has up to 64 letters and digits, with - _ . or spaces between")
    return name


def _is_region(text: str) -> str:
    try:
        Region(text)
    except GroupactError as error:
        raise ValueError(str(error).rstrip(".")) from None
    return text


def _number_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


Name = Annotated[str, AfterValidator(_is_name)]
Polygon = Annotated[str, AfterValidator(_is_region)]
Secret = Annotated[SecretStr, BeforeValidator(_number_as_text), Field(min_length=1)]


class CameraRule(AlarmRule):
    enabled: bool = True


class CameraSettings(Settings):
    source: Secret
    zones: dict[Name, Polygon] = Field(default_factory=dict)
    region: Polygon | None = None
    alarms: dict[str, CameraRule] = Field(default_factory=dict)
    boxes: Path | None = None  # a recording's MOT file
    loop: bool = False  # play a recording at its own pace, over and over

    def sees_the_same(self, other: "CameraSettings") -> bool:
        return self.model_copy(update={"alarms": other.alarms}) == other


class Site(Settings):
    bundle: Path
    store: Path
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
        table = tomli.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise GroupactError(f"{path}: {error.strerror}. Give a site file.") from None
    except UnicodeDecodeError:
        raise GroupactError(f"{path}: is not UTF-8 text. Save it as UTF-8.") from None
    except tomli.TOMLDecodeError as error:
        raise GroupactError(f"{path}: {error}. Correct that line.") from None
    try:
        site = Site.model_validate(_filled(table, ()))
    except ValueError as error:
        cause = explain(error) if isinstance(error, ValidationError) else str(error)
        raise GroupactError(f"{path}: {cause.replace('.[key]', '')}. Correct that key.") from None
    folder = path.absolute().parent
    cameras = {
        name: camera.model_copy(update={"boxes": camera.boxes and folder / camera.boxes})
        for name, camera in site.cameras.items()
    }
    paths = {key: folder / getattr(site, key).expanduser() for key in ("bundle", "store")}
    return site.model_copy(update={**paths, "cameras": cameras})


def _filled(value: Any, keys: tuple[str, ...]) -> Any:
    if isinstance(value, dict):
        return {key: _filled(one, (*keys, key)) for key, one in value.items()}
    if not isinstance(value, str):
        return value
    key = ".".join(keys)

    if missing := [name for name in VARIABLE.findall(value) if not os.environ.get(name)]:
        raise ValueError(f"{key}: the environment does not set {missing[0]}")
    if keys[-1] not in ("source", "mqtt", "webhook"):
        return VARIABLE.sub(lambda variable: os.environ[variable[1]], value)
    text = fill_address(value, os.environ)
    if text != value and keys[-1] == "source" and re.search(r"^\w+src( |$)|^[^:]+ .* ! ", text):
        raise ValueError(
            f"{key}: a GStreamer pipeline becomes a command line, which other users can read, "
            "so it takes no variable. Give the camera's rtsp:// address instead"
        )
    return text
