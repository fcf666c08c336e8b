// Streams. Nothing runs until the host waits, and then in an order that the seed chooses among
// those that CUDA allows, so a missing wait reads stale or uninitialised memory.

struct Place {  // in a stream, after its first `count` operations
  CUstream stream = nullptr;
  size_t count = 0;
  bool is_reached() const;
};

struct Operation {
  const char* name;
  std::function<void()> run;
  Place after;
};

struct CUgraph_st { std::vector<Operation> operations; };
struct CUgraphExec_st : CUgraph_st {};
struct CUevent_st { bool is_timed; Place place; std::shared_ptr<double> milliseconds; };

struct CUstream_st {
  std::deque<Operation> pending;
  size_t done = 0;
  CUgraph capture = nullptr;
  bool is_relaxed = false, is_invalidated = false;
  Place end() { return {this, done + pending.size()}; }
};

bool Place::is_reached() const { return !stream || stream->done >= count; }

static std::vector<CUstream> streams;  // in order of creation, so that a seed repeats
static std::set<void*> handles;        // of the streams, events and graphs that exist
static std::mt19937 dice(setting("STANDIN_SEED", 0));
static bool is_running;  // an operation, whose Python callback may collect garbage

static void step(CUstream stream) {
  while (!stream->pending.front().after.is_reached()) step(stream->pending.front().after.stream);
  const Operation operation = std::move(stream->pending.front());
  stream->pending.pop_front();
  accessor = operation.name, is_running = true;
  if (!sticky) operation.run();
  is_running = false, ++stream->done;
}

// Either only what `place` depends on runs, or all streams advance at random, or the others run
// as far ahead as they can.
static CUresult run_until(Place place) {
  enum { LAZY, MIXED, OTHERS_FIRST };
  const int order = dice() % 3;
  while (!place.is_reached()) {
    std::vector<CUstream> ready;
    for (CUstream one : streams)
      if (order != LAZY && (order == MIXED || one != place.stream) && !one->pending.empty() &&
          one->pending.front().after.is_reached())
        ready.push_back(one);
    step(ready.empty() ? place.stream : ready[dice() % ready.size()]);
  }
  return sticky;
}

static CUresult run_all() {
  std::vector<CUstream> shuffled = streams;
  std::shuffle(shuffled.begin(), shuffled.end(), dice);
  for (CUstream one : shuffled) run_until(one->end());
  return sticky;
}

static CUresult known(void* handle, const char* call) {
  REQUIRE(handles.count(handle), INVALID_HANDLE,
          call + std::string(" on the default stream, or on something destroyed"));
  return CUDA_SUCCESS;
}

static CUresult outside_capture(CUstream stream, const char* call) {
  TRY(known(stream, call));
  if (!stream->capture) return CUDA_SUCCESS;
  stream->is_invalidated = true;
  return fault(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, call + std::string(" during a capture"));
}

// Allocating and freeing are allowed only beside a relaxed capture.
static CUresult unsafe_call(const char* call) {
  for (CUstream one : streams)
    if (one->capture && !one->is_relaxed) return outside_capture(one, call);
  return CUDA_SUCCESS;
}

static CUresult enqueue(CUstream stream, const char* name, std::function<void()> run,
                        Place after = {}) {
  TRY(known(stream, name));
  if (stream->is_invalidated) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  if (stream->capture) stream->capture->operations.push_back({name, run, after});
  else stream->pending.push_back({name, run, after});
  return CUDA_SUCCESS;
}

template <class Handle> static CUresult create(Handle** result, Handle value = {}) {
  handles.insert(*result = new Handle(value));
  return CUDA_SUCCESS;
}

// The object stays, so that its address is not given out again and pending work can finish.
static CUresult destroy(void* handle, const char* call) {
  TRY(known(handle, call));
  handles.erase(handle);
  return CUDA_SUCCESS;
}
