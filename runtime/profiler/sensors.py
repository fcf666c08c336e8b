"""Memory, power and temperature while a profile runs, where the machine reports them."""

import re
import shutil
import subprocess
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

PERIOD_SECONDS = 1.0
NVIDIA = {"power.draw": "watts", "temperature.gpu": "celsius", "memory.used": "gpu_megabytes"}
Readings = dict[str, list[float]]


def read_sensors(root: Path = Path("/")) -> dict[str, float]:
    """The largest reading of each kind. On a Jetson, the largest rail is the board's input."""
    found: Readings = defaultdict(list)
    found["megabytes"].append(psutil.Process().memory_info().rss / 1e6)
    for kind, pattern, unit in (
        ("celsius", "thermal/thermal_zone*/temp", 1e-3),
        ("celsius", "hwmon/hwmon*/temp*_input", 1e-3),
        ("watts", "hwmon/hwmon*/power*_input", 1e-6),
        # Milliamperes, times millivolts. An INA3221's fourth current is a sum, with no voltage.
        ("watts", "hwmon/hwmon*/curr[123]_input", 1e-6),
    ):
        for path in (root / "sys/class").glob(pattern):
            with suppress(OSError, ValueError, TypeError):  # a sleeping sensor does not answer
                volts = path.with_name(path.name.replace("curr", "in"))
                factor = 1 if volts == path else float(volts.read_text())
                found[kind].append(float(path.read_text()) * factor * unit)
    if shutil.which("nvidia-smi"):
        command = ["nvidia-smi", f"--query-gpu={','.join(NVIDIA)}", "--format=csv,noheader,nounits"]
        for line in subprocess.run(command, capture_output=True, text=True).stdout.splitlines():
            for kind, cell in zip(NVIDIA.values(), line.split(","), strict=False):
                if re.fullmatch(r" *\d+(\.\d+)?", cell):
                    found[kind].append(float(cell))
    return {kind: max(values) for kind, values in found.items() if values}


@contextmanager
def watching() -> Iterator[Readings]:
    readings: Readings = defaultdict(list)
    done = threading.Event()

    def watch() -> None:
        is_last = False
        while not is_last:
            is_last = done.wait(PERIOD_SECONDS)
            for kind, value in read_sensors().items():
                readings[kind].append(value)

    watcher = threading.Thread(target=watch, name="groupact-sensors", daemon=True)
    watcher.start()
    try:
        yield readings
    finally:
        done.set()
        watcher.join()
