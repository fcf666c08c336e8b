"""Oversized input is refused at once, and a bundle stays inside its folder."""

import hashlib
import json
import os

import numpy as np
import pytest
from PIL import Image

from groupact.runtime import GroupactError, Recognizer
from groupact.runtime.base import limits
from groupact.runtime.bundle.settings import InputSettings
from groupact.runtime.people.mot import read_mot
from groupact.runtime.sources import open_source
from groupact.runtime.sources.images import read_image


def test_a_huge_picture_is_refused_from_its_header(tmp_path, scene, recognizer, monkeypatch):
    Image.new("1", (9000, 9000)).save(tmp_path / "wall.png")
    with pytest.raises(GroupactError, match="9000×9000, over the limit of 80 million pixels"):
        read_image(tmp_path / "wall.png")
    monkeypatch.setattr(limits, "PIXELS", 1000)
    with pytest.raises(GroupactError, match=r"scene\.mp4: is 640×360, over"):
        open_source(scene.video)
    with pytest.raises(GroupactError, match="is 40×30, over"):
        recognizer.push(np.zeros((30, 40, 3), np.uint8), 0, [])


def test_a_window_may_hold_what_its_message_says():
    size = {"height": 4000, "frame_rate": 25, "before": 5, "after": 4}
    assert InputSettings(width=5000, **size).window == 10
    with pytest.raises(ValueError, match="200 million pixels"):
        InputSettings(width=5001, **size)


def test_too_many_boxes_and_too_large_files(tmp_path, recognizer, bundle_copy):
    (boxes := tmp_path / "boxes.txt").write_text("".join(f"1,{n},5,5,9,9\n" for n in range(2001)))
    with pytest.raises(GroupactError, match="2001 boxes in one picture"):
        read_mot(boxes)
    with pytest.raises(GroupactError, match="2001 boxes in one picture"):
        recognizer.push(np.zeros((30, 40, 3), np.uint8), 0, np.ones((2001, 4)))
    for path in (boxes, bundle_copy / "manifest.json"):
        os.truncate(path, 10**10)
    with pytest.raises(GroupactError, match="10000 MB, over the limit of 256 MB"):
        read_mot(boxes)
    with pytest.raises(GroupactError, match="over the limit of 4 MB"):
        Recognizer(bundle_copy)


@pytest.mark.parametrize("pattern", ["manifest.json", "rgb.head.fp32.*"])
def test_a_link_out_of_the_bundle_is_not_followed(pattern, bundle_copy, tmp_path):
    inside = next(bundle_copy.glob(pattern))
    inside.symlink_to(inside.rename(tmp_path / "outside"))
    with pytest.raises(GroupactError, match="is a link"):
        Recognizer(bundle_copy)


def test_a_graph_cannot_take_its_weights_from_another_file(bundle_copy, tmp_path, monkeypatch):
    onnx = pytest.importorskip("onnx")
    monkeypatch.chdir(tmp_path)
    manifest = json.loads((bundle_copy / "manifest.json").read_text())
    for path in bundle_copy.glob("rgb.head.*.onnx"):  # whichever precision is chosen
        moved = tmp_path / "moved.onnx"
        onnx.save(onnx.load(path), moved, save_as_external_data=True, location=f"{path.stem}.bin")
        path.write_bytes(moved.read_bytes())
        manifest["checksums"][path.name] = hashlib.sha256(path.read_bytes()).hexdigest()
    (bundle_copy / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(GroupactError, match="refers to a file outside itself"):
        Recognizer(bundle_copy)
