"""Photos with their groups drawn on them."""

from pathlib import Path

from PIL import Image

from ...base.errors import GroupactError
from ...base.files import refuse_overlap, whole_file
from ...pipeline.decision import Answer
from ...pipeline.sink import Sink
from ...sources.images import SUFFIXES
from .group_overlay import draw


class AnnotatedPhotos(Sink):
    """`target` is a picture's name for one photo, or else a folder, in which each keeps its own."""

    def __init__(self, target: Path, photos: list[Path]) -> None:
        is_picture = target.suffix.lower() in SUFFIXES
        if is_picture and len(photos) > 1:
            raise GroupactError(f"{target}: cannot hold {len(photos)} photos. Name a folder.")
        self._targets = {photo: target if is_picture else target / photo.name for photo in photos}
        refuse_overlap(photos, self._targets.values())

    def answer(self, answer: Answer) -> None:
        photo = answer.window.key
        assert photo.path
        with whole_file(self._targets[photo.path]) as draft:
            Image.fromarray(draw(photo, answer, answer)).save(draft, quality=90)
