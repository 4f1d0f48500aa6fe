// Lets ThreadSanitizer watch a program whose gRPC and Abseil were built without it.
//
// It cannot see how gRPC hands a call from thread to thread, and would report each handover. These
// take the place of the functions through which every handover passes, and tell it that whatever
// went into gRPC happened before whatever comes out. The price: it can miss a race between two
// threads that have both been in gRPC meanwhile.

#include <dlfcn.h>
#include <grpc/grpc.h>
#include <sanitizer/tsan_interface.h>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"

namespace {

char grpc_as_a_whole;

template <class Signature>
Signature* Original(const std::string& symbol) {
  return reinterpret_cast<Signature*>(dlsym(RTLD_NEXT, symbol.c_str()));
}

std::string MutexSymbol(absl::string_view method) {
  constexpr absl::string_view kVersion = ABSL_INTERNAL_TOKEN_STR(ABSL_OPTION_INLINE_NAMESPACE_NAME);
  return absl::StrCat("_ZN4absl", kVersion.size(), kVersion, "5Mutex", method.size(), method, "Ev");
}

}  // namespace

void absl::Mutex::lock() {
  static auto* const original = Original<void(Mutex*)>(MutexSymbol("lock"));
  original(this);
  __tsan_acquire(&grpc_as_a_whole);
}

void absl::Mutex::unlock() {
  static auto* const original = Original<void(Mutex*)>(MutexSymbol("unlock"));
  __tsan_release(&grpc_as_a_whole);
  original(this);
}

#ifdef ABSL_HAVE_THREAD_SANITIZER
// Only then does the header call it, and the library lacks it.
void absl::Mutex::Dtor() {}
#endif

grpc_call_error grpc_call_start_batch(grpc_call* call, const grpc_op* ops, size_t nops, void* tag,
                                      void* reserved) {
  static auto* const original = Original<decltype(grpc_call_start_batch)>("grpc_call_start_batch");
  __tsan_release(&grpc_as_a_whole);
  return original(call, ops, nops, tag, reserved);
}
