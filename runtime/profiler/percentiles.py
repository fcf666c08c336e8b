"""Many timings as a few figures."""

from collections.abc import Sequence

import numpy as np


def percentiles(seconds: Sequence[float]) -> dict[str, float]:
    """In milliseconds. Each is a time that was seen, so a short run's p99 is its maximum."""
    values = np.percentile(seconds, (50, 95, 99, 100), method="inverted_cdf") * 1000
    figures = dict(zip(("p50", "p95", "p99", "max"), values.round(3).tolist(), strict=True))
    return figures | {"count": len(seconds)}
