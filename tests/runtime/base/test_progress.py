import logging

from groupact.runtime.base import progress


def test_long_work_writes_lines_into_a_log_and_short_work_none(caplog, monkeypatch):
    caplog.set_level(logging.INFO, "groupact")
    monkeypatch.setattr(progress, "LINE_SECONDS", 3600)
    assert list(progress.track("abc", "Sorting")) == ["a", "b", "c"]
    assert not caplog.messages
    monkeypatch.setattr(progress, "LINE_SECONDS", 0)
    list(progress.track("abc", "Sorting"))
    list(progress.track(iter("a"), "Reading"))
    assert [line.split(",")[0] for line in caplog.messages] == [
        "Sorting: 1 of 3", "Sorting: 2 of 3", "Sorting: 3 of 3", "Reading: 1 so far.",
    ]  # fmt: skip
