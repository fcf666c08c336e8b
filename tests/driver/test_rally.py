"""Real video, from the command line, on TensorRT and on the CPU."""

from importlib.util import find_spec

import numpy as np
import pytest

from groupact.runtime.backends.probe import TOLERANCE, relative_error
from support import BUNDLE, FIXTURES, groupact, records

pytestmark = pytest.mark.gpu


def run(*arguments, backend="tensorrt", precision="fp32"):
    result = groupact("run", *arguments, "--backend", backend, "--precision", precision)
    assert "Not using" not in result.stderr
    assert "stand-in driver:" not in result.stderr
    return sorted(records(result.stdout), key=lambda one: (one["source"], one["time"]))


def assert_same(found, expected, precision):
    assert sum(bool(one["activity"]) for one in expected) >= 2
    for new, old in zip(found, expected, strict=True):
        assert (new["source"], new["time"]) == (old["source"], old["time"])
        assert [one["id"] for one in new["actors"]] == [one["id"] for one in old["actors"]]
        for part in (
            lambda r: list(r["scores"].values()),
            lambda r: [a["box"] for a in r["actors"]],
        ):
            assert relative_error(np.array(part(new)), np.array(part(old))) < TOLERANCE[precision]


@pytest.fixture(scope="module")
def rallies(real_data):
    return sorted((real_data / "volleyball/rallies").glob("*.mp4"))


def test_a_rally_with_a_video_branch_tracks_and_a_cascade(rallies):
    bundle = FIXTURES / "format3/bundle"
    arguments = (rallies[0], "--boxes", rallies[0].with_suffix(".txt"), "--bundle", bundle)
    assert_same(run(*arguments, precision="fp16"), run(*arguments, backend="cpu"), "fp16")


if find_spec("torch"):  # a detector has to be exported

    @pytest.mark.parametrize(("precision", "cameras"), [("fp32", 2), ("fp16", 1)])
    def test_rallies_with_a_detector(precision, cameras, rallies, detecting_bundle):
        arguments = (*rallies[:cameras], "--bundle", detecting_bundle)
        expected = run(*arguments, backend="cpu", precision=precision)
        assert_same(run(*arguments, precision=precision), expected, precision)

else:

    def test_a_rally_with_its_tracks(rallies):
        arguments = (rallies[0], "--boxes", rallies[0].with_suffix(".txt"), "--bundle", BUNDLE)
        assert_same(run(*arguments, precision="fp16"), run(*arguments, backend="cpu"), "fp16")
