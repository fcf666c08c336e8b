from dataclasses import replace

import pytest
import safetensors.torch

from groupact.export.detector import detecting
from groupact.runtime import GroupactError
from groupact.runtime.bundle import starter
from groupact.runtime.pipeline.fusion import fused_scores
from groupact.train.data.clips import Clip
from groupact.train.data.key_frames import key_frames_of
from groupact.train.loop import logits_of
from groupact.train.recipe import load_recipe
from groupact.train.starter import WEIGHTS, starter_model


def test_only_our_own_weights_are_stored():
    assert WEIGHTS.stat().st_size < 10e6
    assert not [name for name in safetensors.torch.load_file(WEIGHTS) if ".network." in name]


def test_the_starter_never_runs_unasked():
    with pytest.raises(GroupactError, match="--bundle starter"):
        starter.find_bundle(None)


def test_a_bundle_of_its_name_comes_first(bundle_copy, monkeypatch):
    monkeypatch.chdir(bundle_copy.rename(bundle_copy.with_name("starter")).parent)
    assert starter.find_bundle("starter").resolve() == bundle_copy.with_name("starter").resolve()


def test_a_machine_without_torch_is_told_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("GROUPACT_CACHE", str(tmp_path))
    monkeypatch.setattr(starter, "find_spec", lambda name: None)
    with pytest.raises(GroupactError, match="groupact export starter --out"):
        starter.find_bundle("starter")


@pytest.mark.slow
def test_the_stored_weights_tell_a_street_from_a_fight(real_data):
    model, recipe = starter_model(), load_recipe("starter", augment={"views": 1})
    finder, clips = detecting(recipe.detector), []
    for video in ("mot/TUD-Stadtmitte/video.mp4", "fight/fight/fi018.mp4"):
        clip = Clip(real_data / video, "calm", "test", "", "")
        clips.append(replace(clip, key_frames=key_frames_of(clip, 1, finder, model.spec)))
    scores = fused_scores(model.spec, logits_of(model, recipe, clips))
    assert [model.spec.activities[one] for one in scores.argmax(-1)] == ["calm", "fight"]
