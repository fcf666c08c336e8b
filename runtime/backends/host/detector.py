"""A bundle's detector on the CPU."""

from ...bundle.settings import DetectorSettings
from ...frames.frame import Frame
from ...frames.resize import resize
from ...people.detector import Detections
from ..protocol import HostNetwork


class CpuDetector:
    def __init__(self, network: HostNetwork, settings: DetectorSettings) -> None:
        self._network, self._size = network, (settings.height, settings.width)

    def detect(self, frame: Frame) -> Detections:
        picture = resize(frame.pixels, *self._size)[None]
        found = self._network({"picture": picture})
        return Detections(found["boxes"][0], found["scores"][0])
