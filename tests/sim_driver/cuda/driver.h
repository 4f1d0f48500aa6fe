#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "tests/sim_driver/cuda/results.h"
#include "tests/sim_driver/machine/event_log.h"
#include "tests/sim_driver/machine/faults.h"
#include "tests/sim_driver/machine/ledger.h"
#include "tests/sim_driver/machine/settings.h"

// One process's driver: its contexts, its handles, and the checks that every call starts with.

namespace transcoded::sim {

class Stream;
struct Context;

// Guards contexts, streams, memory and the work that runs on them. A session's own mutex is taken
// before it.
std::recursive_mutex& DriverMutex();
using DriverLock = std::lock_guard<std::recursive_mutex>;

// Something that a program has a handle to.
struct Resource {
  virtual ~Resource() = default;

  const char* kind = "";
  std::shared_ptr<Context> context;  // Null if it belongs to none.
  void* handle = nullptr;            // Never reused, so a stale one is always noticed.
};

// `gpu` is constant; the rest that is not atomic needs the driver mutex.
struct Context : Resource {
  static constexpr const char* kKind = "context";

  int gpu = kNoGpu;
  std::atomic<bool> destroyed = false;
  std::optional<Claim> claim;
  std::shared_ptr<Stream> default_stream;
  std::vector<std::shared_ptr<Stream>> streams;  // With the default one.
  std::set<const void*> peers;                   // Handles of contexts whose memory it may use.
  bool logged_peer_copy = false;
};

// The handle table. Thread-safe.
void AddResource(const std::shared_ptr<Resource>& resource);
void RemoveResource(const Resource& resource);
std::shared_ptr<Resource> FindResource(const void* handle);
std::vector<std::shared_ptr<Resource>> AllResources();

template <typename T, typename... Arguments>
std::shared_ptr<T> Create(const std::shared_ptr<Context>& context, Arguments&&... arguments) {
  auto resource = std::make_shared<T>(std::forward<Arguments>(arguments)...);
  resource->kind = T::kKind;
  resource->context = context;
  AddResource(resource);
  return resource;
}

// This thread's context stack.
std::vector<std::shared_ptr<Context>>& ContextStack();
int CurrentGpu();

// Null, with a violation logged, unless `handle` is a live T.
template <typename T>
std::shared_ptr<T> Find(const void* handle) {
  auto found = std::dynamic_pointer_cast<T>(FindResource(handle));
  if (!found) Violation(CurrentGpu(), "invalid_handle", std::string("not a live ") + T::kKind);
  return found;
}

// False, with a violation logged, unless the resource's context is this thread's current one.
bool OwnerIsCurrent(const Resource& resource);

// Like Find, for a T of the current context.
template <typename T>
std::shared_ptr<T> FindOwn(const void* handle) {
  auto found = Find<T>(handle);
  return found && OwnerIsCurrent(*found) ? found : nullptr;
}

// cuInit, and the GPUs that it found, in CUDA's order.
CUresult Initialize();
CUresult CheckInitialized();
const std::vector<int>& VisibleGpus();

// Makes every later call of this process fail with `error`.
void Poison(CUresult error);
CUresult StickyError();

// Applies faults and the sticky error to the current call. Call it without the driver mutex.
Injection AdmitCall(int gpu, const Subject& subject);
CUresult Admit(int gpu, const Subject& subject = {});

CUresult CheckCurrentContext();

// Runs `body(context)` as the driver call `name`, which needs a current context, under the driver
// mutex. Work that the call waited for may have poisoned the process.
template <typename Body>
CUresult InContext(const char* name, Body body, const Subject& subject = {}) {
  const CallScope call(name);
  SIM_TRY(CheckCurrentContext());
  const std::shared_ptr<Context> context = ContextStack().back();
  SIM_TRY(Admit(context->gpu, subject));
  const DriverLock lock(DriverMutex());
  SIM_TRY(body(context));
  return StickyError();
}

inline CUresult BadArgument(std::string_view detail) {
  return Refuse(kInvalidValue, CurrentGpu(), "invalid_argument", detail);
}

template <typename T>
constexpr T AlignUp(T value, T multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

}  // namespace transcoded::sim
