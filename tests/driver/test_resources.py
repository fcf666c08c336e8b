"""What the pipeline asks of the driver, and what it gives back."""

import gc
import threading
from itertools import islice

import pytest

from groupact.runtime import Recognizer
from groupact.runtime.backends.selection import open_backend
from groupact.runtime.base.tracing import recording
from groupact.runtime.bundle.reader import Bundle
from groupact.runtime.gpu.engines.builder import load_tensorrt
from groupact.runtime.people.subjects import SubjectFinder
from groupact.runtime.pipeline.pipeline import Pipeline
from groupact.runtime.profiler.layers import slowest_layers
from support import BUNDLE, frames_with_boxes

pytestmark = pytest.mark.gpu


SPEC, HOP = Bundle(BUNDLE).spec, Recognizer(BUNDLE, backend="cpu").hop


def started():
    return open_backend(Bundle(BUNDLE), "tensorrt", "fp16", quiet=True)


def pipeline_of(backend):
    return Pipeline(backend, HOP, "scene", SubjectFinder(SPEC, "scene", pytest.fail))


def push(pipeline, frames, count):
    return [answer for frame in islice(frames, count) for answer in pipeline.push(frame)]


def test_the_steady_state_allocates_nothing_and_only_scores_come_back(standin, scene):
    pipeline, frames = pipeline_of(started()), frames_with_boxes(scene.video, scene.boxes)
    assert push(pipeline, frames, HOP)
    standin.reset()
    assert len(push(pipeline, frames, HOP)) == 1
    scores = len(SPEC.activities) + SPEC.input.actors * len(SPEC.actions)
    expected = {
        "cuMemAlloc": 0,
        "cuMemHostAlloc": 0,
        "cuMemcpyHtoDAsync": HOP + 1,  # the new frames, and the boxes
        "resize_yuv": HOP,
        "cuStreamSynchronize": len(SPEC.branches),
        "downloaded bytes": len(SPEC.branches) * 4 * scores,
    }
    assert {call: standin.count(call) for call in expected} == expected


def test_all_is_freed_on_any_thread_with_no_garbage_collection(standin):
    """A cycle would be collected at some later moment, perhaps during one of torch's captures."""
    gc.collect()
    before = standin.allocated()
    gc.disable()
    try:
        held = [started()]
        held.append(held[0].open_scorer())
        assert standin.allocated() > before
        (thread := threading.Thread(target=held.clear)).start()
        thread.join()
        assert standin.allocated() == before
    finally:
        gc.enable()
    assert standin.count("cuStreamCreate") == standin.count("cuStreamDestroy")
    assert standin.count("cuGraphInstantiateWithFlags") == standin.count("cuGraphExecDestroy")


def test_a_second_start_builds_and_compiles_nothing_and_every_network_is_captured(standin):
    networks = len(started().bundle.variant("fp16").graphs)
    compilations = len(load_tensorrt()._compilations)
    standin.reset()
    standin.fail("build_serialized_network")
    started()
    assert len(load_tensorrt()._compilations) == compilations
    assert standin.count("cuGraphInstantiateWithFlags") == networks + 1  # and the flow


def test_the_profiler_times_the_streams_and_the_layers(standin, scene):
    backend = started()
    with recording() as spans:
        assert push(pipeline_of(backend), frames_with_boxes(scene.video, scene.boxes), HOP)
    seconds = {one.stage: one.seconds() for one in spans if one.lane.startswith("GPU")}
    assert {"resize", "flow", "static.backbone", "flow.head"} <= seconds.keys()
    assert min(seconds.values()) > 0
    assert "rgb.stage0" in {one["network"] for one in slowest_layers(backend)}
