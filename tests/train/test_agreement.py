"""Training and serving see the same tensors and give the same answer."""

from dataclasses import replace

import numpy as np
import pytest

from groupact.runtime import Recognizer
from groupact.runtime.backends.host.inputs import HostInputs
from groupact.runtime.frames.windows import Windower
from groupact.runtime.pipeline.fusion import fuse, fused_scores
from groupact.runtime.sources import open_source
from groupact.train.checkpoint import load_checkpoint
from groupact.train.data.clips import Clip
from groupact.train.data.key_frames import key_frames_of
from groupact.train.data.layouts import read_dataset
from groupact.train.fitting import predict
from groupact.train.loop import logits_of
from groupact.train.recipe import AugmentSettings, load_recipe
from groupact.train.samples import Samples
from support import FIXTURES, RUN


def check(clip, recognizer, tmp_path):
    model = load_checkpoint(RUN)
    spec = model.spec
    key_frame = replace(clip.key_frames[0], actions=())
    clip = replace(clip, activity="walk", key_frames=(key_frame,), nearby=list)
    inputs = HostInputs(spec.input, spec.branches)
    prepared = [
        inputs.prepare(w) for w in Windower(spec.input, 1).cut(open_source(clip.source).frames())
    ]
    logits = {}
    for name, branch in model.branches.items():
        samples = Samples([clip], spec, name, AugmentSettings())
        assert np.array_equal(samples[0, None].inputs, prepared[key_frame.key][name])
        logits[name] = predict(branch, samples, 1)[0][0].numpy()
    lines = [
        f"{key_frame.key + 1},{n},{a},{b},{c - a},{d - b}"
        for n, (a, b, c, d) in enumerate(key_frame.people.boxes)
    ]
    (tmp_path / "boxes.txt").write_text("\n".join(lines))
    served = type(recognizer)(recognizer.bundle.folder, hop=1, precision="fp32")
    decision = list(served.run(clip.source, boxes=tmp_path / "boxes.txt"))[key_frame.key]
    height, width = next(open_source(clip.source).frames()).pixels.shape[:2]
    boxes = samples[0, None].boxes[: len(decision.actors)].numpy() * (width, height, width, height)
    assert np.abs(boxes - [actor.box for actor in decision.actors]).max() < 1e-3
    assert np.log([*decision.scores.values()]) == pytest.approx(
        np.log(fuse(logits, spec.fusion)), abs=2e-3
    )


def test_on_drawn_frames(clips, recognizer, tmp_path):
    check(read_dataset(clips).clips[0], recognizer, tmp_path)


@pytest.mark.slow
def test_on_real_frames(real_data, recognizer, tmp_path):
    clips = read_dataset(real_data / "volleyball").clips
    assert len(clips) == 3
    for clip in clips:
        check(clip, recognizer, tmp_path)


def test_with_the_scene_timed_flow_video_and_tracks(scene):
    folder = FIXTURES / "format3"
    model, recipe = load_checkpoint(folder / "run"), load_recipe(folder / "tiny.toml")
    served = Recognizer(folder / "bundle", backend="cpu", precision="fp32")
    decisions = list(served.run(scene.video, boxes=scene.boxes))[2::4]
    clips = [
        Clip(scene.video, "walk", "test", "", "", span=(one.time, one.time), boxes=scene.boxes)
        for one in decisions
    ]
    clips = [replace(clip, key_frames=key_frames_of(clip, 1, None, model.spec)) for clip in clips]
    logits, asked = logits_of(model, recipe, clips), 0
    cheap = fused_scores(model.spec, {name: logits[name] for name in ("flow", "tracks")})
    for decision, first, full in zip(
        decisions, cheap, fused_scores(model.spec, logits), strict=True
    ):
        asked += first.max() < 0.9
        expected = full if first.max() < 0.9 else first
        assert [*decision.scores.values()] == pytest.approx(expected, abs=1e-3)
    assert 0 < asked < len(decisions)
