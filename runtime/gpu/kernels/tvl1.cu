// TV-L1, step for step as in flow/tvl1_kernels.py. Arrays are planes of height x width:
// a pyramid level holds both pictures, a field u and v, the duals ux, uy, vx and vy, and the data
// term the gradient's x and y and the residual.

constexpr float TINY = 1e-12f;

struct Plane {
  const float* values;
  int height, width;
  __device__ float operator()(int y, int x) const {
    return values[clamp(y, height - 1) * width + clamp(x, width - 1)];
  }
};

__device__ inline Plane coarser(const float* planes, int index, int height, int width) {
  const int rows = (height + 1) / 2, columns = (width + 1) / 2;
  return {planes + index * rows * columns, rows, columns};
}

__device__ inline float enlarged(Plane coarse, int y, int x) {
  const int row = y / 2, other = row + 2 * (y % 2) - 1;
  auto column = [=](int at) { return 0.75f * coarse(row, at) + 0.25f * coarse(other, at); };
  return 0.75f * column(x / 2) + 0.25f * column(x / 2 + 2 * (x % 2) - 1);
}

KERNEL void halve(const float* fine, float* coarse, int height, int width) {
  const int x = grid_x(), y = grid_y(), rows = (height + 1) / 2, columns = (width + 1) / 2;
  if (x >= columns || y >= rows) return;
  const Plane picture = {fine + blockIdx.z * height * width, height, width};
  const float taps[6] = {1 / 32.f, 5 / 32.f, 10 / 32.f, 10 / 32.f, 5 / 32.f, 1 / 32.f};
  float sum = 0;
  for (int j = 0; j < 6; ++j)
    for (int i = 0; i < 6; ++i) sum += taps[j] * taps[i] * picture(2 * y + j - 2, 2 * x + i - 2);
  coarse[(blockIdx.z * rows + y) * columns + x] = sum;
}

// Starts a level: puts the high pass of its pictures in `detail`, and
// carries the field and the duals up from the level below.
KERNEL void start_level(const float* fine, const float* coarse, float share, float* detail,
                        const float* coarse_field, const float* coarse_duals, float* field,
                        float* duals, int height, int width) {
  const int x = grid_x(), y = grid_y(), area = height * width, at = y * width + x;
  if (x >= width || y >= height) return;
  for (int i = 0; i < 2; ++i) {
    auto up = [=](const float* planes, int index) {
      return enlarged(coarser(planes, index, height, width), y, x);
    };
    detail[i * area + at] = fine[i * area + at] - share * up(coarse, i);
    field[i * area + at] = 2 * up(coarse_field, i);
    duals[2 * i * area + at] = x < width - 1 ? up(coarse_duals, 2 * i) : 0.f;
    duals[(2 * i + 1) * area + at] = y < height - 1 ? up(coarse_duals, 2 * i + 1) : 0.f;
  }
}

__device__ inline float cubic(float a, float b, float c, float d, float t) {
  return b + 0.5f * t * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)));
}

__device__ inline float bicubic(Plane picture, float y, float x) {
  x = clamp(x, picture.width - 1.f), y = clamp(y, picture.height - 1.f);
  const int left = int(x), top = int(y);
  auto row = [=](int at) {
    return cubic(picture(at, left - 1), picture(at, left), picture(at, left + 1),
                 picture(at, left + 2), x - left);
  };
  return cubic(row(top - 1), row(top), row(top + 1), row(top + 2), y - top);
}

// Blocks of 32 x 8.
KERNEL void linearise(const float* detail, const float* field, float* data, int height, int width) {
  __shared__ float mean[12][36];
  const int area = height * width;
  const Plane current = {detail + area, height, width};
  for (int cell = threadIdx.y * 32 + threadIdx.x; cell < 12 * 36; cell += 256) {
    const int y = clamp(int(blockIdx.y) * 8 + cell / 36 - 2, height - 1);
    const int x = clamp(int(blockIdx.x) * 32 + cell % 36 - 2, width - 1), at = y * width + x;
    mean[cell / 36][cell % 36] =
        0.5f * (detail[at] + bicubic(current, y + field[area + at], x + field[at]));
  }
  __syncthreads();
  const int x = grid_x(), y = grid_y(), at = y * width + x;
  if (x >= width || y >= height) return;
  const float u = field[at], v = field[area + at];
  const bool seen = x + u >= -0.5f && x + u <= width - 0.5f && y + v >= -0.5f && y + v <= height - 0.5f;
  const float* centre = &mean[threadIdx.y + 2][threadIdx.x + 2];
  auto slope = [=](int step) {
    const float sum = centre[-2 * step] - centre[2 * step] + 8 * (centre[step] - centre[-step]);
    return seen ? sum * (1 / 12.f) : 0.f;
  };
  const float gx = slope(1), gy = slope(36);
  data[at] = gx;
  data[area + at] = gy;
  data[2 * area + at] = 2 * (*centre - detail[at]) - (gx * u + gy * v);
}

struct Pixel {
  float u, v, ux, uy, vx, vy, gx, gy, residual, inverse_norm;

  __device__ void load(const float* field, const float* duals, const float* data, int area) {
    u = field[0], v = field[area];
    ux = duals[0], uy = duals[area], vx = duals[2 * area], vy = duals[3 * area];
    gx = data[0], gy = data[area], residual = data[2 * area];
    inverse_norm = 1 / (gx * gx + gy * gy + TINY);
  }

  __device__ void store_field(float* field, int area) const { field[0] = u, field[area] = v; }

  __device__ void store_duals(float* duals, int area) const {
    duals[0] = ux, duals[area] = uy, duals[2 * area] = vx, duals[3 * area] = vy;
  }

  // `inflow` is the sum of the x dual to the left and the y dual above.
  __device__ void primal(float inflow_u, float inflow_v, float reach, float theta) {
    const float step = fminf(fmaxf((residual + gx * u + gy * v) * inverse_norm, -reach), reach);
    u += theta * (ux + uy - inflow_u) - step * gx;
    v += theta * (vx + vy - inflow_v) - step * gy;
  }

  __device__ void dual(float right_u, float right_v, float below_u, float below_v, float rate) {
    const float a = rate * (right_u - u), b = rate * (below_u - u);
    const float c = rate * (right_v - v), d = rate * (below_v - v);
    const float shrink = 1 / (1 + sqrtf(a * a + b * b + c * c + d * d + TINY));
    ux = (ux + a) * shrink, uy = (uy + b) * shrink, vx = (vx + c) * shrink, vy = (vy + d) * shrink;
  }
};

// `count` iterations for one pass over memory. A block of 64 x 10 threads keeps a 64 x 40 tile in
// registers, four rows to a thread, and trades neighbours through shared memory. Each iteration
// spoils one more cell at the tile's rim, so `halo` cells are computed and not stored.
constexpr int TILE_WIDTH = 64, STRIPS = 10, STRIP = 4, TILE_HEIGHT = STRIPS * STRIP;

KERNEL void __launch_bounds__(TILE_WIDTH* STRIPS)
    iterate(const float* field, const float* duals, const float* data, float* next_field,
            float* next_duals, int height, int width, int count, int halo, float reach, float theta) {
  __shared__ float fields[2][TILE_HEIGHT][TILE_WIDTH], x_duals[2][TILE_HEIGHT][TILE_WIDTH];
  __shared__ float last_y_duals[2][STRIPS][TILE_WIDTH];
  const int column = threadIdx.x, strip = threadIdx.y, first = strip * STRIP, area = height * width;
  const int x = blockIdx.x * (TILE_WIDTH - 2 * halo) + column - halo;
  const int top = blockIdx.y * (TILE_HEIGHT - 2 * halo) + first - halo;
  const int right = x < width - 1 && column < TILE_WIDTH - 1 ? column + 1 : column;
  const bool has_left = x > 0 && column > 0;
  Pixel pixels[STRIP];
#pragma unroll
  for (int i = 0; i < STRIP; ++i) {
    const int at = clamp(top + i, height - 1) * width + clamp(x, width - 1);
    pixels[i].load(field + at, duals + at, data + at, area);
  }
  for (int iteration = 0; iteration < count; ++iteration) {
#pragma unroll
    for (int i = 0; i < STRIP; ++i)
      x_duals[0][first + i][column] = pixels[i].ux, x_duals[1][first + i][column] = pixels[i].vx;
    last_y_duals[0][strip][column] = pixels[STRIP - 1].uy;
    last_y_duals[1][strip][column] = pixels[STRIP - 1].vy;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < STRIP; ++i) {
      float inflow_u = has_left ? x_duals[0][first + i][column - 1] : 0.f;
      float inflow_v = has_left ? x_duals[1][first + i][column - 1] : 0.f;
      if (top + i > 0 && first + i > 0) {
        inflow_u += i ? pixels[max(i - 1, 0)].uy : last_y_duals[0][strip - 1][column];
        inflow_v += i ? pixels[max(i - 1, 0)].vy : last_y_duals[1][strip - 1][column];
      }
      pixels[i].primal(inflow_u, inflow_v, reach, theta);
      fields[0][first + i][column] = pixels[i].u, fields[1][first + i][column] = pixels[i].v;
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < STRIP; ++i) {
      const int row = first + i, below = top + i < height - 1 && row < TILE_HEIGHT - 1 ? row + 1 : row;
      pixels[i].dual(fields[0][row][right], fields[1][row][right], fields[0][below][column],
                     fields[1][below][column], 0.25f / theta);
    }
  }
  if (column < halo || column >= TILE_WIDTH - halo || x >= width) return;
#pragma unroll
  for (int i = 0; i < STRIP; ++i)
    if (first + i >= halo && first + i < TILE_HEIGHT - halo && top + i < height) {
      pixels[i].store_field(next_field + (top + i) * width + x, area);
      pixels[i].store_duals(next_duals + (top + i) * width + x, area);
    }
}

__device__ inline float middle(float a, float b, float c) {
  return fmaxf(fminf(a, b), fminf(fmaxf(a, b), c));
}

KERNEL void median(const float* field, float* next_field, int height, int width) {
  const int x = grid_x(), y = grid_y(), start = blockIdx.z * height * width;
  if (x >= width || y >= height) return;
  const Plane plane = {field + start, height, width};
  float low = -3e38f, high = 3e38f, middles[3];
  for (int i = 0; i < 3; ++i) {
    const float a = plane(y - 1, x + i - 1), b = plane(y, x + i - 1), c = plane(y + 1, x + i - 1);
    low = fmaxf(low, fminf(fminf(a, b), c)), high = fminf(high, fmaxf(fmaxf(a, b), c));
    middles[i] = middle(a, b, c);
  }
  next_field[start + y * width + x] = middle(low, middle(middles[0], middles[1], middles[2]), high);
}
