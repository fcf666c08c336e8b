// How the stand-in reports a broken rule, and how a test makes a call fail.

static CUresult sticky;  // after a bad access, as on a GPU, every call fails
static std::string faults;
static std::map<std::string, long> counts;

static CUresult fault(CUresult code, const std::string& cause) {
  if (!sticky) {
    faults += cause + "\n";
    std::fprintf(stderr, "stand-in driver: %s\n", cause.c_str());
  }
  if (code == CUDA_ERROR_ILLEGAL_ADDRESS) sticky = code;
  return code;
}

static long setting(const char* name, long otherwise) {
  return std::getenv(name) ? std::atol(std::getenv(name)) : otherwise;
}

// STANDIN_FAIL lists functions and kernels, with spaces between.
static bool is_failing(const std::string& name) {
  const char* listed = std::getenv("STANDIN_FAIL");
  return listed && (" " + std::string(listed) + " ").find(" " + name + " ") != std::string::npos;
}

extern "C" {
int Py_IsInitialized() __attribute__((weak));
int PyGILState_Check() __attribute__((weak));
void* PyEval_SaveThread() __attribute__((weak));
void PyEval_RestoreThread(void*) __attribute__((weak));
}

// One call at a time. The holder may be running a Python callback, so waiters give up the GIL.
struct Lock {
  static inline std::recursive_mutex mutex;
  Lock() {
    if (mutex.try_lock()) return;
    const bool has_gil = Py_IsInitialized && Py_IsInitialized() && PyGILState_Check();
    void* python = has_gil ? PyEval_SaveThread() : nullptr;
    mutex.lock();
    if (python) PyEval_RestoreThread(python);
  }
  ~Lock() { mutex.unlock(); }
};

static thread_local int context_depth;  // pushes of the primary context on this thread

static CUresult enter(std::string name, bool needs_context) {
  name = name.substr(0, name.find("_v2"));  // cuda.h's versions
  ++counts[name];
  if (is_failing(name)) return CUDA_ERROR_NOT_PERMITTED;
  if (!needs_context) return CUDA_SUCCESS;
  if (context_depth) return sticky;
  return fault(CUDA_ERROR_INVALID_CONTEXT, name + " on a thread with no context");
}

#define TRY(call) if (CUresult status = (call)) return status
#define ENTER Lock lock; TRY(enter(__func__, true))
#define ENTER_WITHOUT_CONTEXT Lock lock; TRY(enter(__func__, false))
#define REQUIRE(rule, code, cause) if (!(rule)) return fault(CUDA_ERROR_##code, cause)
