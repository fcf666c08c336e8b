"""Training and serving see the same tensors and give the same answer."""

import numpy as np
import pytest

from groupact.runtime.fusion import fuse
from groupact.runtime.inputs import HostInputs
from groupact.runtime.sources import open_source
from groupact.runtime.windows import Windower
from groupact.train.checkpoint import load_checkpoint
from groupact.train.evaluate import predict
from groupact.train.samples import Samples
from groupact.train.volleyball import read_volleyball
from support import RUN


def check(clip, recognizer, tmp_path):
    model = load_checkpoint(RUN)
    spec = model.spec
    clip = type(clip)(**vars(clip) | {"activity": "walk", "actions": ()})
    inputs = HostInputs(spec.input, spec.branches)
    staged = [
        inputs.stage(w) for w in Windower(spec.input, 1).cut(open_source(clip.source).frames())
    ]
    logits = {}
    for name, branch in model.branches.items():
        samples = Samples([clip], spec, name)
        assert np.array_equal(samples[0, False].frames, staged[clip.key][name])
        logits[name] = predict(branch, samples).activity_logits[0]
    lines = [
        f"{clip.key + 1},{n},{a},{b},{c - a},{d - b}"
        for n, (a, b, c, d) in enumerate(clip.people.boxes)
    ]
    (tmp_path / "boxes.txt").write_text("\n".join(lines))
    served = type(recognizer)(recognizer.bundle.folder, hop=1, precision="fp32")
    decision = list(served.run(clip.source, boxes=tmp_path / "boxes.txt"))[clip.key]
    height, width = next(open_source(clip.source).frames()).pixels.shape[:2]
    boxes = samples[0, False].boxes[: len(decision.actors)].numpy() * (width, height, width, height)
    assert np.abs(boxes - [actor.box for actor in decision.actors]).max() < 1e-3
    assert np.log([*decision.scores.values()]) == pytest.approx(
        np.log(fuse(logits, spec.fusion)), abs=2e-3
    )


def test_on_drawn_frames(clips, recognizer, tmp_path):
    check(read_volleyball(clips).clips[0], recognizer, tmp_path)


@pytest.mark.slow
def test_on_real_frames(real_data, recognizer, tmp_path):
    clips = read_volleyball(real_data / "volleyball").clips
    assert len(clips) == 3
    for clip in clips:
        check(clip, recognizer, tmp_path)
