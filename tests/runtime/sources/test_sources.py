import av
import numpy as np
import pytest
from PIL import Image

from groupact.runtime import GroupactError
from groupact.runtime.outputs.render.video_writer import video_writer
from groupact.runtime.sources import open_source
from support import texture, write_video

PICTURES = [np.dstack([texture(48, 64, (shift, 0))] * 3) for shift in range(60)]


def frames(path):
    return list(open_source(path).frames())


def test_times_are_presentation_timestamps_from_the_first_frame(tmp_path):
    video = write_video(tmp_path / "vfr.mkv", PICTURES[:5], times=[3, 3.04, 3.2, 3.21, 4])
    assert [f.time for f in frames(video)] == pytest.approx([0, 0.04, 0.2, 0.21, 1], abs=1e-3)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_rotation_in_the_metadata_is_applied(tmp_path, turns):
    stored = [np.rot90(picture, -turns) for picture in PICTURES[:2]]
    video = write_video(tmp_path / "phone.mp4", stored, rotation=90 * turns)
    assert np.abs(frames(video)[0].pixels.astype(int) - PICTURES[0]).mean() < 3


def test_colours_follow_the_videos_own_matrix(tmp_path):
    colour = np.full((33, 47, 3), (20, 200, 60), np.uint8)
    with video_writer(tmp_path / "bt709.mp4", 25) as write:
        write(colour, 0)
    assert np.abs(frames(tmp_path / "bt709.mp4")[0].pixels.astype(int) - (20, 200, 60)).max() <= 3


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {}),
        ("a.mp4", {"movflags": "faststart"}),
        ("a.mkv", {}),
        ("a.avi", {"codec": "mpeg4"}),
    ],
)
def test_a_whole_video_is_read_and_a_truncated_one_refused(tmp_path, name, options):
    video = write_video(tmp_path / name, PICTURES, **options)
    assert len(frames(video)) == 60
    with av.open(str(video)) as container:
        boundary = [packet.pos for packet in container.demux()][30]
    content = video.read_bytes()
    for length in (boundary, boundary + 9):
        video.write_bytes(content[:length])
        with pytest.raises(GroupactError, match=f"{name}.*cut short"):
            frames(video)


def test_images_are_counted_in_order_and_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (8, 4), (10, 10, 10)).save(tmp_path / "f9.JPG", exif=exif)
    Image.new("I;16", (4, 8), 20 * 257).save(tmp_path / "f10.png")
    Image.new("RGBA", (4, 8), (30, 30, 30, 255)).save(tmp_path / "F100.png")
    (tmp_path / "._f1.jpg").write_bytes(b"resource fork")
    found = [
        (f.time, f.pixels.shape, f.pixels[0, 0, 1]) for f in open_source(tmp_path, 10).frames()
    ]
    assert found == [(0, (8, 4, 3), 10), (0.1, (8, 4, 3), 20), (0.2, (8, 4, 3), 30)]


def test_a_truncated_image_is_refused(tmp_path):
    Image.fromarray(PICTURES[0]).save(tmp_path / "1.jpg")
    (tmp_path / "1.jpg").write_bytes((tmp_path / "1.jpg").read_bytes()[:900])
    with pytest.raises(GroupactError, match=r"1\.jpg: is not a readable image"):
        frames(tmp_path)[0].pixels.sum()
