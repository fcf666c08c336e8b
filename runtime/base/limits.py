"""How large an input may be. Each limit is far above real use, and is checked before any work."""

from pathlib import Path

from .errors import GroupactError

PIXELS = 80_000_000  # in one picture; 8K video has 33 million
PEOPLE = 2_000  # boxes in one picture
TABLE_BYTES = 256_000_000  # an annotation, boxes or recipe file
MANIFEST_BYTES = 4_000_000


def check_picture(name: object, width: int, height: int) -> None:
    if width * height > PIXELS:
        raise GroupactError(
            f"{name}: is {width}×{height}, over the limit of {PIXELS // 10**6} million pixels. "
            "Scale it down."
        )


def check_people(name: object, count: int) -> None:
    if count > PEOPLE:
        raise GroupactError(
            f"{name}: has {count} boxes in one picture, over the limit of {PEOPLE}. "
            "Keep only the people who matter."
        )


def check_size(path: Path, limit: int) -> None:
    if (size := path.stat().st_size) > limit:
        raise GroupactError(
            f"{path}: is {size // 10**6} MB, over the limit of {limit // 10**6} MB. "
            "Check that it is the right file, or split it."
        )
