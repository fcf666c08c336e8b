// A stand-in for NVIDIA's driver, on which the real PyCUDA, cuda-bindings and NVRTC run.
//
// It executes no machine code of a GPU: a kernel that is found in the cubin runs from the CPU's
// build of the same source. It is evidence about our calls, and about nothing else.

#include <cuda.h>
#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "faults.h"
#include "memory.h"
#include "streams.h"

struct CUctx_st {};
struct CUmod_st { std::set<std::string> sections; };
struct CUfunc_st {
  std::string name, codes;
  bool (*launch)(unsigned* sizes, bool backwards, const char* codes, void** values);
};

static CUctx_st primary;
static int architecture() { return setting("STANDIN_ARCHITECTURE", 89); }
static int cuda_version() { return setting("STANDIN_CUDA", 13000); }

static void* own_symbol(const std::string& name) {
  static void* self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  return dlsym(self, name.c_str());
}

template <class T, class U> static CUresult give(T* result, U value) {
  *result = value;
  return CUDA_SUCCESS;
}

extern "C" {

// The driver and its device.

CUresult cuInit(unsigned) { ENTER_WITHOUT_CONTEXT; return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) { return give(version, cuda_version()); }
CUresult cuDeviceGetCount(int* count) { return give(count, 1); }
CUresult cuDeviceGet(CUdevice* device, int) { return give(device, 0); }

CUresult cuDeviceGetName(char* name, int length, CUdevice) {
  std::snprintf(name, length, "Stand-in driver (no GPU)");
  return CUDA_SUCCESS;
}

CUresult cuDeviceComputeCapability(int* major, int* minor, CUdevice) {
  *major = architecture() / 10;
  return give(minor, architecture() % 10);
}

CUresult cuGetProcAddress(const char* name, void** function, int, cuuint64_t,
                          CUdriverProcAddressQueryResult* found) {
  *function = own_symbol(name + std::string("_v2"));
  if (!*function) *function = own_symbol(name);
  if (found) *found = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult code, const char** text) {
  switch (code) {
    case CUDA_ERROR_ILLEGAL_ADDRESS: return give(text, "an illegal memory access was encountered");
    case CUDA_ERROR_INVALID_IMAGE: return give(text, "device kernel image is invalid");
    case CUDA_ERROR_NOT_PERMITTED: return give(text, "operation not permitted");
    case CUDA_ERROR_OUT_OF_MEMORY: return give(text, "out of memory");
    default: return give(text, "refused by the stand-in driver");
  }
}

// Contexts.

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) { return give(context, &primary); }
CUresult cuDevicePrimaryCtxRelease(CUdevice) { return CUDA_SUCCESS; }
CUresult cuCtxDetach(CUcontext) { return CUDA_SUCCESS; }
CUresult cuCtxPushCurrent(CUcontext) { return ++context_depth, CUDA_SUCCESS; }

CUresult cuCtxGetCurrent(CUcontext* context) {
  return give(context, context_depth ? &primary : nullptr);
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  Lock lock;
  REQUIRE(context_depth, INVALID_CONTEXT, "a context is popped that this thread did not push");
  --context_depth;
  return context ? give(context, &primary) : CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  ENTER;
  for (CUstream one : streams)
    if (one->capture) return outside_capture(one, __func__);
  return run_all();
}

// Memory. Freeing waits for all streams, as the real driver does.

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  ENTER;
  *total = CAPACITY;
  return give(free, CAPACITY - allocated);
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  ENTER;
  TRY(unsafe_call(__func__));
  REQUIRE(size, INVALID_VALUE, "an allocation of no bytes");
  return allocated + size > CAPACITY ? CUDA_ERROR_OUT_OF_MEMORY : give(address, allocate(size));
}

CUresult cuMemFree(CUdeviceptr address) {
  ENTER;
  TRY(unsafe_call(__func__));
  REQUIRE(live.count(offset_of(address)), INVALID_VALUE, "memory is freed that is not allocated");
  if (!is_running) run_all();
  release(offset_of(address));
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** address, size_t size, unsigned) {
  ENTER;
  TRY(unsafe_call(__func__));
  pinned[size_t(*address = std::memset(std::malloc(size), 255, size))] = size;
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void* address) {
  ENTER;
  TRY(unsafe_call(__func__));
  if (!is_running) run_all();
  REQUIRE(pinned.erase(size_t(address)), INVALID_VALUE, "memory is freed that is not pinned");
  std::free(address);
  return CUDA_SUCCESS;
}

// Pinned memory is read when the stream gets there. Other memory is staged at once.
CUresult cuMemcpyHtoDAsync(CUdeviceptr target, const void* source, size_t size, CUstream stream) {
  ENTER;
  const bool is_pinned = holds(pinned, size_t(source), size);
  if (!is_pinned) TRY(outside_capture(stream, "a copy from pageable memory"));
  const std::string staged(static_cast<const char*>(source), is_pinned ? 0 : size);
  return enqueue(stream, "an upload", [=] {
    if (check(target, size, WRITE))
      std::memcpy((void*)target, is_pinned ? source : staged.data(), size);
  });
}

CUresult cuMemcpyDtoHAsync(void* target, CUdeviceptr source, size_t size, CUstream stream) {
  ENTER;
  const bool is_pinned = holds(pinned, size_t(target), size);
  if (!is_pinned) TRY(outside_capture(stream, "a copy to pageable memory"));
  counts["downloaded bytes"] += size;
  TRY(enqueue(stream, "a download", [=] {
    if (check(source, size, READ)) std::memcpy(target, (void*)source, size);
  }));
  return is_pinned ? CUDA_SUCCESS : run_until(stream->end());
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr target, CUdeviceptr source, size_t size, CUstream stream) {
  ENTER;
  REQUIRE(target >= source + size || source >= target + size, INVALID_VALUE, "a copy overlaps");
  return enqueue(stream, "a copy", [=] {
    if (!check(source, size, COPY) || !check(target, size, COPY)) return;
    for (char* bytes : {arena, shadow})
      std::memcpy(bytes + offset_of(target), bytes + offset_of(source), size);
  });
}

// Streams and events.

CUresult cuStreamCreate(CUstream* stream, unsigned) {
  ENTER;
  create(stream);
  streams.push_back(*stream);
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) { ENTER; return destroy(stream, __func__); }

CUresult cuStreamSynchronize(CUstream stream) {
  ENTER;
  TRY(outside_capture(stream, __func__));
  return run_until(stream->end());
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  ENTER;
  TRY(known(event, __func__));
  TRY(outside_capture(stream, __func__));
  return enqueue(stream, __func__, [] {}, event->place);
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  ENTER;
  return enqueue(stream, "an engine", [=] { function(data); });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  ENTER;
  return create(event, {!(flags & CU_EVENT_DISABLE_TIMING)});
}

CUresult cuEventDestroy(CUevent event) { ENTER; return destroy(event, __func__); }

CUresult cuEventRecord(CUevent event, CUstream stream) {
  ENTER;
  TRY(known(event, __func__));
  TRY(outside_capture(stream, __func__));
  enqueue(stream, __func__, [time = event->milliseconds = std::make_shared<double>()] {
    *time = std::chrono::steady_clock::now().time_since_epoch().count() / 1e6;
  });
  return give(&event->place, stream->end());
}

CUresult cuEventSynchronize(CUevent event) { ENTER; return run_until(event->place); }

CUresult cuEventElapsedTime(float* milliseconds, CUevent first, CUevent last) {
  ENTER;
  for (CUevent event : {first, last}) {
    REQUIRE(event->is_timed && event->milliseconds, INVALID_HANDLE, "an event took no time");
    REQUIRE(event->place.is_reached(), NOT_READY, "an event is read before its stream reaches it");
  }
  return give(milliseconds, *last->milliseconds - *first->milliseconds);
}

// Graphs.

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  ENTER;
  TRY(outside_capture(stream, __func__));
  stream->is_relaxed = mode == CU_STREAM_CAPTURE_MODE_RELAXED;
  return create(&stream->capture);
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* result) {
  ENTER;
  TRY(known(stream, __func__));
  return give(result, CUstreamCaptureStatus(bool(stream->capture) + stream->is_invalidated));
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  ENTER;
  REQUIRE(stream->capture, ILLEGAL_STATE, "a capture is ended that did not begin");
  CUgraph captured = std::exchange(stream->capture, nullptr);
  if (std::exchange(stream->is_invalidated, false)) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  return give(graph, captured);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* result, CUgraph graph, unsigned long long) {
  ENTER;
  TRY(known(graph, __func__));
  return create(result, {*graph});
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
  ENTER;
  TRY(known(graph, __func__));
  for (const Operation& one : graph->operations) TRY(enqueue(stream, one.name, one.run));
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) { ENTER; return destroy(graph, __func__); }
CUresult cuGraphExecDestroy(CUgraphExec graph) { ENTER; return destroy(graph, __func__); }

// Modules and kernels.

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count,
                            CUjit_option* options, void** values) {
  for (unsigned i = 0; i < count; ++i)  // the logs are empty
    if (options[i] == CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES ||
        options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
      values[i] = nullptr;
  ENTER;
  const auto* bytes = static_cast<const char*>(image);
  const auto* elf = static_cast<const Elf64_Ehdr*>(image);
  const bool is_new_format = elf->e_ident[EI_ABIVERSION] >= 8;  // all that NVRTC 13 writes
  if (std::memcmp(image, ELFMAG, SELFMAG) || (is_new_format && cuda_version() < 12080))
    return CUDA_ERROR_INVALID_IMAGE;
  if (int(elf->e_flags >> 8 * is_new_format & 255) != architecture())
    return CUDA_ERROR_NO_BINARY_FOR_GPU;
  const auto* sections = reinterpret_cast<const Elf64_Shdr*>(bytes + elf->e_shoff);
  *module = new CUmod_st;
  for (int i = 0; i < elf->e_shnum; ++i)
    (*module)->sections.insert(bytes + sections[elf->e_shstrndx].sh_offset + sections[i].sh_name);
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule) { return CUDA_SUCCESS; }
CUresult cuFuncSetBlockShape(CUfunction, int, int, int) { return CUDA_SUCCESS; }

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  ENTER;
  if (!module->sections.count(".text." + std::string(name))) return CUDA_ERROR_NOT_FOUND;
  auto codes = reinterpret_cast<const char* (*)()>(own_symbol("codes_" + std::string(name)));
  auto launch = reinterpret_cast<decltype(CUfunc_st::launch)>(own_symbol("launch_" + std::string(name)));
  return give(function, new CUfunc_st{name, codes(), launch});
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned, CUstream stream, void**, void** extra) {
  ENTER;
  TRY(enter(kernel->name.c_str(), true));
  REQUIRE(gx && gy && gz && gy < 65536 && gz < 65536 && bx * by * bz - 1 < 1024, INVALID_VALUE,
          kernel->name + " has an impossible grid or block");
  const std::string packed(static_cast<char*>(extra[1]), *static_cast<size_t*>(extra[3]));
  std::vector<size_t> offsets;
  size_t end = 0;
  for (char code : kernel->codes) {
    const size_t size = code == 'P' ? 8 : 4;
    offsets.push_back((end + size - 1) / size * size);
    end = offsets.back() + size;
  }
  REQUIRE(end == packed.size(), INVALID_VALUE, kernel->name + " does not take these arguments");
  return enqueue(stream, kernel->name.c_str(), [=] {
    unsigned sizes[] = {gx, gy, gz, bx, by, bz};
    std::vector<void*> values;
    for (size_t offset : offsets) values.push_back(const_cast<char*>(packed.data()) + offset);
    kernel->launch(sizes, dice() % 2, kernel->codes.c_str(), values.data());
  });
}

// For the tests and the stand-in TensorRT.

int standin_check(CUdeviceptr address, size_t size, bool is_write) {
  Lock lock;
  return check(address, size, is_write ? WRITE : READ);
}

void standin_fault(const char* cause) { Lock lock; fault(CUDA_ERROR_ILLEGAL_ADDRESS, cause); }
long standin_count(const char* name) { Lock lock; return counts[name]; }
long standin_allocated() { Lock lock; return allocated; }

// Finishes what is pending, gives the faults so far, and starts afresh with this seed.
const char* standin_reset(unsigned seed) {
  Lock lock;
  static std::string report;
  run_all();
  sticky = CUDA_SUCCESS, report = std::exchange(faults, ""), counts.clear(), dice.seed(seed);
  return report.c_str();
}
}
