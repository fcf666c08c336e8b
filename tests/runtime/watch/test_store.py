import csv
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from groupact.cli.main import app
from groupact.runtime import GroupactError
from groupact.runtime.sources import open_source
from groupact.runtime.watch.alarm import Alarm, utc
from groupact.runtime.watch.dataset import write_dataset
from groupact.runtime.watch.store import DATABASE, Store, media_paths, read_alarms
from groupact.train.data.layouts import read_dataset
from support import records

FIXTURE = Path(__file__).parent / "fixtures/store1"


@pytest.fixture
def stored(tmp_path):
    """Three alarms on the drawn scene: one right, one wrong and one that nobody has reviewed."""
    return shutil.copytree(FIXTURE, tmp_path / "store")


def add(store, number, days_ago, **changes):
    start = utc(datetime.now(timezone.utc) - timedelta(days_ago))
    id = f"20270101-{number}"
    (path := store.folder / media_paths(id)[0]).parent.mkdir(exist_ok=True)
    path.write_bytes(bytes(1000))
    alarm = Alarm(id, "gate", None, "fight", start, start, 0.9, snapshot=media_paths(id)[0])
    store.save(alarm := replace(alarm, **changes))
    return alarm


def test_a_stored_store_opens_whole(stored, capsys):
    app(["alarms", str(stored), "--json"], standalone_mode=False)
    alarms = records(capsys.readouterr().out)
    assert [(a["camera"], a["activity"], a["review"], a["actual"]) for a in alarms] == [
        ("plaza", "gather", "wrong", "walk"),
        ("plaza", "queue", "right", "queue"),
        ("plaza", "walk", None, None),
    ]
    for alarm in alarms:
        assert alarm["start"] < alarm["end"]
        assert next(open_source(stored / alarm["snapshot"]).frames()).size == (320, 180)
        assert list(open_source(stored / alarm["clip"]).frames())[-1].time > alarm["lead"]
    with Store(stored) as store:
        assert store.count_messages("webhook") == 6


@pytest.mark.parametrize(
    ("change", "cause"),
    [("user_version = 99", "newer groupact"), ("application_id = 1", "another")],
)
def test_a_database_that_is_not_ours_to_change_is_left_alone(stored, change, cause):
    with closing(sqlite3.connect(stored / DATABASE)) as database:
        database.execute(f"PRAGMA {change}")
    before = (stored / DATABASE).read_bytes()
    with pytest.raises(GroupactError, match=cause):
        Store(stored, create=True)
    assert (stored / DATABASE).read_bytes() == before


def test_pruning_spares_what_goes_on_and_reviews_that_are_not_exported(tmp_path):
    with Store(tmp_path, create=True) as store:
        old, ongoing = add(store, 0, 40), add(store, 1, 39, end=None)
        reviewed, exported, changed = (add(store, n, 40 - n, review="wrong") for n in (2, 3, 4))
        older, newer = add(store, 5, 2), add(store, 6, 1)
        store.set_exported([exported, changed])
        store.review(changed.id, "right")
        store.prune(30, 1e9)
        assert [a.id for a in store] == [a.id for a in (ongoing, reviewed, changed, older, newer)]
        store.prune(30, 4000)
        assert [a.id for a in store] == [a.id for a in (ongoing, reviewed, changed, newer)]
    assert {path.stem for path in tmp_path.glob("*/*")}.isdisjoint({old.id, exported.id, older.id})


def test_the_list_is_narrowed_and_paged(tmp_path):
    with Store(tmp_path, create=True) as store:
        first = add(store, 0, 1)
        same = [add(store, n, 1, start=first.start) for n in (1, 2)]
        other = add(store, 3, 0, camera="x' OR '1'='1", activity="run", review="right")
        assert store.newest(limit=2) == [other, same[1]]
        assert store.newest(before=(first.start, same[1].id)) == [same[0], first]
        assert store.newest(camera=other.camera) == store.newest(activity="run") == [other]
        assert store.newest(review="none") == [*same[::-1], first]


def test_reviews_become_clips_that_train_reads_and_that_outlive_the_store(stored, tmp_path):
    wrong, right, unreviewed = read_alarms(stored)
    out = tmp_path / "data"
    assert write_dataset(stored, out).clips == {"walk": 1, "queue": 1}
    clips = read_dataset(out).clips
    assert [(one.activity, one.split) for one in clips] == [("walk", "train"), ("queue", "train")]
    assert clips[1].span == pytest.approx((right.lead, right.lead + right.seconds), abs=0.002)
    with Store(stored) as store:
        store.review(wrong.id, None)
        store.review(unreviewed.id, "wrong")
        assert write_dataset(stored, out) == ({"queue": 1}, 1, 0)
        store.prune(1e-9, 0)
        assert [one.id for one in store] == [unreviewed.id]
    assert write_dataset(stored, out, wrong_as="gather").clips == {"queue": 1, "gather": 1}
    with (out / "clips.csv").open() as table:
        assert all((out / row["clip"]).is_file() for row in csv.DictReader(table))


def test_a_wrong_alarm_is_never_learned_as_its_own_activity(stored, tmp_path):
    _, right, _ = read_alarms(stored)
    assert write_dataset(stored, tmp_path / "data").clips == {"walk": 1, "queue": 1}
    with Store(stored) as store:
        store.review(right.id, "wrong")
    assert write_dataset(stored, tmp_path / "data", wrong_as="queue") == ({"walk": 1}, 1, 0)


def test_a_dataset_never_replaces_a_users_own(stored, tmp_path):
    (table := tmp_path / "clips.csv").write_text("clip,activity\na.mp4,calm\n")
    with pytest.raises(GroupactError, match="holds something else"):
        write_dataset(stored, tmp_path)
    assert table.read_text() == "clip,activity\na.mp4,calm\n"
