#pragma once

#include <dlfcn.h>

#include <string>

namespace transcoded {

// The base of a table of functions from a library that is loaded when it is first needed, since
// linking it would slow the start of every process. It is never unloaded, because its threads may
// outlive any scope.
class LateLibrary {
 public:
  explicit LateLibrary(const char* name) : handle_(dlopen(name, RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ == nullptr) error_ = dlerror();
  }

  // Empty when every function has been found.
  const std::string& error() const { return error_; }

 protected:
  template <typename Function>
  Function* Find(const char* name) {
    void* found = handle_ != nullptr ? dlsym(handle_, name) : nullptr;
    if (found == nullptr && error_.empty()) error_ = dlerror();
    return reinterpret_cast<Function*>(found);
  }

 private:
  void* handle_;
  std::string error_;
};

}  // namespace transcoded

// Declares the member for the function that is named `prefix` and then `name`.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is the name that is declared.
#define LATE_FUNCTION(prefix, name) \
  decltype(&::prefix##name) name = Find<decltype(::prefix##name)>(#prefix #name)
// NOLINTEND(bugprone-macro-parentheses)
