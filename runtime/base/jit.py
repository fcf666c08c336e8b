"""How CPU kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numba

Real: TypeAlias = Any  # a float32 inside a kernel, where Numba does the type checking


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    # No "nnan" or "arcp": clamps must stay exact, and approximate reciprocals differ between CPUs.
    relaxed = {"contract", "nsz"}
    return numba.njit(nogil=True, cache=True, error_model="numpy", fastmath=relaxed)(function)
