// All of models/head.py but its matrix products. Features are FP16 [actors, parts, channels], with
// the channels padded by zeros to a multiple of 32. Arithmetic is FP32. Blocks have 256 threads.

constexpr int THREADS = 256, MOST_ACTORS = 64, MOST_SIDE = 7, MOST_PARTS = MOST_SIDE * MOST_SIDE;
constexpr int MOST_TAPS = 8;  // two samples, each of two fine cells, each of two coarse ones

__device__ inline float relu(float value) { return value < 0 ? 0.f : value; }  // keeps a NaN

// The cells of one axis that one bin reads, as in models/roi_align.py.
struct Bin {
  int count, cells[MOST_TAPS];
  float weights[MOST_TAPS];

  __device__ void add(int cell, float weight) {
    if (weight <= 0) return;
    for (int i = 0; i < count; ++i)
      if (cells[i] == cell) { weights[i] += weight; return; }
    cells[count] = cell, weights[count++] = weight;
  }

  __device__ void fill(float low, float high, int bin, int side, int fine, int coarse) {
    count = 0;
    for (int sample = 0; sample < 2; ++sample) {
      float position = (low + (high - low) * ((2 * bin + sample + 0.5f) / (2 * side))) * fine - 0.5f;
      if (position < -1 || position > fine) continue;
      position = clamp(position, fine - 1.f);
      for (int cell = int(position); cell <= min(int(position) + 1, fine - 1); ++cell) {
        const float weight = 0.5f * (1 - fabsf(position - cell));
        const int span = max(fine - 1, 1), below = cell * (coarse - 1) / span;
        const float beyond = float(cell * (coarse - 1) % span) / span;
        add(below, weight * (1 - beyond));
        add(below + 1, weight * beyond);
      }
    }
  }
};

// RoIAlign of one map into its share of the channels. Grid: (parts * map_channels / 256, actors).
KERNEL void pool_parts(const float* map, int map_channels, int height, int width, int fine_height,
                       int fine_width, const float* boxes, int side, Half* features, int channels) {
  __shared__ Bin rows[MOST_SIDE], columns[MOST_SIDE];
  const int actor = blockIdx.y, parts = side * side, thread = threadIdx.x;
  const float* box = boxes + 4 * actor;
  if (thread < side) rows[thread].fill(box[1], box[3], thread, side, fine_height, height);
  if (thread >= 32 && thread < 32 + side)
    columns[thread - 32].fill(box[0], box[2], thread - 32, side, fine_width, width);
  __syncthreads();
  const int channel = grid_x() / parts, part = grid_x() % parts;  // neighbours share cache lines
  if (channel >= map_channels) return;
  const Bin &down = rows[part / side], &across = columns[part % side];
  float sum = 0;
  for (int j = 0; j < down.count; ++j) {
    const float* line = map + ((long long)channel * height + down.cells[j]) * width;
    for (int i = 0; i < across.count; ++i)
      sum += down.weights[j] * across.weights[i] * line[across.cells[i]];
  }
  features[(actor * parts + part) * channels + channel] = to_half(sum);
}

// Each of `scores` has been written by one thread. Afterwards all threads may read the result.
__device__ inline void softmax(float* scores, int count) {
  __syncthreads();
  float largest = -3e38f, total = 0, own = 0;
  if (threadIdx.x < count) {
    for (int j = 0; j < count; ++j) largest = fmaxf(largest, scores[j]);
    for (int j = 0; j < count; ++j) total += expf(scores[j] - largest);
    own = expf(scores[threadIdx.x] - largest) / total;
  }
  __syncthreads();
  if (threadIdx.x < count) scores[threadIdx.x] = own;
  __syncthreads();
}

// A row of `projected` is a part's message, then its two attention terms. Grid: (parts, actors).
KERNEL void mix_parts(const Half* projected, const Half* features, Half* out, int channels) {
  __shared__ float weights[MOST_PARTS];
  const int parts = gridDim.x, stride = channels + 2, row = blockIdx.y * parts + blockIdx.x;
  const Half* own = projected + blockIdx.y * parts * stride;
  if (threadIdx.x < parts) {
    const float edge = to_float(own[blockIdx.x * stride + channels]) +
                       to_float(own[threadIdx.x * stride + channels + 1]);
    weights[threadIdx.x] = edge < 0 ? 0.2f * edge : edge;
  }
  softmax(weights, parts);
  for (int channel = threadIdx.x; channel < channels; channel += THREADS) {
    float sum = 0;
    for (int j = 0; j < parts; ++j) sum += weights[j] * to_float(own[j * stride + channel]);
    out[row * channels + channel] = to_half(relu(sum) + to_float(features[row * channels + channel]));
  }
}

// Both graphs between actors. `visual` or `location` is null if that graph is off, and otherwise
// points at its messages, which are `stride` apart. `pairs` is x M xT. Grid: (parts, actors).
KERNEL void mix_actors(const Half* visual, const Half* location, int stride, const Half* pairs,
                       const float* boxes, const float* mask, const Half* features, Half* out,
                       int channels) {
  __shared__ float likeness[MOST_ACTORS], nearness[MOST_ACTORS];
  const int parts = gridDim.x, actors = gridDim.y, part = blockIdx.x, actor = blockIdx.y;
  if (const int other = threadIdx.x; other < actors) {
    float sum = 0;
    for (int k = 0; visual && k < parts; ++k)
      sum += tanhf(to_float(pairs[((actor * parts + k) * actors + other) * parts + part]));
    const float *a = boxes + 4 * actor, *b = boxes + 4 * other, absent = (mask[other] - 1) * 1e4f;
    const float dx = 5 * (a[0] + a[2] - b[0] - b[2]), dy = 5 * (a[1] + a[3] - b[1] - b[3]);
    likeness[other] = sum / parts + absent;
    nearness[other] = expf(-0.5f * (dx * dx + dy * dy)) + absent;
  }
  softmax(likeness, actors);
  softmax(nearness, actors);
  for (int channel = threadIdx.x; channel < channels; channel += THREADS) {
    float seen = 0, near = 0;
    for (int other = 0; other < actors; ++other) {
      const int from = (other * parts + part) * stride + channel;
      if (visual) seen += likeness[other] * to_float(visual[from]);
      if (location) near += nearness[other] * to_float(location[from]);
    }
    const int at = (actor * parts + part) * channels + channel;
    out[at] = to_half(to_float(features[at]) + relu(seen) + relu(near));
  }
}

// Both classifiers, one block to a logit: the activities first, then each actor's actions.
KERNEL void classify(const Half* embedded, int actors, int size, const float* boxes, const float* mask,
                     int teams, const float* activity_weight, const float* activity_bias,
                     int activities, const float* action_weight, const float* action_bias,
                     int actions, float* activity_logits, float* action_logits) {
  __shared__ float member[2][MOST_ACTORS], sums[THREADS];
  const int thread = threadIdx.x, logit = int(blockIdx.x) - activities;
  float sum = 0;
  if (logit < 0) {
    if (thread < actors) {
      float present = 0, to_left = 0, to_right = 0;
      for (int j = 0; j < actors; ++j) {
        const float lead = (boxes[4 * thread] + boxes[4 * thread + 2]) - (boxes[4 * j] + boxes[4 * j + 2]);
        present += mask[j], to_left += mask[j] * (lead > 1e-6f), to_right += mask[j] * (-lead > 1e-6f);
      }
      member[0][thread] = mask[thread] * (teams == 1 || 2 * to_left < present);
      member[1][thread] = mask[thread] * (2 * to_right < present);
    }
    __syncthreads();
    for (int i = thread; i < teams * size; i += THREADS) {
      float largest = 0;
      for (int j = 0; j < actors; ++j) {
        const float value = member[i / size][j] * to_float(embedded[j * size + i % size]);
        largest = value > largest || value != value ? value : largest;
      }
      sum += largest * activity_weight[blockIdx.x * teams * size + i];
    }
  } else {
    for (int i = thread; i < size; i += THREADS)
      sum += to_float(embedded[logit / actions * size + i]) * action_weight[logit % actions * size + i];
  }
  sums[thread] = sum;
  for (int half = THREADS / 2; half > 0; half /= 2) {
    __syncthreads();
    if (thread < half) sums[thread] += sums[thread + half];
  }
  if (thread == 0 && logit < 0) activity_logits[blockIdx.x] = sums[0] + activity_bias[blockIdx.x];
  if (thread == 0 && logit >= 0) action_logits[logit] = sums[0] + action_bias[logit % actions];
}
