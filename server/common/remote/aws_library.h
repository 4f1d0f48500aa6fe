#pragma once

// AWS's C libraries are loaded when they are first needed. Linked in, all eight would be loaded by
// every worker and every private daemon.

#include <aws/auth/credentials.h>
#include <aws/io/channel_bootstrap.h>
#include <aws/io/event_loop.h>
#include <aws/io/host_resolver.h>
#include <aws/io/tls_channel_handler.h>

#include "base/late_library.h"

namespace transcoded::remote {

struct AwsLibrary : LateLibrary {
  AwsLibrary() : LateLibrary(TRANSCODED_AWS_AUTH_LIBRARY) {}

  LATE_FUNCTION(aws_, auth_library_init);
  LATE_FUNCTION(aws_, client_bootstrap_new);
  LATE_FUNCTION(aws_, client_bootstrap_release);
  LATE_FUNCTION(aws_, credentials_get_access_key_id);
  LATE_FUNCTION(aws_, credentials_get_secret_access_key);
  LATE_FUNCTION(aws_, credentials_get_session_token);
  LATE_FUNCTION(aws_, credentials_provider_get_credentials);
  LATE_FUNCTION(aws_, credentials_provider_new_cached);
  LATE_FUNCTION(aws_, credentials_provider_new_chain);
  LATE_FUNCTION(aws_, credentials_provider_new_ecs_from_environment);
  LATE_FUNCTION(aws_, credentials_provider_new_imds);
  LATE_FUNCTION(aws_, credentials_provider_new_profile);
  LATE_FUNCTION(aws_, credentials_provider_new_sts_web_identity);
  LATE_FUNCTION(aws_, credentials_provider_release);
  LATE_FUNCTION(aws_, default_allocator);
  LATE_FUNCTION(aws_, error_name);
  LATE_FUNCTION(aws_, event_loop_group_new_default);
  LATE_FUNCTION(aws_, event_loop_group_release);
  LATE_FUNCTION(aws_, host_resolver_new_default);
  LATE_FUNCTION(aws_, host_resolver_release);
  LATE_FUNCTION(aws_, last_error);
  LATE_FUNCTION(aws_, tls_client_ctx_new);
  LATE_FUNCTION(aws_, tls_ctx_options_clean_up);
  LATE_FUNCTION(aws_, tls_ctx_options_init_default_client);
  LATE_FUNCTION(aws_, tls_ctx_release);
};

}  // namespace transcoded::remote
