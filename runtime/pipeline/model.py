"""A bundle that is loaded on a backend, and whose networks any number of sources share."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from ..backends.auxiliaries import AuxiliaryNetworks
from ..backends.selection import open_backend
from ..base.errors import GroupactError
from ..bundle.reader import Bundle
from ..frames.windows import default_hop
from ..people.follower import FindsPeople, Follower
from ..people.masks import Masker, no_segmenter
from ..people.region import Region
from ..people.subjects import SubjectFinder, needs_people
from .pipeline import Pipeline

log = logging.getLogger(__name__)


class LoadedModel:
    def __init__(
        self,
        bundle: str | Path,
        backend: str = "auto",
        precision: str = "auto",
        hop: int | None = None,
    ) -> None:
        if hop is not None and hop < 1:
            raise GroupactError(f"The hop must be at least 1 frame, not {hop}.")
        self.bundle = Bundle(bundle)
        self.spec = self.bundle.spec
        stride = self.bundle.manifest.stride
        self.hop = hop or default_hop(self.spec.input, stride)
        if self.hop % stride and self.hop < self.spec.input.window:
            log.info("A hop that is a multiple of %d would let decisions share work.", stride)
        self.backend = open_backend(self.bundle, backend, precision)
        self.auxiliaries = AuxiliaryNetworks(self.backend)
        if self.spec.notice:
            log.warning("%s", self.spec.notice)
        if not self.spec.trained:
            log.warning("%s is untrained: it shows speed, and its answers mean nothing.", bundle)

    def pipeline(
        self,
        source: str,
        zones: Mapping[str, Region] | None = None,
        region: Region | None = None,
        follower: Callable[[], FindsPeople] | None = None,
    ) -> Pipeline:
        """`follower` stands in for the bundle's detector and tracker."""
        regions = [region] if region else list((zones or {}).values())
        if not follower and needs_people(self.spec):
            follower = partial(self.follower, regions)
        finder = SubjectFinder(self.spec, source, follower, self._masker, region, zones)
        return Pipeline(self.backend, self.hop, source, finder)

    def follower(self, regions: Sequence[Region] = ()) -> Follower:
        if not self.spec.detector:
            raise GroupactError(
                f"{self.bundle.folder}: has no detector, so it needs the people's boxes. "
                "Give a MOT file (--boxes), or export it again with --detector."
            )
        return Follower(self.auxiliaries["detector"], regions)

    def load_detector(self) -> None:
        """Before the first frame, so that a missing one is reported at once."""
        if needs_people(self.spec):
            self.follower()

    def _masker(self) -> Masker:
        return self.auxiliaries["segmenter"] if self.spec.segmenter else no_segmenter
