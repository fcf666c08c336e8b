"""A detector or a segmenter on the device, beside the backbones."""

import threading
from collections.abc import Mapping

import numpy as np

from ...gpu.device import Device
from ..protocol import Loader


class DevicePictureNetwork:
    """A `HostNetwork` on one picture, with a stream of its own."""

    def __init__(self, device: Device, load: Loader, name: str, size: tuple[int, int]) -> None:
        self._device, self._lock = device, threading.Lock()
        with device.active():
            self._stream = device.new_stream()
            self._picture = device.constant(np.zeros((1, 3, *size), np.uint8), self._stream)
            self._network = load(name, {"picture": self._picture}, self._stream)
            outputs = self._network.outputs.items()
            self._results = {key: device.pinned(one.shape, np.float32) for key, one in outputs}

    def __call__(self, feed: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        with self._lock, self._device.active():
            self._device.write(self._picture, feed["picture"], self._stream)
            self._network.enqueue()
            for name, result in self._results.items():
                self._device.download(result, self._network.outputs[name], self._stream)
            self._device.synchronize(self._stream)
            return {name: result.copy() for name, result in self._results.items()}
