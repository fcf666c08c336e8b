// Enough of CUDA to run the kernels' own source on a CPU. Each thread of a block is a fibre that
// gives way at a barrier, so a missing barrier shows as a result that depends on their order.

#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <utility>

#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(threads)
#define UNCHECKED __attribute__((no_sanitize("kernel-address", "undefined")))  // for speed
using std::max;
using std::min;

struct Index { unsigned x, y, z; };
static Index threadIdx, blockIdx, blockDim, gridDim;

namespace fibres {
constexpr int MOST = 1024, STACK = 64 << 10;
struct Barrier { int waiting, round; };
static char stacks[MOST][STACK];
static jmp_buf scheduler, places[MOST];
static bool started[MOST], done[MOST], backwards;
static int current, running;
static Barrier block, warps[MOST / 32];
static std::function<void()> body;

UNCHECKED static void give_way() { if (!_setjmp(places[current])) _longjmp(scheduler, 1); }

UNCHECKED static void wait(Barrier& barrier, int members) {
  const int round = barrier.round;
  if (++barrier.waiting == members) barrier = {0, round + 1};
  do give_way(); while (barrier.round == round);
}

static void serve() { for (;;) body(), done[current] = true, --running, give_way(); }

UNCHECKED static void resume() {
  if (_setjmp(scheduler)) return;
  if (started[current]) _longjmp(places[current], 1);
  static ucontext_t context;
  started[current] = true;
  getcontext(&context);
  context.uc_stack = {stacks[current], 0, STACK};
  makecontext(&context, serve, 0);
  setcontext(&context);
}

UNCHECKED static void run_block() {
  const int threads = running = blockDim.x * blockDim.y;
  std::fill(done, done + threads, false);
  while (running)
    for (int turn = 0; turn < threads; ++turn) {
      current = backwards ? threads - 1 - turn : turn;
      threadIdx = {current % blockDim.x, current / blockDim.x, 0};
      if (!done[current]) resume();
    }
}

template <class T> constexpr char code = 'P';
template <> constexpr char code<int> = 'i';
template <> constexpr char code<float> = 'f';

template <class... Types> const char* codes_of(void (*)(Types...)) {
  static const char codes[] = {code<Types>..., 0};
  return codes;
}

// Returns false if the caller's argument types are not the kernel's.
template <class... Types, size_t... I>
bool launch(void (*kernel)(Types...), const char* codes, void** values, std::index_sequence<I...>) {
  if (std::strcmp(codes, codes_of(kernel))) return false;
  body = [=] { kernel(*static_cast<Types*>(values[I])...); };
  const unsigned total = gridDim.x * gridDim.y * gridDim.z;
  for (unsigned turn = 0; turn < total; ++turn) {
    const unsigned n = backwards ? total - 1 - turn : turn;
    blockIdx = {n % gridDim.x, n / gridDim.x % gridDim.y, n / gridDim.x / gridDim.y};
    run_block();
  }
  return true;
}

template <class... Types> bool launch(void (*kernel)(Types...), const char* codes, void** values) {
  return launch(kernel, codes, values, std::index_sequence_for<Types...>());
}
}  // namespace fibres

#define EXPORT(kernel)                                                                          \
  extern "C" const char* codes_##kernel() { return fibres::codes_of(kernel); }                  \
  extern "C" bool launch_##kernel(Index* sizes, bool backwards, const char* codes, void** values) { \
    gridDim = sizes[0], blockDim = sizes[1], fibres::backwards = backwards;                     \
    return fibres::launch(kernel, codes, values);                                               \
  }

UNCHECKED static void __syncthreads() { fibres::wait(fibres::block, blockDim.x * blockDim.y); }

// intrinsics.cu, from the PTX manual's definitions.
typedef unsigned short Half;

static float to_float(Half bits) { _Float16 value; std::memcpy(&value, &bits, 2); return value; }
static Half to_half(float value) { _Float16 half = value; Half bits; std::memcpy(&bits, &half, 2); return bits; }

static void multiply_add(float (&sums)[4], unsigned upper, unsigned lower, unsigned b) {
  static float left[fibres::MOST / 32][16][8], right[fibres::MOST / 32][8][8];
  const int warp = fibres::current / 32, group = fibres::current % 32 / 4, column = fibres::current % 4 * 2;
  for (int i = 0; i < 2; ++i) {
    left[warp][group][column + i] = to_float(upper >> 16 * i);
    left[warp][group + 8][column + i] = to_float(lower >> 16 * i);
    right[warp][column + i][group] = to_float(b >> 16 * i);
  }
  fibres::wait(fibres::warps[warp], 32);
  for (int i = 0; i < 4; ++i)
    for (int k = 0; k < 8; ++k) sums[i] += left[warp][group + 8 * (i / 2)][k] * right[warp][k][column + i % 2];
  fibres::wait(fibres::warps[warp], 32);
}
