import pickle
import shutil

import numpy as np
import pytest

from groupact.export.detector import detecting
from groupact.runtime import GroupactError
from groupact.runtime.bundle.settings import DetectorSettings, InputSettings
from groupact.runtime.frames.windows import Windower
from groupact.runtime.sources import open_source
from groupact.runtime.sources.decoding import Playback
from groupact.train.data.clips import Clip
from groupact.train.data.key_frames import Detecting, key_frames_of, with_key_frames
from groupact.train.data.layouts import read_dataset
from groupact.train.inspection import labelled_boxes
from support import texture, write_video

TABLE = """clip,activity,start,end,source,split
a.mp4,Set up,0,1.5,hall,train
sub/b.mp4,rally,61.5,,yard,test
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("a.mp4", "sub/b.mp4"):
        (tmp_path / name).touch()
    return tmp_path


def listed(folder, text):
    (folder / "clips.csv").write_bytes(text.encode())
    return read_dataset(folder).checked()


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        TABLE.replace(",", ";").replace(".5", ",5"),
        TABLE.replace(",", "\t").replace("sub/", "sub\\"),
        "\ufeffMy clips, January\r\n\r\n" + TABLE.replace("\n", "\r\n,,,,,\r\n"),
        TABLE.replace("clip,activity", "File Name, Label ")
        .replace("61.5", "1:01.5")
        .replace("test", "TEST"),
        "split,notes,activity,clip,source,end,start\n"
        'train,"two\nlines",Set up,a.mp4,Hall,1.5 s,\ntest,,rally,./sub/b.mp4,yard,,61.5',
    ],
)
def test_a_table_as_people_save_it(folder, text):
    found = [(c.source, c.activity, c.span, c.origin, c.split) for c in listed(folder, text).clips]
    assert found == [
        (folder / "a.mp4", "Set up", (0, 1.5), "hall", "train"),
        (folder / "sub/b.mp4", "rally", (61.5, np.inf), "yard", "test"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.mp4,rally\n", "no header row"),
        (TABLE + "a.mp4,,,,,\n", "line 4: needs both"),
        (TABLE + "a.mp4,rally,5,2,,\n", "line 4: ends at or before"),
        (TABLE + "a.mp4,rally,soon,,,\n", "'soon' is not a time"),
        (TABLE + "a.mp4,rally,1,5,2,5,hall,train\n", "line 4: has more cells"),
        (TABLE + "a.mp4,rally,,,hall,test\n", "line 4: is in test, but hall has clips in train"),
    ],
)
def test_a_bad_table_is_named_with_its_line(folder, text, message):
    with pytest.raises(GroupactError, match=message):
        listed(folder, text)


def test_splits_keep_sources_whole_and_do_not_move_when_clips_are_added(folder):
    def splits(count):
        rows = "".join(f"a.mp4,{'Walk' if n % 3 else 'run'},s{n // 4}\n" for n in range(count))
        return [
            (c.origin, c.split)
            for c in listed(folder, f"clip,activity,source\na.mp4,walk,s0\n{rows}").clips
        ]

    few, many = splits(200), splits(800)
    assert few == many[:201]
    assert len(set(many)) == 200
    assert 0.1 < np.mean([split == "test" for _, split in many]) < 0.2
    assert read_dataset(folder).activities == ("run", "Walk")


def test_folders_of_videos_frames_and_stills_with_boxes_and_actions(tmp_path, scene, clips):
    for name in ("train/gather", "Test/queue"):
        (tmp_path / name).mkdir(parents=True)
    shutil.copy(scene.video, tmp_path / "train/gather/a.MP4")
    shutil.copy(scene.boxes, tmp_path / "train/gather/a.txt")
    (tmp_path / "train/gather/a.actions.csv").write_text("ID;Action\n2;waving\n")
    shutil.copytree(clips / "1/200", tmp_path / "Test/queue/frames")
    shutil.copy(clips / "1/200/200.jpg", tmp_path / "Test/queue/still.jpg")
    data = read_dataset(tmp_path).checked()
    assert [(c.source.name, c.activity, c.split) for c in data.clips] == [
        ("frames", "queue", "test"), ("still.jpg", "queue", "test"), ("a.MP4", "gather", "train"),
    ]  # fmt: skip
    key_frames = key_frames_of(data.clips[2], 4, None)
    assert [key_frame.key for key_frame in key_frames] == [42, 78, 113, 149]
    assert (data.actions, key_frames[0].actions[:3]) == (("waving",), (None, "waving", None))
    with pytest.raises(GroupactError, match="has no boxes, and there is no detector"):
        with_key_frames(data, 4, None)


def test_people_are_detected_once(tmp_path, scene, detecting_bundle, monkeypatch):
    monkeypatch.setenv("GROUPACT_CACHE", str(tmp_path))
    finder = detecting(DetectorSettings(model=str(detecting_bundle.parent / "figures.onnx")))
    clip = Clip(scene.video, "queue", "train", "", "", span=(2, 3.8))
    first = key_frames_of(clip, 2, finder)
    again = key_frames_of(clip, 2, Detecting(finder.settings, finder.version, pytest.fail))
    assert [m.people.boxes.tolist() for m in first] == [m.people.boxes.tolist() for m in again]
    assert [(scene.truth[m.key], len(m.people) >= 4) for m in first] == [("queue", True)] * 2


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_window_deep_in_a_video_is_the_runtimes(tmp_path, name, monkeypatch):
    ground = np.dstack([texture(32, 532)] * 3)
    pictures = (ground[:, n // 3 : n // 3 + 32] for n in range(1500))
    video = write_video(tmp_path / name, pictures, rate=30)
    settings = InputSettings(height=32, width=32, frame_rate=15)
    served = {w.key.index: w for w in Windower(settings, 1).cut(open_source(video).frames())}
    decoded, pictures_of = [], Playback.pictures
    monkeypatch.setattr(
        Playback, "pictures", lambda *a: (decoded.append(1) or one for one in pictures_of(*a))
    )
    clip, keys = Clip(video, "", "train", "", ""), [1498, 0, 130, 130]
    together = clip.windows(keys, settings)
    assert name == "a.ts" or len(decoded) < 750  # the stretch between is skipped
    for key, window in [*zip(keys, together, strict=True), (130, *clip.windows([130], settings))]:
        assert [f.index for f in window.frames] == [f.index for f in served[key].frames]
        assert np.array_equal(window.key.pixels, served[key].key.pixels)


def test_pickled_tracks_are_read_and_can_run_nothing(clips, tmp_path):
    root = shutil.copytree(clips, tmp_path / "videos")
    tracks = {(1, np.int64(100)): {99: np.array([[0.1, 0.2, 0.5, 0.25]]), 300: np.zeros((1, 4))}}
    (tmp_path / "tracks_normalized.pkl").write_bytes(pickle.dumps(tracks, 2))
    (key_frame,) = read_dataset(root).clips[0].nearby()
    assert (key_frame.key, key_frame.people.boxes.tolist()) == (4, [[128, 36, 160, 180]])
    (tmp_path / "tracks_normalized.pkl").write_bytes(pickle.dumps(print))
    with pytest.raises(GroupactError, match=r"asks for builtins\.print"):
        read_dataset(root).clips[0].nearby()


def test_collective_takes_the_commonest_class_but_na_at_every_tenth_frame(clips, tmp_path):
    (tmp_path / "seq05").mkdir()
    for number in range(1, 13):
        shutil.copy(clips / "1/100/100.jpg", tmp_path / f"seq05/frame{number:04}.jpg")
    rows = [(1, 1), (1, 1), (1, 1), (1, 6), (1, 6), (1, 2), (2, 3), (11, 5), (21, 4)]
    (tmp_path / "seq05/annotations.txt").write_text(
        "".join(f"{f}\t5\t6\t20\t40\t{c}\t1\n" for f, c in rows)
    )
    data = read_dataset(tmp_path)
    assert [(c.activity, c.split, c.key_frames[0].key) for c in data.clips] == [
        ("talking", "test", 0),
        ("walking", "test", 10),
    ]
    assert (len(data.missing), [m.key for m in data.clips[0].nearby()]) == (1, [1])


@pytest.mark.slow
def test_the_papers_data_sets_have_their_published_sizes(real_data, caplog):
    def sizes(data):
        tests = sum(clip.split == "test" for clip in data.clips + data.missing)
        return len(data.clips + data.missing) - tests, tests, data.problems

    volleyball = read_dataset(real_data / "volleyball").checked()
    assert (sizes(volleyball), labelled_boxes(volleyball)) == ((3493, 1337, ()), 56327)
    assert "4827 of 4830 clips lack frames" in caplog.text
    tracked = volleyball.clips[0].nearby()
    assert sorted(key_frame.key for key_frame in tracked) == [0, 1, 2, 3, 4, 6, 7, 8, 9]
    assert sizes(read_dataset(real_data / "collective")) == (1772, 775, ())
