"""How CPU kernels are compiled."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numba

Real: TypeAlias = Any  # a float32 inside a kernel, where Numba does the type checking


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    # No "nnan" or "arcp": clamps must stay exact, and approximate reciprocals differ between CPUs.
    relaxed = {"contract", "nsz"}
    compile_ = partial(numba.njit, nogil=True, error_model="numpy", fastmath=relaxed)
    try:
        return compile_(cache=True)(function)
    except RuntimeError:  # neither the install nor the home folder can be written
        return compile_()(function)
