"""The bundle's detector on the CPU, or on the device beside the backbones."""

import threading

import numpy as np

from ..gpu.device import Device
from ..gpu.pictures import Uploader
from ..people.detector import Detections
from ..resize import resize
from ..settings import DetectorSettings
from ..sources import Frame
from .protocol import HostNetwork, Loader


class CpuDetector:
    def __init__(self, network: HostNetwork, settings: DetectorSettings) -> None:
        self._network, self._size = network, (settings.height, settings.width)

    def detect(self, frame: Frame) -> Detections:
        picture = resize(frame.pixels, *self._size)[None]
        found = self._network({"picture": picture})
        return Detections(found["boxes"][0], found["scores"][0])


class DeviceDetector:
    def __init__(self, device: Device, load: Loader, settings: DetectorSettings) -> None:
        self._device, self._turn = device, threading.Lock()
        self._size = (settings.height, settings.width)
        self._uploaders: dict[tuple[int, int], Uploader] = {}  # cameras differ in size
        with device.active():
            self._queue = device.queue()
            self._picture = device.constant(np.zeros((1, 3, *self._size), np.uint8), self._queue)
            self._network = load("detector", {"picture": self._picture}, self._queue)
            outputs = self._network.outputs
            self._results = {
                name: device.pinned(outputs[name].shape, np.float32) for name in Detections._fields
            }

    def detect(self, frame: Frame) -> Detections:
        with self._turn, self._device.active():
            if frame.size not in self._uploaders:
                self._uploaders[frame.size] = Uploader(self._device, *self._size, 1, self._queue)
            self._uploaders[frame.size].resize(frame, self._picture)
            self._network.enqueue()
            for name, result in self._results.items():
                self._device.download(result, self._network.outputs[name], self._queue)
            self._device.finish(self._queue)
            return Detections._make(result[0].copy() for result in self._results.values())
