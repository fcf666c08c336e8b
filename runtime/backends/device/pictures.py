"""The bundle's detector and segmenter on the CPU, or on the device beside the backbones."""

import threading
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from ...bundle.settings import DetectorSettings
from ...frames.frame import Frame
from ...gpu.device import Device
from ...gpu.pictures import Uploader
from ...people.detector import Detections
from ..protocol import Loader

SIZES_KEPT = 8  # cameras differ in size, and photos without end


class DevicePictureNetwork:
    """A network on one picture, with a queue of its own."""

    def __init__(self, device: Device, load: Loader, name: str, size: tuple[int, int]) -> None:
        self._device, self._turn = device, threading.Lock()
        with device.active():
            self._queue = device.queue()
            self._picture = device.constant(np.zeros((1, 3, *size), np.uint8), self._queue)
            self._network = load(name, {"picture": self._picture}, self._queue)
            outputs = self._network.outputs.items()
            self._results = {key: device.pinned(one.shape, np.float32) for key, one in outputs}

    def __call__(self, feed: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        with self._turn, self._device.active():
            self._device.write(self._picture, feed["picture"], self._queue)
            return self._run()

    def _run(self) -> dict[str, np.ndarray]:
        self._network.enqueue()
        for name, result in self._results.items():
            self._device.download(result, self._network.outputs[name], self._queue)
        self._device.finish(self._queue)
        return {name: result.copy() for name, result in self._results.items()}


class DeviceDetector(DevicePictureNetwork):
    """Resizes on the device too, as it takes whole frames."""

    def __init__(self, device: Device, load: Loader, settings: DetectorSettings) -> None:
        self._size = (settings.height, settings.width)
        super().__init__(device, load, "detector", self._size)
        self._uploaders = lru_cache(SIZES_KEPT)(
            lambda _: Uploader(device, *self._size, 1, self._queue)
        )

    def detect(self, frame: Frame) -> Detections:
        with self._turn, self._device.active():
            self._uploaders(frame.size).resize(frame, self._picture)
            found = self._run()
        return Detections(found["boxes"][0], found["scores"][0])
