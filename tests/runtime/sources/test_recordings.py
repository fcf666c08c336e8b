"""One scene, however it was recorded."""

import mmap
from pathlib import Path

import numpy as np
import pytest

from groupact.runtime import Recognizer
from groupact.train.synthetic import ACTIVITIES, EPISODE_FRAMES, Episode
from support import write_video

EPISODES = [Episode.random(activity, np.random.default_rng(5)) for activity in ACTIVITIES]
SECONDS = len(EPISODES) * EPISODE_FRAMES / 25


def picture_at(time):
    episode, frame = divmod(time * 25 + 1e-6, EPISODE_FRAMES)
    return np.array(EPISODES[int(episode)].draw(frame))


def assert_tells_the_story(bundle, video, **outputs):
    decisions = list(Recognizer(bundle).run(video, **outputs))
    assert [one.time for one in decisions] == pytest.approx(np.arange(22) * 0.36, abs=0.03)
    for one in decisions:
        episode, frame = divmod(round(one.time * 25), EPISODE_FRAMES)
        if 6 <= frame <= EPISODE_FRAMES - 6:  # away from the cuts
            assert one.activity == ACTIVITIES[episode], one.time
    return decisions


@pytest.mark.parametrize("form", [25, 30, 60, "variable", "rotated", "10-bit"])
def test_the_same_activities_at_the_same_times(detecting_bundle, tmp_path, form):
    times = np.arange(0, SECONDS - 1e-3, 1 / (form if isinstance(form, int) else 25))
    if form == "variable":
        times = np.cumsum([0, *np.random.default_rng(0).choice([0.02, 1 / 30, 0.05], 400)])
        times = times[times < SECONDS]
    pictures = (np.rot90(picture_at(time), -(form == "rotated")) for time in times)
    options = {"rotated": {"rotation": 90}, "10-bit": {"pixel_format": "yuv420p10le"}}.get(form, {})
    assert_tells_the_story(
        detecting_bundle, write_video(tmp_path / "a.mp4", pictures, times, **options)
    )


def test_a_change_of_resolution_is_survived(detecting_bundle, tmp_path):
    halves = np.array_split(np.arange(0, SECONDS - 1e-3, 0.04), 2)
    parts = [
        write_video(
            tmp_path / f"{zoom}.ts", (picture_at(t).repeat(zoom, 0).repeat(zoom, 1) for t in times)
        )
        for zoom, times in enumerate(halves, 1)
    ]
    (tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    decisions = assert_tells_the_story(
        detecting_bundle, tmp_path / "joined.ts", render=tmp_path / "out.mp4"
    )
    assert {a.box[3] - a.box[1] for a in decisions[3].actors} == {66}
    assert {a.box[3] - a.box[1] for a in decisions[13].actors} == {132}


@pytest.mark.slow
def test_memory_is_flat_over_100_000_frames_of_people_coming_and_going(detecting_bundle):
    def resident_megabytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 2**20

    pictures = [picture_at(time)[::2, ::2].copy() for time in np.arange(0, SECONDS - 1e-3, 0.04)]
    pictures += [np.zeros_like(pictures[0])] * 90
    # The frames and the tracks are the subject. A long hop saves minutes of decisions.
    recognizer, last_id, marks = Recognizer(detecting_bundle, hop=32), 0, []
    for index in range(100_000):
        for decision in recognizer.push(pictures[index % len(pictures)], index / 25):
            last_id = max([last_id, *(actor.id for actor in decision.actors)])
        if index % 10_000 == 9_999:
            marks.append(resident_megabytes())
    print("resident MB:", np.round(marks))
    assert last_id > 2000
    assert marks[-1] - marks[1] < 5
