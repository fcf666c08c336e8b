"""Boxes that cannot belong to their video are read rightly, or reported."""

import tracemalloc
import zipfile
from threading import Event

import numpy as np
import pytest
from PIL import Image

from groupact.runtime import GroupactError
from groupact.runtime.frames.frame import Frame
from groupact.runtime.people.given import with_boxes
from groupact.runtime.people.mot import read_mot
from groupact.runtime.sources import open_source
from support import write_video


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    pictures = [np.zeros((320, 320, 3), np.uint8)] * 60
    return write_video(tmp_path_factory.mktemp("matching") / "a.mp4", pictures, rate=30)


def lefts(source, path, numbers, row="{0},1,{0},100,30,66"):
    """Each frame's box starts at the frame's number in the file."""
    path.write_text("\n".join(map(row.format, numbers)))
    frames = (f for f in with_boxes(open_source(source), path, Event()) if isinstance(f, Frame))
    return [frame.people.boxes[0, 0] if frame.people else None for frame in frames]


@pytest.mark.parametrize(("named_from", "boxes_from"), [(60, 60), (60, 1), (0, 0), (0, 1), (1, 1)])
def test_frames_are_counted_from_one_or_by_their_names(tmp_path, caplog, named_from, boxes_from):
    (folder := tmp_path / "frames").mkdir()
    for number in range(named_from, named_from + 100):
        Image.new("RGB", (300, 200)).save(folder / f"cam2_{number:06}.bmp")
    numbers = range(boxes_from, boxes_from + 100)
    assert lefts(folder, tmp_path / "boxes.txt", numbers) == list(numbers)
    assert not caplog.messages


def test_boxes_past_the_end_are_refused_before_any_frame(video, tmp_path):
    (boxes := tmp_path / "boxes.txt").write_text("1,1,5,5,9,9\n240,1,5,5,9,9")
    with pytest.raises(GroupactError, match=r"last in frame 240, but .*a\.mp4 has only 60 frames"):
        with_boxes(open_source(video), boxes, Event())


@pytest.mark.parametrize(
    ("count", "row", "message"),
    [
        (48, "{0},1,{0},100,30,66", "made at 24 frames a second and not at its 30"),
        (60, "{0},1,{0},600,30,66", "many boxes lie outside the picture"),
        (60, "{0},1,{0},10,8,20", "percentages"),
        (60, "{0},1,1{0:02},100,200,210", "a right and a bottom edge"),
    ],
)
def test_another_rate_or_unit_is_named(video, tmp_path, caplog, count, row, message):
    lefts(video, tmp_path / "boxes.txt", range(1, count + 1), row)
    assert [message in line for line in caplog.messages] == [True]


def test_people_are_followed_between_sparse_boxes(video, tmp_path, caplog):
    found = lefts(video, tmp_path / "boxes.txt", range(1, 61, 10))
    assert found == pytest.approx([*range(1, 52), *[51] * 9])
    assert ["one frame of every 10" in line for line in caplog.messages] == [True]


def test_fractions_are_refused_though_one_is_above_one(video, tmp_path):
    with pytest.raises(GroupactError, match="line 1: the boxes are fractions"):
        lefts(video, tmp_path / "boxes.txt", [0.4, 0.5, 1.002], "1,-1,0.2,0,0.1,{}")


@pytest.mark.parametrize("given", ["gt/gt.txt", "", "export.zip"])
def test_cvats_export_works_as_it_comes(tmp_path, caplog, given):
    files = {
        "labels.txt": "ball\nplayer\n",
        "gt.txt": "1,1,5,5,9,9,1,1,1.0\n1,2,50,40,30,66,1,2,1.0",
    }
    (tmp_path / "gt").mkdir()
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as export:
        for name, text in files.items():
            export.writestr(f"gt/{name}", text)
            (tmp_path / "gt" / name).write_text(text)
    assert read_mot(tmp_path / given)[0].boxes.tolist() == [[50, 40, 80, 106]]
    assert "left out: ball" in caplog.text


def test_a_boxes_file_takes_a_few_times_its_size_in_memory(tmp_path):
    (boxes := tmp_path / "boxes.txt").write_text("1,1,5,5,9,9")
    read_mot(boxes)  # for its imports
    boxes.write_text("".join(f"{n + 1},17,1204.5,640.2,30.5,66.1\n" for n in range(8000)))
    tracemalloc.start()
    try:
        assert len(read_mot(boxes)) == 8000
        assert tracemalloc.get_traced_memory()[1] < 8 * boxes.stat().st_size
    finally:
        tracemalloc.stop()
