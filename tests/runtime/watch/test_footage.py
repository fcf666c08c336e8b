from types import SimpleNamespace

import av
import numpy as np
import pytest

from groupact.runtime.frames.frame import Frame
from groupact.runtime.pipeline.alarms import AlarmRule
from groupact.runtime.pipeline.decision import Answer, Decision
from groupact.runtime.watch import footage as footage_module
from groupact.runtime.watch.footage import Footage, write_clip
from groupact.runtime.watch.rules import CameraAlarms

RATE, FRAMES = 25, 100
UNUSED = ((), 0, False, 0, None, None)  # a decision's fields from `actors` on


def stream_file(path, codec, pixel_format, options):
    """Each frame is as bright as twice its number."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, RATE, options)
        context = stream.codec_context
        context.width, context.height, context.pix_fmt = 64, 64, pixel_format
        for index in range(FRAMES):
            picture = av.VideoFrame.from_ndarray(np.full((64, 64, 3), 2 * index, np.uint8), "rgb24")
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path


def read_into(footage, path, offset=0.0, then=lambda frame: None):
    """As a live source does."""
    with av.open(str(path)) as container:
        index = 0
        for packet in container.demux(video=0):
            footage.packet(packet)
            for picture in packet.decode():
                pixels = picture.to_ndarray(format="rgb24")
                time = offset + index / RATE
                frame = Frame(index, time, pixels, decoded=picture, is_as_decoded=True)
                footage.frame(frame)
                then(frame)
                index += 1


def shown(path):
    with av.open(str(path)) as container:
        context = container.streams.video[0].codec_context
        assert (context.name, context.pix_fmt) == ("h264", "yuv420p")
        frames = list(container.decode(video=0))
    return np.array([(f.time, f.to_ndarray(format="rgb24").mean() / 2) for f in frames]).T


H264 = ("a.ts", "libx264", "yuv420p", {"g": "25", "bf": "2", "sc_threshold": "0", "crf": "10"})
HEVC = {"x265-params": "keyint=25:scenecut=0:log-level=none:pools=none", "preset": "ultrafast"}


@pytest.mark.parametrize(
    "kind",
    [
        H264,
        ("a.ts", "libx265", "yuv420p", HEVC),
        ("a.avi", "mjpeg", "yuvj422p", {}),
        ("a.nut", "rawvideo", "yuv420p", {}),
    ],
    ids=lambda kind: kind[1],
)
def test_a_clip_holds_the_moments_asked_for_after_its_connection_has_closed(tmp_path, kind):
    read_into(footage := Footage(), stream_file(tmp_path / kind[0], *kind[1:]))
    packets = footage.cut(1.3, 2.0, 3.0)
    write_clip(packets, tmp_path / "clip.mp4")
    times, numbers = shown(tmp_path / "clip.mp4")
    assert 0.9 < packets[0].time <= 1.3
    assert numbers[-1] > 73
    assert numbers == pytest.approx((packets[0].time + times) * RATE, abs=2)
    assert np.diff(times[:-4]) == pytest.approx(1 / RATE, abs=0.002)


def test_h264_is_copied_and_a_clip_keeps_to_one_connection(tmp_path):
    path, footage = stream_file(tmp_path / H264[0], *H264[1:]), Footage()
    read_into(footage, path)
    read_into(footage, path, offset=5)
    assert footage.cut(1, 6, 20)[0].time == pytest.approx(5)
    write_clip(footage.cut(0, 3, 20), tmp_path / "clip.mp4")
    with av.open(str(path)) as source, av.open(str(tmp_path / "clip.mp4")) as clip:
        for one, other in zip(source.decode(video=0), clip.decode(video=0), strict=True):
            assert (one.to_ndarray() == other.to_ndarray()).all()


def test_a_camera_that_outgrows_its_memory_keeps_the_moments_before_an_alarm(tmp_path, monkeypatch):
    path, cuts = stream_file(tmp_path / "a.avi", "mjpeg", "yuvj420p", {}), []
    with av.open(str(path)) as container:
        monkeypatch.setattr(footage_module, "MOST_BYTES", 60 * next(container.demux()).size)
    recorder = SimpleNamespace(raised=print, ended=print, clip=lambda _, cut: cuts.append(cut))
    alarms = CameraAlarms({"fight": AlarmRule(hold=0)}, footage := Footage(), recorder)

    def decide(frame):
        scores = {"fight": float(frame.time >= 1)}
        decision = Decision("gate", frame.index, frame.time, "fight", 1, scores, *UNUSED)
        alarms.answer(Answer([decision], None, []))

    read_into(footage, path, then=decide)
    alarms.close()
    assert (cuts[-1][0].time, cuts[-1][-1].time > 1.5) == (0, True)


def test_only_what_may_be_asked_for_is_kept(tmp_path):
    footage = Footage()
    footage.keep_from = 2.5
    read_into(footage, stream_file(tmp_path / H264[0], *H264[1:]))
    assert footage.cut(0, 3, 4)[0].time == pytest.approx(2)
