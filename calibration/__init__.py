"""FP16 and INT8 graphs, fitted to real clips, and the gate that judges them."""

from .. import runtime as _runtime  # noqa: F401  (first, as it switches off library telemetry)
