import csv
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import av
import numpy as np
import pytest

from groupact.runtime import GroupactError, Recognizer
from groupact.runtime.base.fonts import font_for
from groupact.runtime.frames.frame import Frame
from groupact.runtime.frames.people import People
from groupact.runtime.outputs.records import DecisionFile
from groupact.runtime.outputs.render.canvas import WHITE, Canvas
from groupact.runtime.outputs.render.group_overlay import draw
from groupact.runtime.outputs.render.video import LIVE_BACKLOG, AnnotatedVideo
from groupact.runtime.outputs.render.video_writer import video_writer
from groupact.runtime.sources import open_source
from servers import free_port, is_listening, wait_until
from support import BUNDLE, write_video

GREY = np.full((180, 320, 3), 100, np.uint8)
PAIR = People(np.array([[40.0, 100, 70, 170], [240, 100, 270, 170]]), np.array([1, 2]))


def first_answer(pipeline):
    frames = (Frame(n, n / 25, GREY, PAIR) for n in range(99))
    return next(answer for frame in frames for answer in pipeline.push(frame))


@pytest.fixture(scope="module")
def answer(recognizer):
    return first_answer(recognizer.pipeline("gate"))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("holiday.mp4", b"\0\0\0 ftypisom"),
        ("holiday.dav", b"DHAV\0"),
        ("clips.csv", b"clip,activity\na.mp4,up\n"),
        ("site.toml", b'bundle = "bundle"\n'),
    ],
)
@pytest.mark.parametrize("option", ["output", "events"])
def test_records_never_replace_another_kind_of_file(
    recognizer, scene, tmp_path, name, content, option
):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(GroupactError, match=name):
        next(recognizer.run(scene.video, boxes=scene.boxes, **{option: tmp_path / name}))
    assert (tmp_path / name).read_bytes() == content


def test_a_table_is_marked_for_excel_once_it_leaves_ascii(answer, tmp_path):
    path, sources, starts = tmp_path / "out.csv", ["gate", "mêlée", "打架"], []
    for source in sources:
        with DecisionFile(path, append=True) as file:
            decision = replace(answer.decision, source=source, branches=("static", "rgb"))
            file.answer(answer._replace(decisions=[decision] * 2))
        starts.append(path.read_bytes()[:4])
    assert starts == [b"sour", b"\xef\xbb\xbfs", b"\xef\xbb\xbfs"]
    rows = list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
    assert [(r["source"], r["branches"]) for r in rows[::2]] == [(s, "static rgb") for s in sources]
    assert len(rows) == 6


@pytest.mark.parametrize("labels", [("打架", "平静"), ("mêlée", "mèlëe")])
def test_labels_beyond_ascii_are_told_apart(labels):
    if not font_for(labels[0]):
        pytest.skip("no font here has these letters")
    canvases = [Canvas(GREY), Canvas(GREY)]
    for canvas, label in zip(canvases, labels, strict=True):
        canvas.text(label, 0, 0, 2, WHITE)
    assert not np.array_equal(*(canvas.pixels for canvas in canvases))  # as empty squares would be


def test_each_zone_is_drawn_with_its_people():
    recognizer = Recognizer(BUNDLE, zones={"west": "10,40 150,175", "east": "170,40 310,175"})
    answer = first_answer(recognizer.pipeline("gate", recognizer._zones))
    drawn = (draw(answer.window.key, answer, answer) != GREY).any(axis=2)
    assert drawn[120, [10, 150, 170, 310, 40, 240]].all()  # the zones' sides, and both people
    assert drawn[42:50, [14, 174]].all()  # their labels
    assert not drawn[:38].any()


def test_pixels_that_are_not_square_keep_their_shape(recognizer, tmp_path):
    with av.open(tmp_path / "wide.mp4", "w") as container:
        stream = container.add_stream("libx264", 25, width=320, height=180)
        stream.codec_context.sample_aspect_ratio = 2
        for frame in [av.VideoFrame.from_ndarray(GREY), None]:
            container.mux(stream.encode(frame))
    (boxes := tmp_path / "boxes.txt").write_text("1,1,240,100,30,70")
    (decision,) = recognizer.run(tmp_path / "wide.mp4", boxes=boxes, render=tmp_path / "out.mp4")
    (frame,) = open_source(tmp_path / "out.mp4").frames()
    assert (frame.size, decision.actors[0].box) == ((640, 180), (240, 100, 270, 170))
    assert abs(frame.pixels[140, [480, 539]].mean() - 100) > 30


def test_a_render_spans_a_jump_of_years(tmp_path):
    with video_writer(tmp_path / "a.mp4", 25) as write:
        for time in (0, 0.04, 1e8, 1e8 + 0.04):
            write(GREY, time)
    times = [frame.time for frame in open_source(tmp_path / "a.mp4").frames()]
    assert times == pytest.approx([0, 0.04, 1.04, 1.08])


def test_a_live_video_plays_while_it_is_written_and_replaces_no_earlier_one(tmp_path):
    earlier = write_video(tmp_path / "a.mp4", [GREY]).read_bytes()
    with video_writer(tmp_path / "a.mp4", 25, is_live=True) as write:
        for number in range(100):
            write(GREY, number / 25)
        killed = shutil.copy(tmp_path / "a.mp4", tmp_path / "killed.mp4")  # all that a kill leaves
    assert len(list(open_source(killed).frames())) >= 70
    assert len(list(open_source(tmp_path / "a.mp4").frames())) == 100
    assert [path.read_bytes() for path in tmp_path.glob("a.*.mp4")] == [earlier]
    assert len(list(tmp_path.iterdir())) == 3


def test_a_stalled_encoder_costs_a_camera_only_video_frames(answer):
    encoded, release = [], threading.Event()

    def encode(_picture, time):
        assert release.wait(60)
        encoded.append(time)

    with ThreadPoolExecutor(1) as worker:
        video = AnnotatedVideo(encode, worker, is_live=True)
        for number in range(901):
            video.frame("gate", frame := Frame(number, number / 25, GREY))
            if number % 9 == 0:
                video.answer(answer._replace(window=replace(answer.window, key=frame)))
        assert not encoded
        release.set()
        video.finish()
    assert encoded == sorted(set(encoded))
    assert (encoded[-1], len(encoded) <= LIVE_BACKLOG + 1) == (36, True)


def test_kernels_run_where_nothing_can_be_cached():
    """Numba finds no folder for the source `-c`, as for a read-only install and home."""
    script = "from groupact.runtime.base.jit import kernel; print(kernel(lambda x: x + 1)(2))"
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"3"


def test_the_page_stays_until_stop_once_the_video_is_whole(tmp_path, caplog):
    caplog.set_level("INFO")
    recognizer, port, render = Recognizer(BUNDLE), free_port(), tmp_path / "out.mp4"
    video = write_video(tmp_path / "a.mp4", [GREY] * 3)
    (boxes := tmp_path / "a.txt").write_text("1,1,5,5,30,60")
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(
            list, recognizer.run(video, boxes=boxes, render=render, serve=port, stay=True)
        )
        wait_until(lambda: "stays open" in caplog.text or run.done())
        state = render.exists(), is_listening(port)
        recognizer.stop()
    assert (state, len(run.result()), is_listening(port)) == ((True, True), 1, False)
