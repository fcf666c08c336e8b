"""A bundle's detector and segmenter, each loaded and checked on first need."""

from functools import cached_property

from .backends.protocol import Backend
from .bundle import Bundle
from .errors import GroupactError
from .people.detector import Detector
from .people.follower import Follower
from .people.masks import Masker, no_segmenter
from .probe import check_answers, detector_answers, segmenter_answers


class Helpers:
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
        detector = self._backend.open_detector()
        check_answers(
            detector_answers(detector, self._bundle.probe(), self._bundle.spec),
            self._backend,
            self._bundle,
        )
        return detector

    @cached_property
    def segmenter(self) -> Masker:
        if not self._bundle.spec.segmenter:
            return no_segmenter
        segmenter = self._backend.open_segmenter()
        check_answers(
            segmenter_answers(segmenter, self._bundle.probe(), self._bundle.spec),
            self._backend,
            self._bundle,
        )
        return segmenter

    def follower(self) -> Follower:
        detector, settings = self.detector, self._bundle.spec.detector
        assert settings
        return Follower(detector, settings)
