// Colour conversion and resizing in one pass. The taps are those of resize.py.

struct Rgb {
  float red, green, blue;

  __device__ void add(float weight, Rgb other) {
    red = fmaf(weight, other.red, red);
    green = fmaf(weight, other.green, green);
    blue = fmaf(weight, other.blue, blue);
  }
};

struct Taps {
  const unsigned* cells;
  const float* weights;
  int count;
};

template <class Source>
__device__ inline void resample(Source source, Taps rows, Taps columns, Byte* planes, int height,
                                int width) {
  const int x = grid_x(), y = grid_y();
  if (x >= width || y >= height) return;
  Rgb sum = {0.5f, 0.5f, 0.5f};  // rounds to the nearest level
  for (int i = x * columns.count; i < (x + 1) * columns.count; ++i) {
    if (columns.weights[i] == 0) continue;
    Rgb column = {0, 0, 0};  // down first, as on the CPU, so that both round a tie alike
    for (int j = y * rows.count; j < (y + 1) * rows.count; ++j)
      if (rows.weights[j] > 0) column.add(rows.weights[j], source(rows.cells[j], columns.cells[i]));
    sum.add(columns.weights[i], column);
  }
  Byte* out = planes + y * width + x;
  out[0] = Byte(sum.red);
  out[height * width] = Byte(sum.green);
  out[2 * height * width] = Byte(sum.blue);
}

KERNEL void resize_rgb(const Byte* picture, int source_width, const unsigned* rows,
                       const float* row_weights, int row_taps, const unsigned* columns,
                       const float* column_weights, int column_taps, Byte* planes, int height,
                       int width) {
  auto pixel = [=](int y, int x) {
    const Byte* at = picture + 3 * (y * source_width + x);
    return Rgb{float(at[0]), float(at[1]), float(at[2])};
  };
  resample(pixel, {rows, row_weights, row_taps}, {columns, column_weights, column_taps}, planes,
           height, width);
}

// Three 4:2:0 planes, one after the other. Each term has 13 bits of gain and rounds down, as in
// FFmpeg's conversion on x86, so a model gets the very pixels that it was trained on.
KERNEL void resize_yuv(const Byte* picture, int source_height, int source_width, int black,
                       int luma_gain, int red_v, int green_u, int green_v, int blue_u,
                       const unsigned* rows, const float* row_weights, int row_taps,
                       const unsigned* columns, const float* column_weights, int column_taps,
                       Byte* planes, int height, int width) {
  const int area = source_height * source_width;
  auto pixel = [=](int y, int x) {
    const Byte* chroma = picture + area + (y / 2) * (source_width / 2) + x / 2;
    const int luma = (picture[y * source_width + x] - black) * luma_gain >> 13;
    const int u = chroma[0] - 128, v = chroma[area / 4] - 128;
    auto level = [=](int colour) { return float(clamp(luma + colour, 255)); };
    return Rgb{level(v * red_v >> 13), level((u * green_u >> 13) + (v * green_v >> 13)),
               level(u * blue_u >> 13)};
  };
  resample(pixel, {rows, row_weights, row_taps}, {columns, column_weights, column_taps}, planes,
           height, width);
}

// The luma of two planar pictures, as the bottom of their pyramids.
KERNEL void grey_pair(const Byte* previous, const Byte* current, float* grey, int area) {
  const int at = grid_x();
  if (at >= area) return;
  const Byte* rgb = (blockIdx.y ? current : previous) + at;
  grey[blockIdx.y * area + at] = (77 * rgb[0] + 150 * rgb[area] + 29 * rgb[2 * area] + 128) >> 8;
}

// A solved field on its way into the ring.
KERNEL void scale_field(const float* field, float scale, float* scaled, int count) {
  const int at = grid_x();
  if (at < count) scaled[at] = scale * field[at];
}
