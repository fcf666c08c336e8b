from dataclasses import replace

import numpy as np
import pytest

from groupact.train.checkpoint import Model
from groupact.train.data.clips import Clip
from groupact.train.data.key_frames import key_frames_of
from groupact.train.loop import samples_for
from groupact.train.recipe import load_recipe
from support import texture, write_video

SCENE = load_recipe("demo", branches=["static"], input={"scene": True}, augment={"zoom": 1.5})
SPEC = SCENE.spec(("calm", "rush"), (), trained=True)


def empty_view(path, frames, speed):
    pictures = (np.dstack([texture(48, 64, (speed * n, 0))] * 3) for n in range(frames))
    return Clip(write_video(path, pictures), "rush", "train", "", "")


@pytest.mark.parametrize(("span", "first", "last"), [((0, 2), 0.4, 1.6), ((0.5, 7.5), 1.5, 6.5)])
def test_key_frames_keep_off_a_labels_edges(scene, span, first, last):
    clip = Clip(scene.video, "walk", "train", "", "", span=span, boxes=scene.boxes)
    keys = [one.key for one in key_frames_of(clip, 1000, None)]
    assert (keys[0] / 25, keys[-1] / 25) == pytest.approx((first, last), abs=0.05)


def test_a_still_empty_view_teaches_nothing(tmp_path):
    assert not key_frames_of(empty_view(tmp_path / "a.mp4", 12, speed=0), 2, None, SPEC)


@pytest.mark.parametrize("frozen", [False, True])
def test_a_moving_view_with_nobody_found_is_a_sample(tmp_path, frozen):
    clip = empty_view(tmp_path / "a.mp4", 12, speed=2)
    clip = replace(clip, key_frames=key_frames_of(clip, 2, None, SPEC))
    recipe = SCENE.model_copy(update={"static": SCENE.static.model_copy(update={"frozen": frozen})})
    samples = samples_for(Model.random(SPEC), "static", recipe, [clip])
    assert len(samples) == 2
    assert samples[0, None].boxes[0].tolist() == [0, 0, 1, 1]
    for seed in range(1, 6):
        sample = samples[0, seed]
        assert sample.mask.all()
        assert 0 <= sample.boxes.min() <= sample.boxes.max() <= 1
