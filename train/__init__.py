"""Data sets, recipes, the training loop and metrics."""

# First, as it switches off the libraries' telemetry.
from .. import runtime as _runtime  # noqa: F401
