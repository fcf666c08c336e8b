"""A bundle's detector and segmenter, each loaded and checked on first need."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

import numpy as np

from ..base.errors import GroupactError
from ..bundle.reader import Bundle
from ..people.detector import Detector
from ..people.follower import Follower
from ..people.masks import Masker, no_segmenter
from .probe import check_answers, detector_answers, segmenter_answers
from .protocol import Backend

Helper = TypeVar("Helper")


class AuxiliaryNetworks:
    """They are most of a bundle, and given boxes or masks make them needless."""

    def __init__(self, bundle: Bundle, backend: Backend) -> None:
        self._bundle, self._backend = bundle, backend

    @cached_property
    def detector(self) -> Detector:
        if not self._bundle.spec.detector:
            raise GroupactError(
                f"{self._bundle.folder}: has no detector, so it needs the people's boxes. "
                "Give a MOT file (--boxes), or export it again with --detector."
            )
        return self._checked(self._backend.open_detector(), detector_answers)

    @cached_property
    def segmenter(self) -> Masker:
        if not self._bundle.spec.segmenter:
            return no_segmenter
        return self._checked(self._backend.open_segmenter(), segmenter_answers)

    def follower(self) -> Follower:
        detector, settings = self.detector, self._bundle.spec.detector
        assert settings
        return Follower(detector, settings)

    def _checked(self, helper: Helper, answers: Callable[..., dict[str, np.ndarray]]) -> Helper:
        found = answers(helper, self._bundle.probe(), self._bundle.spec)
        check_answers(found, self._backend, self._bundle)
        return helper
