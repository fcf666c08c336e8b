"""From a checkpoint to a bundle, and from a bundle to engines."""

from .. import runtime as _runtime  # noqa: F401  (first, as it switches off library telemetry)
