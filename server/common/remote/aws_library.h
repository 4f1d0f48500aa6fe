#pragma once

// AWS's C libraries are loaded when they are first needed. Linked in, all eight would be loaded by
// every worker and every private daemon.

#include <aws/auth/credentials.h>
#include <aws/io/channel_bootstrap.h>
#include <aws/io/event_loop.h>
#include <aws/io/host_resolver.h>
#include <aws/io/tls_channel_handler.h>
#include <dlfcn.h>

#include <string>

namespace transcoded::remote {

// Each member is the function of that name after "aws_". It is never unloaded, because the
// library's threads outlive any scope.
class AwsLibrary {
  template <typename Function>
  Function* Find(const char* name) {
    void* found = handle_ != nullptr ? dlsym(handle_, name) : nullptr;
    if (found == nullptr && error_.empty()) error_ = dlerror();
    return reinterpret_cast<Function*>(found);
  }

  void* handle_ = dlopen(TRANSCODED_AWS_AUTH_LIBRARY, RTLD_NOW | RTLD_LOCAL);
  std::string error_;

 public:
  // Empty when every function has been found.
  const std::string& error() const { return error_; }

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is the name that is declared.
#define AWS_FUNCTION(name) decltype(&aws_##name) name = Find<decltype(aws_##name)>("aws_" #name)
  AWS_FUNCTION(auth_library_init);
  AWS_FUNCTION(client_bootstrap_new);
  AWS_FUNCTION(client_bootstrap_release);
  AWS_FUNCTION(credentials_get_access_key_id);
  AWS_FUNCTION(credentials_get_secret_access_key);
  AWS_FUNCTION(credentials_get_session_token);
  AWS_FUNCTION(credentials_provider_get_credentials);
  AWS_FUNCTION(credentials_provider_new_cached);
  AWS_FUNCTION(credentials_provider_new_chain);
  AWS_FUNCTION(credentials_provider_new_ecs_from_environment);
  AWS_FUNCTION(credentials_provider_new_imds);
  AWS_FUNCTION(credentials_provider_new_profile);
  AWS_FUNCTION(credentials_provider_new_sts_web_identity);
  AWS_FUNCTION(credentials_provider_release);
  AWS_FUNCTION(default_allocator);
  AWS_FUNCTION(error_name);
  AWS_FUNCTION(event_loop_group_new_default);
  AWS_FUNCTION(event_loop_group_release);
  AWS_FUNCTION(host_resolver_new_default);
  AWS_FUNCTION(host_resolver_release);
  AWS_FUNCTION(last_error);
  AWS_FUNCTION(tls_client_ctx_new);
  AWS_FUNCTION(tls_ctx_options_clean_up);
  AWS_FUNCTION(tls_ctx_options_init_default_client);
  AWS_FUNCTION(tls_ctx_release);
#undef AWS_FUNCTION
};

}  // namespace transcoded::remote
