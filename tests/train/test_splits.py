import csv
from itertools import combinations

import numpy as np
import pytest
from PIL import Image

from groupact.train.data.layouts import read_dataset
from groupact.train.data.scenes import scene_numbers
from groupact.train.data.usable import usable
from support import texture, write_video


def film(root, cameras, takes):
    """Stills from fixed cameras, with someone in another place and other light in each."""
    random = np.random.default_rng(0)
    for camera in range(cameras):
        ground = texture(96, 128, seed=camera)
        for take in range(takes):
            picture, (y, x) = ground * random.uniform(0.6, 1), random.integers(0, 70, 2)
            picture[y : y + 26, x : x + 12] = 255
            path = root / ("calm", "fight")[take % 2] / f"{take}-{camera}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(picture.astype(np.uint8)).save(path)
    return root


@pytest.mark.parametrize("cameras", [2, 12])
def test_a_cameras_clips_stay_on_one_side(tmp_path, cameras):
    data = read_dataset(film(tmp_path, cameras, 6))
    placed = {(clip.source.stem.split("-")[1], clip.origin, clip.split) for clip in data.clips}
    assert len(placed) == len({origin for _, origin, _ in placed}) == cameras
    assert data.split_by == "scene"
    assert 0 < len(data.split("test")) <= len(data.split("train"))


def test_one_camera_is_split_by_clip_and_says_so(tmp_path):
    data = read_dataset(film(tmp_path, 1, 30))
    assert (data.split_by, bool(data.split("test"))) == ("clip", True)


def test_a_users_own_splits_stand_with_a_warning(tmp_path, caplog):
    for split in ("train", "test"):
        film(tmp_path / split, 1, 2)
    assert [clip.split for clip in read_dataset(tmp_path).clips] == ["test"] * 2 + ["train"] * 2
    assert "2 test clips show a scene that is trained on" in caplog.text


def test_every_file_is_used_or_named(tmp_path, caplog):
    film(tmp_path, 1, 4)
    pictures = [np.dstack([texture(48, 64, (n, 0))] * 3) for n in range(20)]
    whole = write_video(tmp_path / "whole.mkv", pictures).read_bytes()
    (tmp_path / "calm/camera.dav").write_bytes(whole)
    (tmp_path / "calm/broken.mp4").write_bytes(b"no video")
    (tmp_path / "fight/notes.docx").write_bytes(b"PK notes")
    data = usable(read_dataset(tmp_path))
    assert len(data.clips) == 5
    assert "camera.dav" in [clip.source.name for clip in data.clips]
    assert "Files left out: 3" in caplog.text
    assert all(name in caplog.text for name in ("broken.mp4", "notes.docx", "whole.mkv"))


@pytest.mark.slow
def test_real_fixed_cameras_are_told_apart(real_data):
    with (real_data / "escape/clips.csv").open() as table:
        sources = {row["clip"]: row["source"] for row in csv.DictReader(table)}
    numbers = scene_numbers([real_data / "escape" / name for name in sources])
    for (a, first), (b, second) in combinations(zip(sources.values(), numbers, strict=True), 2):
        assert (a == b) == (first == second)
