import json
import re
from contextlib import contextmanager
from dataclasses import replace

import pytest
from sites import receiver

from groupact.runtime import GroupactError
from groupact.runtime.watch.alarm import Alarm
from groupact.runtime.watch.mqtt import Sensor, sensor_topics
from groupact.runtime.watch.outbox import Outbox
from groupact.runtime.watch.reserve import Reserve
from groupact.runtime.watch.store import Store
from groupact.runtime.watch.webhook import Webhook
from servers import free_port, wait_until

START = "2027-01-01T00:00:00.000+00:00"


def alarm(number):
    return Alarm(f"20270101-{number:03}", "gate", None, "fight", START, None, 0.9)


@contextmanager
def outbox_to(port, folder):
    with Store(folder, create=True) as store:
        (reserve := Reserve(folder)).review()
        outbox = Outbox(store, reserve)
        outbox.connect("webhook", Webhook(f"http://127.0.0.1:{port}/hook/T0KEN"))
        yield outbox
        outbox.close()


def test_messages_wait_out_an_outage_and_a_restart_in_order(tmp_path, warnings_given):
    port, heard = free_port(), []
    with outbox_to(port, tmp_path) as outbox:
        outbox.post(alarm(0))
        outbox.post(replace(alarm(0), end=START))
        wait_until(lambda: warnings_given)
    with outbox_to(port, tmp_path) as outbox, receiver(port, heard):
        outbox.post(alarm(1))
        wait_until(lambda: not outbox.store.count_messages("webhook"))
    keys = ["20270101-000.raised", "20270101-000.ended", "20270101-001.raised"]
    assert [one["message"] for one in heard] == [one["key"] for one in heard] == keys
    assert "T0KEN" not in str(warnings_given)
    assert not any(b"T0KEN" in path.read_bytes() for path in tmp_path.iterdir())


def test_a_message_that_is_refused_is_kept_and_holds_up_no_other(tmp_path):
    port, heard = free_port(), []
    with (
        receiver(port, heard, lambda message: 400 if message["id"] == alarm(0).id else 200),
        outbox_to(port, tmp_path) as outbox,
    ):
        outbox.post(alarm(0))
        outbox.post(alarm(1))
        wait_until(lambda: heard and outbox.store.count_messages("webhook") == 1)
    assert [one["id"] for one in heard] == [alarm(1).id]


def test_a_message_that_is_refused_once_is_offered_again(tmp_path):
    port, heard, answers = free_port(), [], iter([500, 500, 200])
    with receiver(port, heard, lambda _: next(answers)), outbox_to(port, tmp_path) as outbox:
        outbox.post(alarm(0))
        wait_until(lambda: heard)
    assert [one["id"] for one in heard] == [alarm(0).id]


def test_a_message_that_cannot_be_dropped_is_not_sent_again(tmp_path):
    port, heard = free_port(), []
    with outbox_to(port, tmp_path) as outbox:
        outbox.post(alarm(0))
        outbox.store._database.execute("PRAGMA query_only = 1")
        with receiver(port, heard):
            wait_until(lambda: heard and not outbox.couriers["webhook"].fault)
            outbox.store._database.execute("PRAGMA query_only = 0")
            wait_until(lambda: not outbox.store.count_messages("webhook"))
    assert len(heard) == 1


def test_alarms_need_no_more_disk_than_the_store_has_taken_ahead(tmp_path):
    with Store(tmp_path, create=True) as store:
        store.make_room()
        sizes = {path: path.stat().st_size for path in tmp_path.iterdir()}
        for number in range(150):
            store.save(alarm(number), [("mqtt", "x" * 400), ("webhook", "x" * 400)])
        assert sizes == {path: path.stat().st_size for path in tmp_path.iterdir()}
        assert (len(list(store)), store.count_messages("")) == (150, 0)


def test_any_name_is_one_level_of_a_topic():
    topics = sensor_topics("hall", Sensor("Tor #3/é", "a+b", "50%\x00", is_on=True))
    assert topics.pop("hall/cameras/Tor %233%2Fé/zones/a%2Bb/alarms/50%25%00") == "ON"
    ((topic, config),) = topics.items()
    assert re.fullmatch("homeassistant/binary_sensor/groupact_[0-9a-f]+/config", topic)
    assert json.loads(config)["device"]["name"] == "Tor #3/é"


def test_a_full_database_loses_no_alarm_and_stops_no_delivery(tmp_path):
    port, heard, alarms = free_port(), [], [alarm(number) for number in range(40)]
    with outbox_to(port, tmp_path) as outbox:
        outbox.store._database.execute("PRAGMA max_page_count = 1")  # no more than it has
        for one in alarms:
            outbox.post(one)
        assert "full" in outbox.fault
        assert not (tmp_path / "reserve").exists()
        with receiver(port, heard):
            wait_until(lambda: {one["id"] for one in heard} == {one.id for one in alarms})
        outbox.store._database.execute("PRAGMA max_page_count = 10000")
        outbox.save()
        assert (list(outbox.store), outbox.fault) == (alarms, "")


@pytest.mark.parametrize("address", ["ftp://host/T0KEN", "host/T0KEN", "https:///T0KEN"])
def test_a_faulty_webhook_is_refused_without_its_token(address):
    with pytest.raises(GroupactError) as refusal:
        Webhook(address)
    assert "T0KEN" not in str(refusal.value)
