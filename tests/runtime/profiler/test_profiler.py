import json
import time

import pytest

from groupact.runtime import Recognizer
from groupact.runtime.backends.host import inputs
from groupact.runtime.profiler.measure import measure
from groupact.runtime.profiler.percentiles import percentiles
from groupact.runtime.profiler.sensors import read_sensors
from groupact.runtime.sources import open_source
from support import BUNDLE, groupact, refusal

DELAY = 0.25
BRANCHES = {f"{b}.{part}" for b in ("static", "rgb", "flow") for part in ("backbone", "head")}


def delayed(function, seconds=DELAY):
    return lambda *arguments: time.sleep(seconds) or function(*arguments)


def slow_stages(figures):
    return [name for name, times in figures["stages"].items() if times["p50"] >= 1000 * DELAY]


@pytest.mark.parametrize("stage", ["rgb.head", "flow"])
def test_a_planted_delay_appears_in_its_stage_alone(stage, scene, monkeypatch):
    recognizer = Recognizer(BUNDLE, backend="cpu")
    if stage == "flow":
        monkeypatch.setattr(inputs.HostInputs, "_flow", delayed(inputs.HostInputs._flow, DELAY / 6))
        monkeypatch.setattr(inputs, "kernel_pool", lambda: type("Serial", (), {"map": map}))
    else:
        networks = recognizer.backend.networks
        networks[stage] = delayed(networks[stage], 3 * DELAY)  # two hops
    figures, _ = measure(recognizer, open_source(scene.video), scene.boxes, 2)
    assert slow_stages(figures) == [stage]
    assert figures["frame_to_answer"]["p50"] >= 1000 * DELAY
    assert figures["window_wait"]["p50"] == pytest.approx(160)  # four frames at 25 a second
    assert figures["cameras"] == 0
    assert figures["skipped"] > 0 or stage == "flow"


def test_the_command_compares_traces_and_holds_a_budget(tmp_path):
    times = [{"startEnqMs": n, "computeMs": n + 1, "latencyMs": n + 2} for n in range(100)]
    (tmp_path / "times.json").write_text(json.dumps(times))
    options = ["--precision", "fp32,int8", "--decisions", 2, "--budget-ms", 0.01]
    options += ["--trtexec", tmp_path / "times.json", "--trace", tmp_path / "trace.json"]
    result = groupact("profile", BUNDLE, "--backend", "cpu", "--json", *options, status=1)
    assert result.stderr.count("over 0.01 ms") == 2
    report = json.loads(result.stdout)
    assert [run["precision"] for run in report["runs"]] == ["fp32", "int8"]
    for run in report["runs"]:
        assert set(run["stages"]) == {"decode", "people", "resize", "flow", *BRANCHES}
        assert run["decisions"] == 2
        assert run["peak_megabytes"] > 50
        assert len(run["layers"]) == 10
    assert report["trtexec"][0]["compute"] == {
        "p50": 50,
        "p95": 95,
        "p99": 99,
        "max": 100,
        "count": 100,
    }
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert {(e["pid"], e["dur"] > 0) for e in events if e["name"] == "rgb.head"} == {
        (1, True),
        (2, True),
    }
    (tmp_path / "times.json").write_text('[{"name": "conv", "timeMs": 1}]')
    assert "is not from `trtexec" in refusal(
        "profile", BUNDLE, "--trtexec", tmp_path / "times.json"
    )


def test_percentiles_are_times_that_were_seen():
    assert percentiles([0.001, 0.002, 0.1]) == {
        "p50": 2,
        "p95": 100,
        "p99": 100,
        "max": 100,
        "count": 3,
    }


def test_a_jetsons_rails_and_zones_are_read(tmp_path):
    files = {
        "thermal/thermal_zone0/temp": "48500",
        "thermal/thermal_zone1/temp": "",
        "hwmon/hwmon1/in1_input": "5000",
        "hwmon/hwmon1/curr1_input": "1500",
        "hwmon/hwmon1/in2_input": "5000",
        "hwmon/hwmon1/curr2_input": "400",
        "hwmon/hwmon1/in4_input": "7500",  # a shunt's microvolts
        "hwmon/hwmon1/curr4_input": "1900",  # the sum of the currents
    }
    for name, text in files.items():
        (path := tmp_path / "sys/class" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    found = read_sensors(tmp_path)
    assert (found["celsius"], found["watts"]) == pytest.approx((48.5, 7.5))
