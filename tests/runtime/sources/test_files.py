"""What a player shows, we see: files as cameras, recorders and phones write them."""

import struct
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import pytest
from PIL import Image

from groupact.runtime import GroupactError
from groupact.runtime.sources import expand_folder, open_source, open_sources
from support import texture, write_video

WIDE = np.dstack([texture(96, 400, seed=seed) for seed in range(3)])
PICTURES = [WIDE[:, shift : shift + 128] for shift in range(250)]


def frames(path, *rate):
    return list(open_source(path, *rate).frames())


def write(path, pictures=PICTURES[:30], codec="libx264", kind=None, options=None, **settings):
    with av.open(str(path), "w", kind) as container:
        stream = container.add_stream(codec, 25, options or {"preset": "veryfast", "g": "25"})
        height, width = pictures[0].shape[:2]
        for name, value in {"height": height, "width": width, **settings}.items():
            setattr(stream.codec_context, name, value)
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(picture))))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("name", ["hole.ts", "hole.mp4", "hole.mkv"])
def test_damage_is_passed_over_with_one_warning_and_true_frame_numbers(tmp_path, caplog, name):
    video = write(tmp_path / name, PICTURES, options={"g": "25", "qp": "8", "bf": "0"})
    content = bytearray(video.read_bytes())
    start = len(content) * 43 // 100
    content[start : start + 8192] = bytes(8192)
    video.write_bytes(content)
    found = frames(video)
    assert 200 < len(found) < 250
    assert [frame.index for frame in found] == [round(frame.time * 25) for frame in found]
    assert found[-1].index == 249
    assert np.argmin([np.abs(found[-1].pixels.astype(int) - one).mean() for one in PICTURES]) == 249
    assert [f"{name}: is damaged at about 4" in line for line in caplog.messages] == [True]


def test_h264_copied_into_avi_is_whole_and_evenly_timed(tmp_path, caplog):
    with av.open(write(tmp_path / "a.ts")) as source, av.open(tmp_path / "a.avi", "w") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        stream.time_base = Fraction(1, 50)  # as `ffmpeg -c copy` chooses
        packets = list(source.demux())
        start = packets[0].dts
        for packet in packets:
            if packet.size:
                packet.pts, packet.dts = packet.pts - start, packet.dts - start
                packet.stream = stream
                copy.mux(packet)
    assert [f.time for f in frames(tmp_path / "a.avi")] == pytest.approx(np.arange(30) / 25)
    assert not caplog.messages


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((0, 1, 1, 0), lambda picture: picture.swapaxes(0, 1)),
        ((0, -1, -1, 0), lambda picture: picture.swapaxes(0, 1)[::-1, ::-1]),
    ],
)
def test_the_whole_display_matrix_is_applied(tmp_path, matrix, shown):
    video = write(tmp_path / "a.mp4", PICTURES[:2])
    (stored, _), content = frames(video), bytearray(video.read_bytes())
    a, b, c, d = (one << 16 for one in matrix)
    struct.pack_into(">9i", content, content.index(b"tkhd") + 44, a, b, 0, c, d, 0, 0, 0, 1 << 30)
    video.write_bytes(content)
    frame = frames(video)[0]
    assert np.array_equal(frame.pixels, shown(stored.pixels))
    assert frame.size == frame.pixels.shape[1::-1]
    assert (stored.is_as_decoded, frame.is_as_decoded) == (True, False)


def test_a_bare_stream_keeps_its_own_rate_unless_one_is_given(tmp_path):
    video = write_video(tmp_path / "a.h264", PICTURES[:3], rate=30)
    assert [frames(video, *rate)[1].time for rate in ([], [25])] == pytest.approx([1 / 30, 1 / 25])


def test_an_animated_picture_is_a_video(tmp_path):
    first, *others = map(Image.fromarray, PICTURES[:4])
    first.save(tmp_path / "a.png", save_all=True, append_images=others, duration=100)
    assert [frame.time for frame in frames(tmp_path / "a.png")] == pytest.approx([0, 0.1, 0.2, 0.3])


def test_an_avi_that_was_written_to_a_pipe_is_whole(tmp_path):
    with (tmp_path / "a.avi").open("wb") as file:
        pipe = SimpleNamespace(write=file.write)  # with no seek, the header's length stays a guess
        with av.open(pipe, "w", "avi") as container:
            stream = container.add_stream("mpeg4", 25, width=128, height=96)
            for picture in [*(av.VideoFrame.from_ndarray(p.copy()) for p in PICTURES[:5]), None]:
                container.mux(stream.encode(picture))
    assert [frame.index for frame in frames(tmp_path / "a.avi")] == list(range(5))


def test_a_title_in_another_encoding_is_no_damage(tmp_path):
    with av.open(tmp_path / "a.avi", "w") as container:
        container.metadata["title"] = "cafe-title"
        stream = container.add_stream("mpeg4", 25, width=128, height=96)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(PICTURES[0].copy())))
        container.mux(stream.encode())
    content = (tmp_path / "a.avi").read_bytes()
    (tmp_path / "b.avi").write_bytes(content.replace(b"cafe-title", b"caf\xe9-title"))
    assert len(frames(tmp_path / "b.avi")) == 1


def test_boxes_fit_a_video_whose_header_counts_only_its_first_fragment(tmp_path, recognizer):
    video = write_video(tmp_path / "a.mp4", PICTURES[:20], frag_duration="200000")
    (boxes := tmp_path / "a.txt").write_text("".join(f"{n + 1},1,5,5,30,60\n" for n in range(20)))
    assert [len(one.actors) for one in recognizer.run(video, boxes=boxes)] == [1, 1, 1]


def test_a_bare_stream_is_timed_at_the_given_rate(tmp_path):
    quiet = {"x265-params": "log-level=none:vui-timing-info=0", "preset": "ultrafast"}
    video = write(tmp_path / "raw.hevc", PICTURES[:5], "libx265", options=quiet)
    assert [frame.time for frame in frames(video, 10)] == pytest.approx(np.arange(5) / 10)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_still_first_stream_is_not_the_video(tmp_path, name):
    with av.open(tmp_path / name, "w") as container:
        still, moving = (
            container.add_stream("libx264", 25, width=n, height=96) for n in (400, 128)
        )
        for stream, pictures in ((still, [WIDE]), (moving, PICTURES[:9])):
            for picture in pictures:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(picture.copy())))
            container.mux(stream.encode())
    assert [frame.size for frame in frames(tmp_path / name)] == [(128, 96)] * 9


@pytest.mark.parametrize(
    # BT.2408's levels for a grey card of 18 %, and BT.2111's BT.709 red at reference white.
    ("transfer", "grey", "red"),
    [(18, 0.38, (0.657, 0.255, 0.127)), (16, 0.38, (0.533, 0.327, 0.220))],
)
def test_hdr_is_shown_in_ordinary_colours(tmp_path, transfer, grey, red):
    picture = np.zeros((32, 64, 3), np.uint8)
    picture[:, :32], picture[:, 32:] = round(255 * grey), np.multiply(red, 255).round()
    video = write(tmp_path / "a.mp4", [picture] * 2, color_trc=transfer, color_primaries=9)
    frame = frames(video)[0]
    assert frame.pixels[16, 8] == pytest.approx([255 * (26 / 203) ** (1 / 2.4)] * 3, abs=5)
    assert frame.pixels[16, 56, 0] > 220
    assert frame.pixels[16, 56, 1:].max() < 60
    assert not frame.is_as_decoded


def test_a_tiled_heic_is_refused_with_its_cause(tmp_path):
    heif = pytest.importorskip("pillow_heif")
    photo = heif.from_pillow(Image.fromarray(WIDE[:, :256].repeat(2, 0)))
    photo.save(tmp_path / "a.heic", tile_size=128)
    with pytest.raises(GroupactError, match=r"a\.heic: is a HEIC photo in tiles.*JPEG"):
        open_source(tmp_path / "a.heic")
    assert "HEIC" in expand_folder(tmp_path).left_out[tmp_path / "a.heic"]


def test_a_folder_gives_what_ffmpeg_reads_and_names_the_rest(tmp_path, caplog):
    (tmp_path / "day").mkdir()
    kinds = {"a.mp4": None, "b.m2ts": "mpegts", "day/c.h264": "h264", "day/d.dav": "h264"}
    videos = [write(tmp_path / name, PICTURES[:9], kind=kind) for name, kind in kinds.items()]
    Image.fromarray(WIDE).save(tmp_path / "poster.jpg")
    for name in ("a.txt", "notes.doc", "day/log.nfo", ".DS_Store", ".secret.mp4"):
        (tmp_path / name).write_text("1,1,5,5,9,9\n" * 99)
    (tmp_path / "day/loop").symlink_to(tmp_path)
    sources = open_sources([tmp_path], 25)
    assert [source.name for source in sources] == list(map(str, videos))
    assert [len(list(source.frames())) for source in sources] == [9] * 4
    assert [line.removeprefix(f"{tmp_path}: ") for line in caplog.messages] == [
        "1 left out (hidden): .secret.mp4",
        "2 left out (no video): day/log.nfo, notes.doc",
        "1 left out (a picture beside other recordings): poster.jpg",
    ]
    assert expand_folder(tmp_path, as_clips=True).recordings == videos


def test_frames_stay_one_recording_beside_their_render(tmp_path):
    for number in range(30):
        Image.new("RGB", (8, 8)).save(tmp_path / f"{number}.png")
    render = write_video(tmp_path / "render.mp4", PICTURES[:2])
    listing = expand_folder(tmp_path)
    assert (listing.recordings, list(listing.left_out)) == ([tmp_path], [render])


def test_an_unreadable_photo_is_named_and_passed_over(tmp_path, recognizer, caplog):
    (folder := tmp_path / "frames").mkdir()
    for number in range(12):
        Image.fromarray(PICTURES[number]).save(folder / f"{number}.jpg")
    (folder / "0.jpg").write_bytes((folder / "0.jpg").read_bytes()[:900])
    (boxes := tmp_path / "boxes.txt").write_text("".join(f"{n + 1},1,5,5,9,9\n" for n in range(12)))
    assert [one.frame for one in recognizer.run(folder, boxes=boxes)] == [1, 10]
    assert ["0.jpg: is not a readable image" in line for line in caplog.messages] == [True]


def test_a_slow_video_whose_frames_state_no_length_is_whole(tmp_path):
    video = write_video(tmp_path / "a.wmv", PICTURES[:4], rate=1, codec="wmv2")
    assert [frame.time for frame in frames(video)] == [0, 1, 2, 3]
