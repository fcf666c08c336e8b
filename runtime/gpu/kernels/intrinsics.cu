// The few operations that need PTX. Using no CUDA header lets NVRTC compile on a bare machine.

typedef unsigned short Half;

__device__ inline float to_float(Half value) {
  float result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(value));
  return result;
}

__device__ inline Half to_half(float value) {
  Half result;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result) : "f"(value));
  return result;
}

// sums (16x8, FP32) += a (16x8) * b (8x8) on tensor cores, across a warp. With g = lane / 4 and
// t = lane % 4, a lane holds columns 2t and 2t + 1 of rows g and g + 8 of a and of sums, and rows
// 2t and 2t + 1 of column g of b. This is the one shape that sm_75 and all later GPUs have.
__device__ inline void multiply_add(float (&sums)[4], unsigned upper, unsigned lower, unsigned b) {
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(upper), "r"(lower), "r"(b));
}
