"""CPU kernels of TV-L1. Inner loops run along a row without branches, so that they vectorise.

The solver's state is float32 `[6, H, W + 2]`: the field (U, V) and the dual variables of each
component. Pixel x is in column x + 1; the two spare columns carry the boundary conditions.
Pyramid levels come from `detail`, with their padding.
"""

import numpy as np
from numba import float32, uint64

from ..base.jit import Real, kernel

U, V, UX, UY, VX, VY = range(6)
GRAD_X, GRAD_Y, RESIDUAL, INVERSE_NORM = range(4)

ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)
TINY = np.float32(1e-12)  # keeps divisions finite and square roots off denormals


@kernel
def halve(image: np.ndarray) -> np.ndarray:
    """Blur with the binomial filter 1 5 10 10 5 1 and keep every second pixel."""
    height, width = image.shape
    half = np.empty(((height + 1) // 2, (width + 1) // 2), np.float32)
    row = np.empty(width + 6, np.float32)
    for y in range(half.shape[0]):
        a, b, c = image[max(2 * y - 2, 0)], image[max(2 * y - 1, 0)], image[2 * y]
        d = image[min(2 * y + 1, height - 1)]
        e = image[min(2 * y + 2, height - 1)]
        f = image[min(2 * y + 3, height - 1)]
        for x in range(width):
            row[x + 2] = _binomial(a[x], b[x], c[x], d[x], e[x], f[x])
        row[:2] = row[2]
        row[width + 2 :] = row[width + 1]
        for x in range(half.shape[1]):
            i = 2 * x
            half[y, x] = _binomial(
                row[i], row[i + 1], row[i + 2], row[i + 3], row[i + 4], row[i + 5]
            )
    return half


@kernel
def _binomial(a: Real, b: Real, c: Real, d: Real, e: Real, f: Real) -> Real:
    return (a + f + float32(5) * (b + e) + float32(10) * (c + d)) * float32(1 / 32)


@kernel
def _double_row(coarse: np.ndarray, y: int, gain: Real, row: np.ndarray, out: np.ndarray) -> None:
    """Row y of the bilinear enlargement of `coarse`, times `gain`. `row` is scratch."""
    rows, columns = coarse.shape
    near, far = float32(0.75), float32(0.25)
    a, b = coarse[y // 2], coarse[min(max(y // 2 + 2 * (y % 2) - 1, 0), rows - 1)]
    for x in range(columns):
        row[x + 1] = gain * (near * a[x] + far * b[x])
    row[0], row[columns + 1] = row[1], row[columns]
    for x in range(columns):
        out[2 * x] = near * row[x + 1] + far * row[x]
        out[2 * x + 1] = near * row[x + 1] + far * row[x + 2]


@kernel
def detail(fine: np.ndarray, coarse: np.ndarray, share: Real) -> np.ndarray:
    """`fine` less a share of `coarse`, with its border repeated twice: `[H + 4, W + 4]`."""
    height, width = fine.shape
    padded = np.empty((height + 4, width + 4), np.float32)
    row, blurred = np.empty(width + 3, np.float32), np.empty(width + 1, np.float32)
    for y in range(height + 4):
        source = min(max(y - 2, 0), height - 1)
        _double_row(coarse, source, float32(share), row, blurred)
        out, sharp = padded[y], fine[source]
        for x in range(width):
            out[x + 2] = sharp[x] - blurred[x]
        out[0] = out[1] = out[2]
        out[width + 3] = out[width + 2] = out[width + 1]
    return padded


@kernel
def double(coarse: np.ndarray, height: int, width: int) -> np.ndarray:
    """Carry the state up one level. The field doubles; dual variables, if any, have no unit."""
    fine = np.empty((len(coarse), height, width + 2), np.float32)
    row = np.empty(coarse.shape[2], np.float32)
    for plane in range(len(coarse)):
        gain, pixels = float32(2) if plane <= V else ONE, coarse[plane, :, 1:-1]
        for y in range(height):
            out = fine[plane, y]
            _double_row(pixels, y, gain, row, out[1:])
            out[0] = out[width + 1] = 0
    fine[UX::2, :, width] = 0
    fine[UY::2, height - 1] = 0
    return fine


@kernel
def _cubic(a: Real, b: Real, c: Real, d: Real, t: Real) -> Real:
    """Catmull-Rom between b and c."""
    square = float32(2) * a - float32(5) * b + float32(4) * c - d
    return b + HALF * t * (c - a + t * (square + t * (float32(3) * (b - c) + d - a)))


@kernel
def _warp_row(
    padded: np.ndarray,
    u: np.ndarray,
    v: np.ndarray,
    y: int,
    taps: np.ndarray,
    corners: np.ndarray,
    out: np.ndarray,
) -> None:
    """Sample row y of a level along the field, bicubically.

    Three passes, so that only the gathering of the 16 taps is scalar.
    """
    stride = padded.shape[1]
    width = stride - 4
    right, bottom = float32(width - 1), float32(padded.shape[0] - 5)
    for x in range(width):
        sx = min(max(float32(x) + u[x + 1], ZERO), right)
        sy = min(max(float32(y) + v[x + 1], ZERO), bottom)
        ix, iy = np.int32(sx), np.int32(sy)
        corners[x] = (iy + 1) * stride + ix + 1
        taps[16, x], taps[17, x] = sx - float32(ix), sy - float32(iy)
    pixels = padded.ravel()
    for x in range(width):
        for j in range(4):
            start = uint64(corners[x]) + uint64(j * stride)
            for i in range(4):
                taps[4 * j + i, x] = pixels[start + uint64(i)]
    for x in range(width):
        t = taps[16, x]
        out[x] = _cubic(
            _cubic(taps[0, x], taps[1, x], taps[2, x], taps[3, x], t),
            _cubic(taps[4, x], taps[5, x], taps[6, x], taps[7, x], t),
            _cubic(taps[8, x], taps[9, x], taps[10, x], taps[11, x], t),
            _cubic(taps[12, x], taps[13, x], taps[14, x], taps[15, x], t),
            taps[17, x],
        )


@kernel
def _derivative(a: Real, b: Real, d: Real, e: Real) -> Real:
    return (a - e + float32(8) * (d - b)) * float32(1 / 12)


@kernel
def linearise(previous: np.ndarray, current: np.ndarray, state: np.ndarray, top: int) -> np.ndarray:
    """The data term of the rows from `top` on, linearised about the field: `[4, rows, W]`."""
    rows, width = state.shape[1], state.shape[2] - 2
    right, bottom = float32(width - 1), float32(previous.shape[0] - 5)
    data = np.empty((4, rows, width), np.float32)
    mean = np.empty((rows, width + 4), np.float32)
    taps, corners = np.empty((18, width), np.float32), np.empty(width, np.int32)
    for y in range(rows):
        warped, fixed, both = data[RESIDUAL, y], previous[top + y + 2, 2:], mean[y]
        _warp_row(current, state[U, y], state[V, y], top + y, taps, corners, warped)
        for x in range(width):
            both[x + 2] = HALF * (warped[x] + fixed[x])
            warped[x] -= fixed[x]
        both[0] = both[1] = both[2]
        both[width + 3] = both[width + 2] = both[width + 1]
    for y in range(rows):
        a, b, c = mean[max(y - 2, 0)], mean[max(y - 1, 0)], mean[y]
        d, e = mean[min(y + 1, rows - 1)], mean[min(y + 2, rows - 1)]
        for x in range(width):
            u, v = state[U, y, x + 1], state[V, y, x + 1]
            sx, sy = float32(x) + u, float32(top + y) + v
            # A pixel that has left the picture says nothing; its neighbours fill it in.
            seen = (sx >= -HALF) & (sx <= right + HALF) & (sy >= -HALF) & (sy <= bottom + HALF)
            weight = ONE if seen else ZERO
            gx = weight * _derivative(c[x], c[x + 1], c[x + 3], c[x + 4])
            gy = weight * _derivative(a[x + 2], b[x + 2], d[x + 2], e[x + 2])
            data[GRAD_X, y, x], data[GRAD_Y, y, x] = gx, gy
            data[RESIDUAL, y, x] -= gx * u + gy * v
            data[INVERSE_NORM, y, x] = ONE / (gx * gx + gy * gy + TINY)
    return data


@kernel
def _primal_row(state: np.ndarray, data: np.ndarray, y: int, reach: Real, theta: Real) -> None:
    above, inside = max(y - 1, 0), ONE if y > 0 else ZERO
    width = data.shape[2]
    for x in range(width):
        u, v = state[U, y, x + 1], state[V, y, x + 1]
        gx, gy = data[GRAD_X, y, x], data[GRAD_Y, y, x]
        residual = data[RESIDUAL, y, x] + gx * u + gy * v
        step = min(max(residual * data[INVERSE_NORM, y, x], -reach), reach)
        div_u = state[UX, y, x + 1] - state[UX, y, x] + state[UY, y, x + 1]
        div_v = state[VX, y, x + 1] - state[VX, y, x] + state[VY, y, x + 1]
        div_u -= inside * state[UY, above, x + 1]
        div_v -= inside * state[VY, above, x + 1]
        state[U, y, x + 1] = u - step * gx + theta * div_u
        state[V, y, x + 1] = v - step * gy + theta * div_v
    state[U, y, width + 1], state[V, y, width + 1] = state[U, y, width], state[V, y, width]


@kernel
def _dual_row(state: np.ndarray, y: int, rate: Real) -> None:
    below = min(y + 1, state.shape[1] - 1)
    for x in range(state.shape[2] - 2):
        u, v = state[U, y, x + 1], state[V, y, x + 1]
        ux, uy = rate * (state[U, y, x + 2] - u), rate * (state[U, below, x + 1] - u)
        vx, vy = rate * (state[V, y, x + 2] - v), rate * (state[V, below, x + 1] - v)
        shrink = ONE / (ONE + np.sqrt(ux * ux + uy * uy + vx * vx + vy * vy + TINY))
        state[UX, y, x + 1] = (state[UX, y, x + 1] + ux) * shrink
        state[UY, y, x + 1] = (state[UY, y, x + 1] + uy) * shrink
        state[VX, y, x + 1] = (state[VX, y, x + 1] + vx) * shrink
        state[VY, y, x + 1] = (state[VY, y, x + 1] + vy) * shrink


@kernel
def iterate(state: np.ndarray, data: np.ndarray, count: int, weight: Real, theta: Real) -> None:
    """Run `count` iterations in one sweep, each a row behind the last, so the rows stay cached."""
    rows = state.shape[1]
    reach, rate = float32(weight * theta), float32(0.25 / theta)
    for front in range(rows + count):
        for y in range(min(front, rows), max(front - count, -1), -1):
            if y < rows:
                _primal_row(state, data, y, reach, float32(theta))
            if y > 0:
                _dual_row(state, y - 1, rate)


@kernel
def _middle(a: Real, b: Real, c: Real) -> Real:
    return max(min(a, b), min(max(a, b), c))


@kernel
def _median_row(
    above: np.ndarray, row: np.ndarray, below: np.ndarray, ranks: np.ndarray, out: np.ndarray
) -> None:
    width = len(row) - 2
    low, mid, high = ranks[0], ranks[1], ranks[2]
    for x in range(width + 2):
        a, b, c = above[x], row[x], below[x]
        low[x], mid[x], high[x] = min(a, b, c), _middle(a, b, c), max(a, b, c)
    low[0], mid[0], high[0] = low[1], mid[1], high[1]
    for x in range(width):
        out[x + 1] = _middle(
            max(low[x], low[x + 1], low[x + 2]),
            _middle(mid[x], mid[x + 1], mid[x + 2]),
            min(high[x], high[x + 1], high[x + 2]),
        )
    out[0] = out[width + 1] = 0


@kernel
def refine(
    previous: np.ndarray,
    current: np.ndarray,
    state: np.ndarray,
    out: np.ndarray,
    first: int,
    last: int,
    count: int,
    weight: Real,
    theta: Real,
) -> None:
    """One warp of rows `first` to `last`: linearise, iterate, and take the 3×3 median.

    The band is solved with as many extra rows as can influence it, so the result does not depend
    on how the picture is shared between threads.
    """
    halo = count + 3
    top, bottom = max(first - halo, 0), min(last + halo, state.shape[1])
    band = state[:, top:bottom].copy()
    iterate(band, linearise(previous, current, band, top), count, weight, theta)
    ranks = np.empty((3, state.shape[2]), np.float32)
    for y in range(first - top, last - top):
        above, below = max(y - 1, 0), min(y + 1, bottom - top - 1)
        for plane in (U, V):
            _median_row(
                band[plane, above], band[plane, y], band[plane, below], ranks, out[plane, top + y]
            )
        for plane in (UX, UY, VX, VY):
            for x in range(state.shape[2]):
                out[plane, top + y, x] = band[plane, y, x]
