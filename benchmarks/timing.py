"""What the benchmarks share."""

import platform
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from groupact.runtime.base.threads import core_count


def median_ms(work: Callable[[], object], repeats: int, warm_up: int = 1) -> float:
    times = []
    for _ in range(warm_up + repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times[warm_up:])


def describe_cpu() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    fields = {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}
    vectors = {"avx2", "avx512f", "avx512_vnni"} & set(fields.get("flags", "").split())
    name = fields.get("model name", platform.machine())
    return ", ".join([name, f"{core_count()} cores", *sorted(vectors)])
