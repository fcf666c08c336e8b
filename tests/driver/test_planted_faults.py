"""The stand-ins are worth something only if they catch what a GPU would punish."""

import threading

import numpy as np
import pytest

from groupact.runtime import GroupactError
from groupact.runtime.backends.device import backend as device_backend
from groupact.runtime.backends.probe import check_probe
from groupact.runtime.backends.selection import open_backend
from groupact.runtime.bundle.reader import Bundle
from groupact.runtime.frames.windows import Windower
from groupact.runtime.gpu.cuda import CudaDevice
from groupact.runtime.people.actors import Slots
from support import BUNDLE, frames_with_boxes, random_boxes

pytestmark = pytest.mark.gpu


def started(precision="fp16"):
    return open_backend(Bundle(BUNDLE), "tensorrt", precision, quiet=True)


def test_a_missing_stream_wait(standin, scene, monkeypatch):
    backend = started()
    settings = backend.bundle.spec.input
    window = next(iter(Windower(settings, 1).cut(frames_with_boxes(scene.video, scene.boxes))))
    monkeypatch.setattr(CudaDevice, "wait_stream", lambda *_: None)
    for seed in range(4):
        standin.reset(seed)
        try:
            backend.open_scorer().score(window, [Slots.holding(random_boxes(3), settings.actors)])
        except GroupactError:
            break
    assert "uninitialised" in standin.reset()


def test_a_misaligned_tensor(standin, monkeypatch):
    monkeypatch.setattr(device_backend, "ALIGNMENT", 4)
    with pytest.raises(GroupactError, match="mask is not aligned to 256 bytes"):
        started("fp32")


def test_a_buffer_freed_while_a_graph_still_uses_it(standin):
    backend = started()
    backend.branches["static"]._head._plan = None
    with pytest.raises(GroupactError, match="illegal memory access"):
        check_probe(backend, backend.bundle)
    assert standin.reset() == "pool_parts uses freed memory\n"


def test_an_engine_destroyed_before_its_context(standin):
    backend = started()
    backend.branches["static"].stages["static.backbone"]._execution.engine = None
    with pytest.raises(GroupactError):
        check_probe(backend, backend.bundle)
    assert "engine was destroyed while in use" in standin.reset()


@pytest.mark.parametrize(
    ("count", "is_written", "fault"),
    [(5, True, "goes out of bounds"), (4, False, "reads uninitialised memory")],
)
def test_a_kernels_bad_access(count, is_written, fault, standin, cuda_device):
    with cuda_device.active():
        stream = cuda_device.new_stream()
        source, target = (cuda_device.empty((4,), np.float32) for _ in range(2))
        if is_written:
            cuda_device.write(source, np.ones(4), stream)
        cuda_device.launch("scale_field", (1,), (32,), stream, source, 2.0, target, count)
    assert standin.reset() == f"scale_field {fault}\n"


def test_a_wait_inside_a_capture(standin, cuda_device):
    with cuda_device.active():
        stream = cuda_device.new_stream()
    with pytest.raises(GroupactError), cuda_device.active():
        cuda_device.capture(lambda: cuda_device.synchronize(stream), stream)
    assert standin.reset() == "cuStreamSynchronize during a capture\n"


def test_a_call_from_a_thread_with_no_context(standin, cuda_device):
    def wait():
        with pytest.raises(cuda_device.driver.Error):
            cuda_device.synchronize(stream)

    with cuda_device.active():
        stream = cuda_device.new_stream()
        (thread := threading.Thread(target=wait)).start()
        thread.join()
    assert standin.reset() == "cuStreamSynchronize on a thread with no context\n"
