import pytest
import safetensors.torch

from groupact.runtime import GroupactError, Recognizer
from groupact.runtime.bundle import starter
from groupact.runtime.people.mot import read_mot
from groupact.runtime.sources import open_source
from groupact.train.starter import WEIGHTS
from groupact.train.streets import write_streets
from support import groupact, records


def test_only_our_own_weights_are_stored():
    assert WEIGHTS.stat().st_size < 10e6
    assert not [name for name in safetensors.torch.load_file(WEIGHTS) if ".network." in name]


def test_a_box_without_torch_is_told_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("GROUPACT_CACHE", str(tmp_path))
    monkeypatch.setattr(starter, "find_spec", lambda name: None)
    with pytest.raises(GroupactError, match="groupact export starter --out"):
        Recognizer()


def test_a_drawn_street_has_boxes_in_every_frame(tmp_path):
    write_streets(tmp_path, 1, seed=1)
    assert list(read_mot(tmp_path / "street0.txt")) == list(
        range(open_source(tmp_path / "street0.mp4").length)
    )


@pytest.mark.slow
def test_run_with_no_bundle_tells_a_street_from_a_fight(real_data):
    street, fight = real_data / "mot/TUD-Stadtmitte/video.mp4", real_data / "fight/fight/fi018.mp4"
    result = groupact("run", street, fight)
    assert "starter model" in result.stderr
    for video, activity in ((street, "calm"), (fight, "fight")):
        answers = [one["activity"] for one in records(result.stdout) if one["source"] == str(video)]
        assert answers.count(activity) > 0.7 * len(answers)
