#include "server/common/remote/aws_credential_chain.h"

#include "absl/strings/str_cat.h"
#include "base/errors.h"

#ifdef TRANSCODED_AWS_AUTH_LIBRARY

#include <chrono>
#include <future>
#include <memory>
#include <vector>

#include "absl/base/no_destructor.h"
#include "base/mutex.h"
#include "base/status_macros.h"
#include "base/thread.h"
#include "server/common/remote/aws_library.h"

namespace transcoded::remote {
namespace {

// Below the time for which a daemon that is stopping waits for its jobs to notice.
constexpr std::chrono::seconds kCredentialsPatience(8);
// For keys that do not say when they expire. They may be rotated at any time.
constexpr uint64_t kUndatedKeysMilliseconds = 2000;

// The library counts references. This holds one, and the function that drops it.
template <typename Object, typename Release>
auto Hold(Object* object, Release release) {
  return std::unique_ptr<Object, Release>(object, release);
}
using Provider =
    std::unique_ptr<aws_credentials_provider, decltype(&aws_credentials_provider_release)>;

aws_byte_cursor CursorOf(const std::string& text) {
  return {text.size(), reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()))};
}

std::string TextOf(aws_byte_cursor cursor) { return {cursor.ptr, cursor.ptr + cursor.len}; }

class CredentialChain {
 public:
  CredentialChain() {
    if (aws_.error().empty()) aws_.auth_library_init(aws_.default_allocator());
  }

  absl::StatusOr<S3Credentials> Ask(const S3Options& options) {
    if (!aws_.error().empty()) return Error(kInternal, "cannot load aws-c-auth: " + aws_.error());
    ASSIGN_OR_RETURN(aws_credentials_provider* const provider, GetProvider(options));
    if (provider == nullptr) return S3Credentials{};
    // The library runs a credential_process on the thread that asks, for as long as that takes.
    auto request = std::make_unique<Request>(this);
    std::future<Answer> future = request->answer.get_future();
    ASSIGN_OR_RETURN(std::jthread asking,
                     StartThread([this, provider, request = std::move(request)]() mutable {
                       Request* const pending = request.release();
                       if (aws_.credentials_provider_get_credentials(provider, OnAnswer, pending) !=
                           AWS_OP_SUCCESS) {
                         OnAnswer(nullptr, aws_.last_error(), pending);
                       }
                     }));
    asking.detach();
    if (future.wait_for(kCredentialsPatience) != std::future_status::ready) {
      return Error(kRemoteUnavailable, "the source of the S3 credentials does not answer");
    }
    const Answer answer = future.get();
    if (!answer.credentials.key_id.empty()) return answer.credentials;
    if (answer.error == AWS_AUTH_CREDENTIALS_PROVIDER_PROFILE_SOURCE_FAILURE)
      return S3Credentials{};
    return Failure(kRemoteUnavailable, "cannot get S3 credentials", answer.error);
  }

 private:
  struct Answer {
    S3Credentials credentials;
    int error = 0;
  };
  // OnAnswer takes it over, and may do so after the one who asked has given up.
  struct Request {
    explicit Request(const CredentialChain* asked) : chain(asked) {}

    const CredentialChain* chain;
    std::promise<Answer> answer;
  };

  static void OnAnswer(aws_credentials* found, int error, void* opaque) {
    const std::unique_ptr<Request> request(static_cast<Request*>(opaque));
    const AwsLibrary& aws = request->chain->aws_;
    Answer answer{.error = error};
    if (found != nullptr) {
      answer.credentials = {TextOf(aws.credentials_get_access_key_id(found)),
                            TextOf(aws.credentials_get_secret_access_key(found)),
                            TextOf(aws.credentials_get_session_token(found))};
    }
    request->answer.set_value(std::move(answer));
  }

  absl::Status Failure(Reason reason, absl::string_view what, int error) const {
    return Error(reason, absl::StrCat(what, " (", aws_.error_name(error), ")"));
  }

  // Null when there is nowhere to look. Until it is made, each call tries again.
  absl::StatusOr<aws_credentials_provider*> GetProvider(const S3Options& options) {
    const MutexLock lock(mutex_);
    if (provider_) return provider_.get();
    ASSIGN_OR_RETURN(const std::vector<Provider> sources, MakeSources(options));
    if (sources.empty()) return nullptr;
    std::vector<aws_credentials_provider*> in_order;
    in_order.reserve(sources.size());
    for (const Provider& source : sources) in_order.push_back(source.get());
    const aws_credentials_provider_chain_options chain_options{.providers = in_order.data(),
                                                               .provider_count = in_order.size()};
    if (const Provider chain =
            Own(aws_.credentials_provider_new_chain(aws_.default_allocator(), &chain_options))) {
      const aws_credentials_provider_cached_options cache{
          .source = chain.get(), .refresh_time_in_milliseconds = kUndatedKeysMilliseconds};
      provider_ = Own(aws_.credentials_provider_new_cached(aws_.default_allocator(), &cache));
    }
    if (provider_) return provider_.get();
    return Failure(kInternal, "aws-c-auth cannot chain its sources", aws_.last_error());
  }

  // As the library's default chain, which cannot be told to leave the metadata service out.
  absl::StatusOr<std::vector<Provider>> MakeSources(const S3Options& options) const {
    aws_allocator* const allocator = aws_.default_allocator();
    const auto cannot_start = [this] {
      return Failure(kInternal, "aws-c-auth cannot start", aws_.last_error());
    };
    const auto loop = Hold(aws_.event_loop_group_new_default(allocator, 1, nullptr),
                           aws_.event_loop_group_release);
    if (!loop) return cannot_start();
    const aws_host_resolver_default_options names{.max_entries = 8, .el_group = loop.get()};
    const auto resolver =
        Hold(aws_.host_resolver_new_default(allocator, &names), aws_.host_resolver_release);
    if (!resolver) return cannot_start();
    const aws_client_bootstrap_options network{.event_loop_group = loop.get(),
                                               .host_resolver = resolver.get()};
    const auto bootstrap =
        Hold(aws_.client_bootstrap_new(allocator, &network), aws_.client_bootstrap_release);
    if (!bootstrap) return cannot_start();
    aws_tls_ctx_options tls_options{};
    aws_.tls_ctx_options_init_default_client(&tls_options, allocator);
    const auto tls = Hold(aws_.tls_client_ctx_new(allocator, &tls_options), aws_.tls_ctx_release);
    aws_.tls_ctx_options_clean_up(&tls_options);
    if (!tls) return cannot_start();

    std::vector<Provider> sources;
    const auto add = [&](const char* setting, aws_credentials_provider* source) {
      if (source == nullptr)
        return Failure(kRemoteDenied, absl::StrCat(setting, " cannot be used"), aws_.last_error());
      sources.push_back(Own(source));
      return absl::OkStatus();
    };
    if (options.chain.profiles) {
      const aws_credentials_provider_profile_options profile{
          .profile_name_override = CursorOf(options.profile),
          .bootstrap = bootstrap.get(),
          .tls_ctx = tls.get()};
      // The files may be meant for other programs, and lack this profile.
      add("the profile", aws_.credentials_provider_new_profile(allocator, &profile)).IgnoreError();
    }
    if (options.chain.web_identity) {
      const aws_credentials_provider_sts_web_identity_options identity{
          .bootstrap = bootstrap.get(), .tls_ctx = tls.get(), .region = CursorOf(options.region)};
      RETURN_IF_ERROR(add("AWS_WEB_IDENTITY_TOKEN_FILE with AWS_ROLE_ARN",
                          aws_.credentials_provider_new_sts_web_identity(allocator, &identity)));
    }
    if (options.chain.container) {
      const aws_credentials_provider_ecs_environment_options container{.bootstrap = bootstrap.get(),
                                                                       .tls_ctx = tls.get()};
      RETURN_IF_ERROR(
          add("the URI in AWS_CONTAINER_CREDENTIALS_*",
              aws_.credentials_provider_new_ecs_from_environment(allocator, &container)));
    } else if (options.chain.instance_metadata) {
      const aws_credentials_provider_imds_options instance{.bootstrap = bootstrap.get()};
      RETURN_IF_ERROR(add("the instance metadata service",
                          aws_.credentials_provider_new_imds(allocator, &instance)));
    }
    return sources;
  }

  Provider Own(aws_credentials_provider* provider) const {
    return {provider, aws_.credentials_provider_release};
  }

  const AwsLibrary aws_;
  Mutex mutex_;
  Provider provider_ GUARDED_BY(mutex_) = Own(nullptr);  // Never replaced once it is set.
};

}  // namespace

bool HasCredentialChain() { return true; }

absl::StatusOr<S3Credentials> AskCredentialChain(const S3Options& options) {
  // The library's threads may answer until the process ends.
  static absl::NoDestructor<CredentialChain> chain;
  return chain->Ask(options);
}

}  // namespace transcoded::remote

#else

namespace transcoded::remote {

bool HasCredentialChain() { return false; }

absl::StatusOr<S3Credentials> AskCredentialChain(const S3Options& options) {
  const CredentialChainOptions& chain = options.chain;
  if (!chain.names_role()) return S3Credentials{};
  const char* setting = chain.web_identity ? "AWS_WEB_IDENTITY_TOKEN_FILE"
                        : chain.container  ? "AWS_CONTAINER_CREDENTIALS_*"
                                           : "the instance metadata service";
  return Error(kRemoteDenied, absl::StrCat("credentials from ", setting,
                                           " need aws-c-auth, which this build lacks"));
}

}  // namespace transcoded::remote

#endif
