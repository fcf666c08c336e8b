// Device memory, with a shadow byte for each byte. No address is ever given out twice.

enum Shadow : char { FOREIGN, UNWRITTEN, WRITTEN };
constexpr size_t ARENA = 1ul << 38, GAP = 1 << 20, CAPACITY = 8ul << 30;
constexpr size_t ALIGNMENT = 256;  // what cuMemAlloc promises, and no more

static char* reserve() {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  return static_cast<char*>(mmap(nullptr, ARENA, PROT_READ | PROT_WRITE, flags, -1, 0));
}

static char *const arena = reserve(), *const shadow = reserve();
static size_t frontier = GAP, allocated;
static std::map<size_t, size_t> live, freed;  // sizes, by offset in the arena
static std::map<size_t, size_t> pinned;       // sizes, by address
static const char* accessor = "";             // the kernel or call that is running

static size_t offset_of(CUdeviceptr address) { return address - size_t(arena); }

static bool holds(const std::map<size_t, size_t>& blocks, size_t start, size_t size) {
  auto after = blocks.upper_bound(start);
  return after != blocks.begin() && start + size <= (--after)->first + after->second;
}

enum Access { READ, WRITE, COPY };  // a copy may carry unwritten bytes along

static bool check(CUdeviceptr address, size_t size, Access access) {
  const size_t at = offset_of(address);
  const char* cause = nullptr;
  if (!holds(live, at, size))
    cause = holds(freed, at, 1) ? " uses freed memory" : " goes out of bounds";
  else if (access == READ && std::memchr(shadow + at, UNWRITTEN, size))
    cause = " reads uninitialised memory";
  else if (access == WRITE)
    std::memset(shadow + at, WRITTEN, size);
  if (cause) fault(CUDA_ERROR_ILLEGAL_ADDRESS, accessor + std::string(cause));
  return !cause;
}

static CUdeviceptr allocate(size_t size) {
  const size_t at = frontier + ALIGNMENT;
  frontier += (size / GAP + 2) * GAP;
  allocated += live[at] = size;
  std::memset(shadow + at, UNWRITTEN, size);
  return size_t(arena) + at;
}

static void release(size_t at) {
  allocated -= freed[at] = live[at];
  for (char* pages : {arena, shadow})
    madvise(pages + at - ALIGNMENT, live[at] + ALIGNMENT, MADV_DONTNEED);
  live.erase(at);
}

// The kernels are built with -fsanitize=kernel-address, which calls these at each load and store.
static inline void touch(size_t address, size_t size, Access access) {
  const size_t at = offset_of(address);
  if (at >= ARENA) return;  // registers and shared memory
  for (size_t byte = at; byte < at + size; ++byte)
    if (access == WRITE && shadow[byte]) shadow[byte] = WRITTEN;
    else if (shadow[byte] != WRITTEN) return void(check(address, size, access));
}

#define HOOKS(size)                                                              \
  void __asan_load##size##_noabort(size_t address) { touch(address, size, READ); } \
  void __asan_store##size##_noabort(size_t address) { touch(address, size, WRITE); }

#pragma GCC visibility push(hidden)
extern "C" {
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
void __asan_loadN_noabort(size_t address, size_t size) { touch(address, size, READ); }
void __asan_storeN_noabort(size_t address, size_t size) { touch(address, size, WRITE); }
void __asan_handle_no_return() {}
void __asan_before_dynamic_init(const char*) {}
void __asan_after_dynamic_init() {}
}
#pragma GCC visibility pop
