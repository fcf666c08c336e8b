#define KERNEL extern "C" __global__

typedef unsigned char Byte;

__device__ inline int clamp(int value, int last) { return min(max(value, 0), last); }
__device__ inline float clamp(float value, float last) { return fminf(fmaxf(value, 0.f), last); }
__device__ inline int grid_x() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline int grid_y() { return blockIdx.y * blockDim.y + threadIdx.y; }
