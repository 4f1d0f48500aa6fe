#include "tests/sim_driver/cuda/driver.h"

#include <pthread.h>

#include <algorithm>
#include <cstdlib>

namespace transcoded::sim {
namespace {

struct Process {
  std::recursive_mutex mutex;
  std::map<const void*, std::shared_ptr<Resource>> resources;
  uintptr_t last_handle = 0x5130'0000;
  std::vector<int> visible_gpus;  // Constant once `initialized`.
};

std::atomic<bool> initialized = false;
std::atomic<bool> forked = false;
std::atomic<CUresult> sticky_error = CUDA_SUCCESS;

Process& GetProcess() {
  static auto* process = new Process;
  return *process;
}

std::vector<int> ListVisibleGpus() {
  std::vector<int> present;
  for (int gpu = 0; gpu < std::ssize(GetSettings().gpus); ++gpu) {
    if (!IsLost(gpu)) present.push_back(gpu);
  }
  const char* wanted = std::getenv("CUDA_VISIBLE_DEVICES");
  if (wanted == nullptr) return present;
  std::vector<int> visible;
  for (const std::string& name : Split(wanted, ", ")) {
    std::vector<int> matches;
    for (size_t i = 0; i < present.size(); ++i) {
      if (name == std::to_string(i) || GetGpu(present[i]).uuid_text.starts_with(name)) {
        matches.push_back(present[i]);
      }
    }
    // CUDA ignores everything from the first name that it cannot resolve.
    if (matches.size() != 1) break;
    visible.push_back(matches[0]);
  }
  return visible;
}

// Runs after the program's own static destructors. A poisoned process cannot free anything.
__attribute__((destructor)) void ReportLeaksAtExit() {
  if (!initialized || forked || StickyError() != CUDA_SUCCESS) return;
  const CallScope call("exit");
  for (const std::shared_ptr<Resource>& resource : AllResources()) {
    if (resource->context) continue;
    const auto* context = dynamic_cast<const Context*>(resource.get());
    Violation(context != nullptr ? context->gpu : kNoGpu, "leak",
              std::string("never destroyed: ") + resource->kind);
  }
}

}  // namespace

std::recursive_mutex& DriverMutex() { return GetProcess().mutex; }

void AddResource(const std::shared_ptr<Resource>& resource) {
  const DriverLock lock(DriverMutex());
  resource->handle = reinterpret_cast<void*>(GetProcess().last_handle += 16);
  GetProcess().resources[resource->handle] = resource;
}

void RemoveResource(const Resource& resource) {
  const DriverLock lock(DriverMutex());
  const void* handle = resource.handle;
  // Destroyed after the table is consistent again, since it may own other resources.
  const auto removed = GetProcess().resources.extract(handle);
}

std::shared_ptr<Resource> FindResource(const void* handle) {
  const DriverLock lock(DriverMutex());
  const auto found = GetProcess().resources.find(handle);
  return found != GetProcess().resources.end() ? found->second : nullptr;
}

std::vector<std::shared_ptr<Resource>> AllResources() {
  const DriverLock lock(DriverMutex());
  std::vector<std::shared_ptr<Resource>> all;
  for (const auto& [handle, resource] : GetProcess().resources) all.push_back(resource);
  return all;
}

std::vector<std::shared_ptr<Context>>& ContextStack() {
  // A thread_local vector would be destroyed before the program's static destructors use it.
  using Stack = std::vector<std::shared_ptr<Context>>;
  static const pthread_key_t key = [] {
    pthread_key_t created;
    if (pthread_key_create(&created, [](void* stack) { delete static_cast<Stack*>(stack); }) != 0) {
      Die("cannot create a thread key");
    }
    return created;
  }();
  if (pthread_getspecific(key) == nullptr && pthread_setspecific(key, new Stack) != 0) {
    Die("cannot store a context stack");
  }
  return *static_cast<Stack*>(pthread_getspecific(key));
}

int CurrentGpu() { return ContextStack().empty() ? kNoGpu : ContextStack().back()->gpu; }

bool OwnerIsCurrent(const Resource& resource) {
  if (CheckCurrentContext() != CUDA_SUCCESS) return false;
  return ContextStack().back() == resource.context ||
         Refuse(false, resource.context->gpu, "wrong_context",
                std::string("belongs to another context: ") + resource.kind);
}

CUresult Initialize() {
  if (initialized) return CheckInitialized();
  OpenLog();
  std::vector<int> visible = ListVisibleGpus();
  if (visible.empty()) return kNoDevice;
  for (const int gpu : visible) SIM_TRY(Admit(gpu));
  const DriverLock lock(DriverMutex());
  if (initialized) return CUDA_SUCCESS;
  if (pthread_atfork(nullptr, nullptr, [] { forked = true; }) != 0) return kOutOfMemory;
  GetProcess().visible_gpus = std::move(visible);
  initialized = true;
  return CUDA_SUCCESS;
}

CUresult CheckInitialized() {
  if (forked) return Refuse(kNotInitialized, kNoGpu, "fork", "CUDA was initialised before a fork");
  if (initialized) return CUDA_SUCCESS;
  return Refuse(kNotInitialized, kNoGpu, "not_initialized", "cuInit has not succeeded");
}

const std::vector<int>& VisibleGpus() { return GetProcess().visible_gpus; }

void Poison(CUresult error) {
  CUresult healthy = CUDA_SUCCESS;
  sticky_error.compare_exchange_strong(healthy, error);
}

CUresult StickyError() { return sticky_error; }

Injection AdmitCall(int gpu, const Subject& subject) {
  if (StickyError() == CUDA_ERROR_UNKNOWN) return {Injection::kLost};
  if (StickyError() != CUDA_SUCCESS) return {Injection::kSticky};
  const Injection injection = Inject(gpu, subject);
  if (injection.kind == Injection::kSticky) Poison(kIllegalAddress);
  if (injection.kind == Injection::kLost) Poison(CUDA_ERROR_UNKNOWN);
  return injection;
}

CUresult Admit(int gpu, const Subject& subject) {
  const Injection injection = AdmitCall(gpu, subject);
  if (injection.kind == Injection::kNoMemory) return kOutOfMemory;
  if (injection.kind == Injection::kError) return static_cast<CUresult>(injection.code);
  return StickyError();
}

CUresult CheckCurrentContext() {
  SIM_TRY(CheckInitialized());
  if (ContextStack().empty()) {
    return Refuse(kInvalidContext, kNoGpu, "no_context", "this thread has no current context");
  }
  if (ContextStack().back()->destroyed) {
    return Refuse(kContextIsDestroyed, CurrentGpu(), "no_context", "the context was destroyed");
  }
  return CUDA_SUCCESS;
}

}  // namespace transcoded::sim
