import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from groupact.runtime.backends.host import inputs
from groupact.runtime.bundle.settings import InputSettings
from groupact.runtime.frames.frame import Frame
from groupact.runtime.frames.windows import Windower
from support import texture

SETTINGS = InputSettings(height=32, width=32, frame_rate=25)


def frames_at(times):
    return [Frame(i, time, np.full((32, 32, 3), i % 256, np.uint8)) for i, time in enumerate(times)]


def cut(times, hop, **options):
    windows = Windower(SETTINGS, hop, **options).cut(frames_at(times))
    return {window.key.index: [frame.index for frame in window.frames] for window in windows}


def test_five_before_and_four_after_clamped_at_the_ends():
    assert cut(np.arange(21) / 25, hop=10) == {
        0: [0, 0, 0, 0, 0, 0, 1, 2, 3, 4],
        10: [5, 6, 7, 8, 9, 10, 11, 12, 13, 14],
        20: [15, 16, 17, 18, 19, 20, 20, 20, 20, 20],
    }


def test_one_frame_is_enough():
    assert cut([0.0], hop=8) == {0: [0] * 10}


def test_a_slow_source_gets_one_decision_for_each_frame():
    assert list(cut(np.arange(6) / 2, hop=1)) == [0, 1, 2, 3, 4, 5]


def test_no_window_spans_a_gap_however_long():
    windows = cut([0, 0.04, 0.08, 1e9, 1e9 + 0.04], hop=8)
    assert windows == {0: [0, 0, 0, 0, 0, 0, 1, 2, 2, 2], 3: [3, 3, 3, 3, 3, 3, 4, 4, 4, 4]}


@given(st.lists(st.integers(1, 12), min_size=1, max_size=60), st.data())
def test_each_tick_takes_the_nearest_frame(gaps, data):
    times = np.cumsum(gaps) / 100
    key = data.draw(st.integers(0, len(times) - 1))
    ticks = times[key] + np.arange(-5, 5) / 25
    nearest = np.abs(times[None] - ticks[:, None]).round(6).argmin(axis=1)
    assert cut(times, hop=1000, start=times[key]) == {key: nearest.tolist()}


def test_each_frame_is_resized_once_and_each_field_computed_once(monkeypatch):
    calls = []
    for name in ("resize", "flow_planes"):
        real = getattr(inputs, name)
        monkeypatch.setattr(
            inputs, name, lambda *a, real=real: calls.append(real.__name__) or real(*a)
        )
    host = inputs.HostInputs(SETTINGS, ["static", "rgb", "flow"])
    for window in Windower(SETTINGS, hop=2).cut(frames_at(np.arange(30) / 25)):
        assert host.prepare(window)["static"][0, 0, 0, 0] == window.key.index
    assert (calls.count("resize"), calls.count("flow_planes")) == (30, 29)


@pytest.mark.parametrize("rate", [7, 15, 25, 50])
def test_timed_flow_is_the_motion_in_one_tick_at_any_frame_rate(rate):
    settings = InputSettings(height=64, width=64, frame_rate=15, flow={"timed": True})
    frames = [
        Frame(n, n / rate, np.dstack([texture(64, 64, (30 * n / rate, 0))] * 3))
        for n in range(rate)
    ]
    for window in Windower(settings, hop=6).cut(frames):
        fields = inputs.HostInputs(settings, ["flow"]).prepare(window)["flow"]
        assert np.median(fields[:, 0], axis=(1, 2)) == pytest.approx([2] * 9, abs=0.1)
