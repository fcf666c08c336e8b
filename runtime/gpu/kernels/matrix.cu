// out = a * transpose(b), in FP16 with FP32 sums, for the few rows that a head has.
//
// Such a product is bound by reading b, so nothing is staged in shared memory: a lane reads 16
// adjacent bytes of a row of each matrix and feeds them to four tensor-core steps. That visits the
// depth in another order, but in the same order for a and b. A block's warps share out the depth.

struct alignas(16) EightHalves { unsigned pairs[4]; };

template <int ROW_TILES, int COLUMN_TILES, int WARPS>
__device__ inline void multiply(const Half* a, int a_stride, const Half* b, const float* bias,
                                Half* out, int rows, int columns, int depth) {
  constexpr int ROWS = 16 * ROW_TILES, COLUMNS = 8 * COLUMN_TILES;
  __shared__ float partial[WARPS][ROWS][COLUMNS];
  const int warp = threadIdx.x / 32, group = threadIdx.x % 32 / 4, member = threadIdx.x % 4;
  const int top = blockIdx.y * ROWS, left = blockIdx.x * COLUMNS;
  float sums[ROW_TILES][COLUMN_TILES][4] = {};
#pragma unroll 2
  for (int start = 32 * warp; start < depth; start += 32 * WARPS) {
    auto read = [=](const Half* matrix, int row, int count, int stride) {
      return *(const EightHalves*)(matrix + (long long)min(row, count - 1) * stride + start + 8 * member);
    };
    EightHalves right[COLUMN_TILES];
#pragma unroll
    for (int j = 0; j < COLUMN_TILES; ++j) right[j] = read(b, left + 8 * j + group, columns, depth);
#pragma unroll
    for (int i = 0; i < ROW_TILES; ++i) {
      const EightHalves upper = read(a, top + 16 * i + group, rows, a_stride);
      const EightHalves lower = read(a, top + 16 * i + group + 8, rows, a_stride);
#pragma unroll
      for (int j = 0; j < COLUMN_TILES; ++j)
#pragma unroll
        for (int k = 0; k < 4; ++k)
          multiply_add(sums[i][j], upper.pairs[k], lower.pairs[k], right[j].pairs[k]);
    }
  }
#pragma unroll
  for (int i = 0; i < ROW_TILES; ++i)
#pragma unroll
    for (int j = 0; j < COLUMN_TILES; ++j)
#pragma unroll
      for (int k = 0; k < 4; ++k)
        partial[warp][16 * i + group + 8 * (k / 2)][8 * j + 2 * member + k % 2] = sums[i][j][k];
  __syncthreads();
  for (int cell = threadIdx.x; cell < ROWS * COLUMNS; cell += 32 * WARPS) {
    const int row = cell / COLUMNS, column = cell % COLUMNS;
    if (top + row >= rows || left + column >= columns) continue;
    float sum = bias ? bias[left + column] : 0.f;
    for (int from = 0; from < WARPS; ++from) sum += partial[from][row][column];
    // A bias comes with a ReLU, written so that a NaN survives to be noticed.
    out[(top + row) * columns + left + column] = to_half(bias && sum < 0 ? 0.f : sum);
  }
}

// `depth` is a multiple of 32. Tiles of 64 x 32, on 128 threads.
KERNEL void __launch_bounds__(128) multiply_wide(const Half* a, int a_stride, const Half* b,
                                                 const float* bias, Half* out, int rows,
                                                 int columns, int depth) {
  multiply<4, 4, 4>(a, a_stride, b, bias, out, rows, columns, depth);
}

// Tiles of 16 x 8, on 512 threads: enough blocks to fill a GPU when the result is small.
KERNEL void __launch_bounds__(512) multiply_deep(const Half* a, int a_stride, const Half* b,
                                                 const float* bias, Half* out, int rows,
                                                 int columns, int depth) {
  multiply<1, 1, 16>(a, a_stride, b, bias, out, rows, columns, depth);
}
