import pytest

from groupact.runtime.pipeline.alarms import AlarmRule
from groupact.runtime.pipeline.decision import Decision
from groupact.train.incidents import Alarm, Tally, alarms_of, choose_threshold, poisson_interval

CALM, FIGHT = [(0, 100), (130, 200)], [(105, 110)]  # the rest is unlabelled


@pytest.mark.parametrize(
    ("alarm", "delays", "false_alarms"),
    [
        (Alarm(106, 107, 112), [2.25], 0),
        (Alarm(109.5, 110.5, 120), [5.75], 0),  # raised just after the label ends
        (Alarm(102, 103, 108), [0], 0),  # it began before the label did
        (Alarm(50, 51, 55), [], 1),
        (Alarm(0, 1, 200), [], 1),  # one that is always on finds nothing
        (Alarm(115, 116, 120), [], 0),
    ],
)
def test_an_alarm_is_held_against_the_labels(alarm, delays, false_alarms):
    (tally := Tally()).add([alarm], FIGHT, CALM, lag=0.25)
    assert tally == Tally(1, delays, false_alarms, 170)


def test_alarms_follow_the_rule_and_the_highest_subject():
    def decision(time, score):
        scores = {"fight": score}
        return Decision("", 0, time, "fight", score, scores, (), 0, False, 0, None, None)

    decisions = [
        decision(n / 2, score) for n in range(20) for score in (0.1, 0.85 if n >= 4 else 0.2)
    ]
    low, high = AlarmRule(threshold=0.8), AlarmRule(threshold=0.9)
    found = alarms_of(decisions, [("fight", low), ("fight", high)])
    assert found == {("fight", low): [Alarm(2, 3, 9.5)], ("fight", high): []}


def test_the_interval_is_the_tables():
    assert poisson_interval(0) == pytest.approx((0, 3.689), abs=1e-3)
    assert poisson_interval(10) == pytest.approx((4.795, 18.390), abs=1e-3)


@pytest.mark.parametrize(
    ("counts", "hours", "expected"),
    [
        ([1, 40, 2, 0], 10, (0.7, "met")),  # the lowest has one alarm that never ends
        ([0, 0, 0, 0], 3, (None, "too short to tell")),
        ([9, 9, 9, 8], 10, (None, "too short to tell")),
        ([9, 9, 9, 8], 0.5, (None, "not met")),
    ],
)
def test_the_threshold_for_one_false_alarm_an_hour(counts, hours, expected):
    rows = [
        Tally(0, [], count, hours * 3600).row(threshold)
        for count, threshold in zip(counts, (0.3, 0.5, 0.7, 0.9), strict=True)
    ]
    chosen = choose_threshold(rows, hours, 1)
    assert (chosen["threshold"], chosen["outcome"]) == expected
