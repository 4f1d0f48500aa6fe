#include "server/common/remote/attempts.h"

#include <algorithm>
#include <optional>
#include <pugixml.hpp>
#include <random>

#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "server/common/remote/encoding.h"
#include "server/common/system/waker.h"

namespace transcoded::remote {
namespace {

constexpr double kFirstPause = 0.25;
constexpr double kLongestPause = 30;
constexpr absl::string_view kRetryAfterPayload = "retry-after";

bool IsTransient(int status, const std::string& code) {
  // S3 gives these with 400, and in the reply that completes an upload even with 200.
  if (code == "RequestTimeout" || code == "BadDigest" || code == "InternalError" ||
      code == "SlowDown" || code == "ServiceUnavailable") {
    return true;
  }
  return status == 408 || status == 429 || (status >= 500 && status != 501 && status != 505);
}

// A word of the server's, made safe to show.
std::string Quoted(absl::string_view word) { return PercentEncode(word.substr(0, 40)); }

// Spread at random, so that the tasks of one job do not all come back at once.
double PauseAfter(const absl::Status& failure, double usual) {
  std::random_device random;
  int asked = 0;
  const auto header = failure.GetPayload(kRetryAfterPayload);
  if (!header || !absl::SimpleAtoi(std::string(*header), &asked)) asked = 0;
  const double spread = usual * std::uniform_real_distribution(0.75, 1.25)(random);
  return std::min(std::max<double>(asked, spread), kLongestPause);
}

std::optional<std::string> FindElement(absl::string_view document, absl::string_view name) {
  pugi::xml_document tree;
  // A reply that was cut short still yields the elements before the cut.
  tree.load_buffer(document.data(), document.size());
  const pugi::xml_node found =
      tree.find_node([name](pugi::xml_node node) { return name == node.name(); });
  return found ? std::optional<std::string>(found.child_value()) : std::nullopt;
}

}  // namespace

std::string XmlElement(absl::string_view document, absl::string_view name) {
  return FindElement(document, name).value_or("");
}

bool HasXmlElement(absl::string_view document, absl::string_view name) {
  return FindElement(document, name).has_value();
}

absl::Status ReplyFailure(const HttpReply& reply, Reason otherwise) {
  const int status = reply.status;
  const std::string code = Quoted(XmlElement(reply.body, "Code"));
  const std::string answer = absl::StrCat("HTTP ", status, code.empty() ? "" : " ", code);
  const auto failure = [&](Reason reason, absl::string_view cause) {
    return Error(reason, absl::StrCat(cause, " (", answer, ")"));
  };
  if (IsTransient(status, code)) {
    absl::Status unavailable = failure(kRemoteUnavailable, "the server is failing or busy");
    unavailable.SetPayload(kRetryAfterPayload, absl::Cord(reply.Header("retry-after")));
    return unavailable;
  }
  const bool denied = status == 401 || status == 403;
  // The bodies of other refusals name the parameter X-Amz-Expires, which is not this word.
  if ((denied || status == 400) &&
      absl::StrContains(absl::AsciiStrToLower(reply.body), "expired")) {
    return failure(kRemoteDenied, "the URL or its credentials have expired");
  }
  if (const std::string region = reply.Header("x-amz-bucket-region");
      !region.empty() && (status == 301 || status == 400)) {
    return failure(otherwise, "the bucket is in " + Quoted(region) + "; see --s3-region");
  }
  if (denied) return failure(kRemoteDenied, "access is denied");
  if (status == 404) return failure(otherwise, "not found");
  if (status == 410) return failure(otherwise, "it is gone, or the URL has expired");
  return failure(otherwise, status / 100 == 3 ? "the redirect cannot be followed"
                                              : "the server refuses the request");
}

absl::StatusOr<HttpReply> SendChecked(HttpClient& client, const HttpRequest& request,
                                      Reason otherwise) {
  absl::StatusOr<HttpReply> reply = client.Send(request);
  if (reply.ok() && !reply->succeeded()) return ReplyFailure(*reply, otherwise);
  return reply;
}

absl::Status Pause(const Interrupt& interrupt, double seconds) {
  for (const double end = SteadyNow() + seconds; SteadyNow() < end;) {
    RETURN_IF_ERROR(interrupt());
    absl::SleepFor(absl::Milliseconds(20));
  }
  return absl::OkStatus();
}

absl::Status WithRetries(const NetworkOptions& network, const Interrupt& interrupt,
                         const std::function<absl::Status()>& attempt) {
  double pause = kFirstPause;
  for (int made = 1;; ++made, pause = std::min(2 * pause, kLongestPause)) {
    absl::Status status = attempt();
    if (!Is(status, kRemoteUnavailable)) return status;
    if (made >= network.attempts) {
      return Error(kRemoteUnavailable, absl::StrCat(status.message(), "; gave up after attempt ",
                                                    made, " (--remote-attempts)"));
    }
    RETURN_IF_ERROR(Pause(interrupt, PauseAfter(status, pause)));
  }
}

}  // namespace transcoded::remote
