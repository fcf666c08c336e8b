// Colour conversion and resizing in one pass. The taps are those of resize.py.

struct Rgb { float red, green, blue; };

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
  for (int j = y * rows.count; j < (y + 1) * rows.count; ++j)
    for (int i = x * columns.count; i < (x + 1) * columns.count; ++i) {
      const float weight = rows.weights[j] * columns.weights[i];
      if (weight == 0) continue;
      const Rgb pixel = source(rows.cells[j], columns.cells[i]);
      sum = {sum.red + weight * pixel.red, sum.green + weight * pixel.green,
             sum.blue + weight * pixel.blue};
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

// Three 4:2:0 planes, one after the other. kr and kb are the matrix's luma weights.
KERNEL void resize_yuv(const Byte* picture, int source_height, int source_width, float kr, float kb,
                       int full_range, const unsigned* rows, const float* row_weights, int row_taps,
                       const unsigned* columns, const float* column_weights, int column_taps,
                       Byte* planes, int height, int width) {
  const int area = source_height * source_width;
  const float black = full_range ? 0.f : 16.f, luma_gain = full_range ? 1.f : 255.f / 219;
  const float chroma_gain = full_range ? 1.f : 255.f / 224, kg = 1 - kr - kb;
  auto pixel = [=](int y, int x) {
    const Byte* chroma = picture + area + (y / 2) * (source_width / 2) + x / 2;
    const float luma = (picture[y * source_width + x] - black) * luma_gain;
    const float blue = (chroma[0] - 128.f) * (chroma_gain * 2 * (1 - kb));
    const float red = (chroma[area / 4] - 128.f) * (chroma_gain * 2 * (1 - kr));
    return Rgb{clamp(luma + red, 255.f), clamp(luma - kr / kg * red - kb / kg * blue, 255.f),
               clamp(luma + blue, 255.f)};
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
