"""Cameras of each style, as real servers on loopback."""

import subprocess
import time
from contextlib import closing
from itertools import count, islice
from threading import Event

import av
import numpy as np
import pytest

from groupact.runtime import GroupactError
from groupact.runtime.frames.frame import Frame
from groupact.runtime.frames.notices import PictureFault, SceneEnd, SceneStart
from groupact.runtime.sources import open_source
from groupact.runtime.sources.faults import FaultFinder
from servers import free_port, jpeg, mjpeg, program, rtsp_camera, web_server
from support import texture, write_video

PICTURE = np.dstack([texture(90, 160)] * 3)


def first(address, number):
    with closing(open_source(address).read(Event())) as items:
        return list(islice(items, number))


def assert_timed_on_arrival(items, least_step):
    assert items[0] == SceneStart()
    assert [frame.index for frame in items[1:]] == list(range(len(items) - 1))
    times = [frame.time for frame in items[1:]]
    assert times == pytest.approx([one.arrived - items[1].arrived for one in items[1:]], abs=0.1)
    assert times[-1] > least_step * (len(times) - 1)


def test_mjpeg_is_timed_on_arrival():
    with web_server(lambda request: mjpeg(request, PICTURE, 0.2)) as host:
        assert_timed_on_arrival(first(f"http://{host}/video", 6), 0.12)


def test_a_stream_of_unknown_length_is_live_and_keeps_its_own_clock(tmp_path):
    video = write_video(tmp_path / "a.ts", [PICTURE] * 30, rate=10)
    with web_server(lambda request: request.answer(video.read_bytes(), Connection="close")) as host:
        frames = first(f"http://{host}/live", 4)[1:]
    assert [frame.time for frame in frames] == pytest.approx([0, 0.1, 0.2])
    assert all(frame.arrived for frame in frames)


@pytest.mark.parametrize("path", ["snapshot.jpg", "snap.cgi?channel=1"])
def test_a_snapshot_is_polled_as_one_scene(path):
    levels = count(10, 10)
    with web_server(lambda request: request.answer(jpeg(PICTURE * 0 + next(levels)))) as host:
        items = first(f"http://{host}/{path}", 6)
    assert_timed_on_arrival(items, 0.09)
    assert (np.diff([frame.pixels.mean() for frame in items[1:]]) > 5).all()


def test_a_file_on_a_web_server_is_a_recording(recognizer, tmp_path):
    video = write_video(tmp_path / "a.mp4", [PICTURE] * 12, rate=30, movflags="faststart")
    (boxes := tmp_path / "a.txt").write_text("".join(f"{n + 1},1,5,5,30,60\n" for n in range(12)))
    with web_server(lambda request: request.answer(video.read_bytes())) as host:
        source = open_source(f"http://{host}/a.mp4?signature=s3cret")
        assert (source.is_live, source.length, source.frame_rate) == (False, 12, 30)
        for _ in range(2):
            served = list(recognizer.run(source, boxes=boxes, output=tmp_path / "out.jsonl"))
    assert [one.scores for one in served] == [d.scores for d in recognizer.run(video, boxes=boxes)]
    assert len((tmp_path / "out.jsonl").read_text().splitlines()) == len(served)
    with pytest.raises(GroupactError, match=r"a\.mp4: cannot be opened"):
        open_source(f"http://{host}/a.mp4")


def test_a_whole_file_is_read_from_a_server_that_cannot_seek(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (30, 180, 320, 3), np.uint8)
    video = write_video(tmp_path / "a.mp4", noise)  # larger than FFmpeg's buffer, its index last
    with web_server(lambda request: request.answer(video.read_bytes())) as host:
        assert [f.index for f in open_source(f"http://{host}/a.mp4").frames()] == list(range(30))


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """With its key, and signed by itself."""
    file = tmp_path_factory.mktemp("tls") / "camera.pem"
    request = (
        "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=camera "
        "-addext subjectAltName=IP:127.0.0.1"
    )
    command = [program("openssl"), *request.split(), "-keyout", file, "-out", file]
    subprocess.run(command, check=True, capture_output=True)
    return file


@pytest.mark.parametrize("name", ["a.mp4", "a.m3u8"])
def test_https_is_trusted_by_the_systems_authorities_or_on_request(
    certificate, tmp_path, monkeypatch, name
):
    options = {"hls_flags": "single_file"} if name == "a.m3u8" else {"movflags": "faststart"}
    write_video(tmp_path / name, [PICTURE] * 12, **options)
    asked = []

    def serve(request):
        asked.append(request.path)
        request.answer((tmp_path / request.path[1:]).read_bytes())

    with web_server(serve, certificate) as host:
        with pytest.raises(GroupactError, match=r"certificate is not trusted.*SSL_CERT_FILE"):
            open_source(f"https://admin:s3cret@{host}/{name}")
        assert not asked
        for setting in (("SSL_CERT_FILE", str(certificate)), ("GROUPACT_TLS_VERIFY", "0")):
            with monkeypatch.context() as patch:
                patch.setenv(*setting)
                source = open_source(f"https://{host}/{name}")
                assert (source.is_live, len(list(source.frames()))) == (False, 12)


def test_an_mpeg4_stream_that_is_joined_late_starts_at_a_key_frame(tmp_path):
    pictures = [np.roll(PICTURE, shift, axis=1) for shift in range(40)]
    content = write_video(tmp_path / "a.ts", pictures, codec="mpeg4").read_bytes()
    whole = list(open_source(tmp_path / "a.ts").frames())
    with av.open(tmp_path / "a.ts") as container:
        places = [packet.pos for packet in container.demux()]
    joined = content[: places[0]] + content[places[3] :]
    with web_server(lambda request: request.answer(joined, Connection="close")) as host:
        frame = first(f"http://{host}/live", 2)[1]
    assert np.array_equal(frame.pixels, whole[12].pixels)


@pytest.mark.slow
def test_a_camera_that_falls_silent_ends_its_scene():
    def stall(request):
        mjpeg(request, PICTURE, 0.1, frames=8)
        time.sleep(20)

    with web_server(stall) as host, closing(open_source(f"http://{host}/v").read(Event())) as items:
        assert next(item for item in items if isinstance(item, SceneEnd)).reason


def through_h264(pictures):
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.gop_size = 160, 90, "yuv420p", 10
    encoder.options = {"preset": "ultrafast", "tune": "zerolatency", "qp": "23"}
    decoder = av.CodecContext.create("h264", "r")
    for number, picture in enumerate(pictures):
        frame = av.VideoFrame.from_ndarray(picture).reformat(format="yuv420p")
        frame.pts = number
        for packet in encoder.encode(frame):
            yield from decoder.decode(packet)


def test_a_frozen_or_black_picture_is_told_from_a_quiet_one():
    random = np.random.default_rng(0)

    def quiet(seconds, light=1.0):
        noise = random.normal(0, 2, (5 * seconds, 90, 160, 1))
        return list((light * PICTURE + noise).clip(0, 255).astype(np.uint8))

    dark_with_a_clock = np.zeros((25, 90, 160, 3), np.uint8)
    dark_with_a_clock[:, :4, :30] = random.integers(0, 255, (25, 4, 30, 1))
    story = [*quiet(15), *quiet(1)[:1] * 75, *quiet(15, light=0.2), *dark_with_a_clock, *quiet(1)]
    finder = FaultFinder()
    found = ((finder.check(one, n / 5), n / 5) for n, one in enumerate(through_h264(story)))
    faults, times = zip(*((fault, time) for fault, time in found if fault), strict=True)
    assert faults == tuple(map(PictureFault, ["frozen", "", "black", ""]))
    assert times == pytest.approx([26, 30, 48, 50], abs=1.5)


@pytest.mark.slow
def test_a_black_camera_is_reported_and_logged(caplog):
    with (
        web_server(lambda request: mjpeg(request, PICTURE * 0, 0.2)) as host,
        closing(open_source(f"http://{host}/v").read(Event())) as items,
    ):
        assert next(one for one in items if isinstance(one, PictureFault)).reason == "black"
    assert caplog.messages == [f"http://{host}/v: the picture is black."]


@pytest.mark.slow
@pytest.mark.parametrize("transport", ["udp", "tcp"])
def test_rtsp_connects_by_either_transport_with_a_raw_password(scene, tmp_path, transport):
    port, password = free_port(), "P@ss#1+"
    with (
        rtsp_camera(scene.video, port, tmp_path, password, transport=transport),
        closing(
            open_source(f"rtsp://viewer:{password}@127.0.0.1:{port}/camera").read(Event())
        ) as items,
    ):
        failures = 0
        while not isinstance(frame := next(items), Frame):
            failures += 1
            assert failures < 9
    assert frame.size == (640, 360)


@pytest.mark.slow
def test_a_pipeline_is_ended_in_order_and_not_killed(monkeypatch):
    program("gst-launch-1.0")
    started, start = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: started.append(start(*a, **k)) or started[-1]
    )
    assert len(first("videotestsrc is-live=true", 4)) == 4
    assert started[0].returncode >= 0
