#include "client/connection.h"

#include <algorithm>
#include <fstream>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/spec_revision.h"
#include "base/status_macros.h"
#include "client/address.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "transcode/v1/service.grpc.pb.h"

namespace transcoded {
namespace {

// Pings find a daemon whose machine has vanished while a call waits. A daemon allows one in 5 s.
constexpr int kPingIntervalMilliseconds = 10'000;
constexpr int kPingTimeoutMilliseconds = 20'000;

absl::StatusOr<std::string> ReadPem(const std::filesystem::path& path, const char* label) {
  if (path.empty()) return "";
  std::ostringstream text;
  const std::ifstream file(path, std::ios::binary);
  if (!file) return ErrnoFailure(kInvalidSpec, "cannot read", path.string());
  text << file.rdbuf();
  if (absl::StrContains(text.str(), absl::StrCat(label, "-----"))) return text.str();
  return Error(kInvalidSpec,
               absl::StrCat(path.string(), " holds no PEM ", absl::AsciiStrToLower(label)));
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> TlsOf(const Credentials& credentials) {
  if (credentials.tls_cert.empty() != credentials.tls_key.empty()) {
    return Error(kInvalidSpec, "a client certificate and its key need each other");
  }
  grpc::SslCredentialsOptions tls;
  ASSIGN_OR_RETURN(tls.pem_root_certs, ReadPem(credentials.tls_ca, "CERTIFICATE"));
  ASSIGN_OR_RETURN(tls.pem_cert_chain, ReadPem(credentials.tls_cert, "CERTIFICATE"));
  ASSIGN_OR_RETURN(tls.pem_private_key, ReadPem(credentials.tls_key, "PRIVATE KEY"));
  return grpc::SslCredentials(tls);
}

// A token that was read from a file may still have its byte order mark and line ending.
absl::StatusOr<std::string> CleanToken(absl::string_view token) {
  token = absl::StripAsciiWhitespace(absl::StripPrefix(token, "\xEF\xBB\xBF"));
  if (std::all_of(token.begin(), token.end(), absl::ascii_isgraph)) return std::string(token);
  return Error(kInvalidSpec, "a token is one word of printable ASCII, without the client's name");
}

const char* Hint(const Connection& connection, const std::string& failure) {
  if (IsUnixAddress(connection.address) || absl::StrContains(failure, "Connection refused") ||
      !absl::StrContains(failure, "failed to connect")) {
    return "";
  }
  return connection.tls
             ? " (check the CA, the name in the daemon's certificate, and the client certificate)"
             : " (if the daemon uses TLS, begin the address with tls://)";
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Connection>> Connection::Open(const std::string& address,
                                                                   const Credentials& credentials) {
  Connection connection{.address = address};
  absl::string_view target = address;
  const bool has_scheme = absl::ConsumePrefix(&target, "tls://");
  connection.tls =
      !IsUnixAddress(target) && (has_scheme || !credentials.tls_ca.empty() ||
                                 !credentials.tls_cert.empty() || !credentials.tls_key.empty());
  ASSIGN_OR_RETURN(connection.token, CleanToken(credentials.token));
  const bool local = IsLocalAddress(target);
  if (!connection.token.empty() && !connection.tls && !local && !credentials.insecure) {
    return Error(kInvalidSpec, absl::StrCat("the token would go to ", address,
                                            " in clear text; use tls://, or else --insecure"));
  }
  std::shared_ptr<grpc::ChannelCredentials> security = grpc::InsecureChannelCredentials();
  if (connection.tls) {
    ASSIGN_OR_RETURN(security, TlsOf(credentials));
  }
  grpc::ChannelArguments arguments;
  if (local) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Retries would keep a copy of what is uploaded.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kPingIntervalMilliseconds);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPingTimeoutMilliseconds);
  // Later versions of gRPC time a ping by this, which their headers do not name.
  arguments.SetInt("grpc.http2.ping_timeout_ms", kPingTimeoutMilliseconds);
  // A client that only waits sends no data, and must go on pinging.
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  connection.channel = grpc::CreateCustomChannel(GrpcTarget(target), security, arguments);
  return std::make_shared<const Connection>(std::move(connection));
}

ClientCall::ClientCall(const Connection& connection, const CallOptions& options,
                       absl::Duration limit)
    : connection_(connection),
      deadline_(options.deadline),
      on_stop_(options.stop, [this] { Cancel(); }) {
  const absl::Time deadline = std::min(deadline_, absl::Now() + limit);
  if (deadline != absl::InfiniteFuture()) context_.set_deadline(absl::ToChronoTime(deadline));
  if (!connection.token.empty())
    context_.AddMetadata("authorization", "Bearer " + connection.token);
}

absl::Status ClientCall::Explain(const grpc::Status& status) const {
  if (status.ok()) return absl::OkStatus();
  // At the deadline the server cancels too, and either side may be first.
  if (absl::Now() >= deadline_) return TimedOut();
  const auto code = static_cast<absl::StatusCode>(status.error_code());
  const std::string message = status.error_message();
  const auto& metadata = context_.GetServerTrailingMetadata();
  if (const auto entry = metadata.find("transcode-error-reason"); entry != metadata.end()) {
    const std::string name(entry->second.data(), entry->second.size());
    return Error({code, name.c_str()}, message);
  }
  if (code == absl::StatusCode::kCancelled) return Cancelled();
  if (code == absl::StatusCode::kUnavailable || code == absl::StatusCode::kDeadlineExceeded) {
    return Error(kNoServer, absl::StrCat("no answer from ", connection_.address, ": ", message,
                                         Hint(connection_, message)));
  }
  const std::string why = code == absl::StatusCode::kUnimplemented
                              ? "the server lacks this call; it is older, or is not transcoded"
                              : message;
  return Error({code, kInternal.name}, absl::StrCat(connection_.address, ": ", why));
}

absl::Status CheckFurtherOutputs(const Connection& connection,
                                 const transcode::v1::TranscodeStart& start, size_t outputs,
                                 const CallOptions& options) {
  if (outputs != 1U + start.also_size()) {
    return Error(kInvalidSpec, "the request and its list of outputs differ in number");
  }
  if (RevisionOf(start) < 2) return absl::OkStatus();
  ClientCall call(connection, options, kQuickCallLimit);
  transcode::v1::ListDevicesResponse list;
  RETURN_IF_ERROR(call.Explain(transcode::v1::TranscodeService::Stub(connection.channel)
                                   .ListDevices(call.context(), {}, &list)));
  if (list.spec_revision() >= RevisionOf(start)) return absl::OkStatus();
  return DaemonTooOld();
}

}  // namespace transcoded
