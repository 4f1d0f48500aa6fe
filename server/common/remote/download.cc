#include "server/common/remote/download.h"

#include <vector>

#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "server/common/remote/attempts.h"
#include "server/common/system/waker.h"

namespace transcoded::remote {
namespace {

constexpr int kPartialContent = 206;
constexpr int kRangeNotSatisfiable = 416;

// An attempt that brings this much, at the least rate or better, is not held against the server.
constexpr int64_t kWorthwhileBytes = 16 << 10;

// What a reply's body is.
struct Content {
  int64_t offset = 0;
  ObjectVersion version;
};

int64_t NumberOrUnknown(absl::string_view text) {
  int64_t number = 0;
  return absl::SimpleAtoi(text, &number) ? number : -1;
}

Content ContentOf(const HttpReply& reply) {
  Content content{
      .version = {NumberOrUnknown(reply.Header("content-length")), reply.Header("etag")}};
  if (content.version.validator.empty()) content.version.validator = reply.Header("last-modified");
  if (reply.status != kPartialContent) return content;
  // As in "bytes 0-99/1000".
  std::vector<std::string> fields =
      absl::StrSplit(reply.Header("content-range"), absl::ByAnyChar(" -/"));
  fields.resize(4);
  content.offset = NumberOrUnknown(fields[1]);
  content.version.size = NumberOrUnknown(fields[3]);
  return content;
}

absl::Status Changed() { return Error(kBadInput, "it changed while it was being read"); }

absl::Status WrongRange() {
  return Error(kRemoteUnavailable, "the server did not send the range that was asked for");
}

absl::StatusOr<OpenedObject> TryToOpen(HttpClient& client, const UrlParts& url, bool want_ranges,
                                       const DownloadSink& sink) {
  int64_t received = 0;
  HttpRequest request{.url = url};
  if (want_ranges) request.headers = {"Range: bytes=0-0"};
  request.receiver = [&](const HttpReply& reply, absl::string_view bytes) {
    const int64_t offset = std::exchange(received, received + std::ssize(bytes));
    if (reply.status != kPartialContent) return sink(offset, bytes, ContentOf(reply).version.size);
    return want_ranges && received == 1 ? absl::OkStatus() : WrongRange();
  };
  ASSIGN_OR_RETURN(const HttpReply reply, client.Send(request));
  if (!reply.succeeded() && !(want_ranges && reply.status == kRangeNotSatisfiable)) {
    return ReplyFailure(reply, kInputNotFound);
  }
  const OpenedObject opened{ContentOf(reply).version, reply.status == kPartialContent};
  // An empty object has no first byte, and ranges are of no use without a size.
  if (want_ranges && (!reply.succeeded() || (opened.has_ranges && opened.version.size <= 0))) {
    return TryToOpen(client, url, /*want_ranges=*/false, sink);
  }
  if (opened.has_ranges && !want_ranges) return WrongRange();
  if (!opened.has_ranges && received == 0) RETURN_IF_ERROR(sink(0, "", 0));
  return opened;
}

// Adds what it can to `bytes`, which should come to hold `length` of them from `offset` on.
absl::Status TryToExtend(HttpClient& client, const UrlParts& url, const ObjectVersion& version,
                         int64_t offset, int64_t length, std::string& bytes) {
  const int64_t from = offset + std::ssize(bytes);
  HttpRequest request{.url = url,
                      .headers = {absl::StrCat("Range: bytes=", from, "-", offset + length - 1)}};
  int64_t received = 0;
  request.receiver = [&](const HttpReply& reply, absl::string_view chunk) {
    if (received == 0) {
      const Content content = ContentOf(reply);
      if (content.offset != from || content.version.size < 0) return WrongRange();
      if (content.version != version) return Changed();
    }
    const size_t room = length - bytes.size();
    absl::StrAppend(&bytes, chunk.substr(0, room));
    received += std::ssize(chunk);
    return chunk.size() <= room ? absl::OkStatus() : WrongRange();
  };
  const double began = SteadyNow();
  const absl::StatusOr<HttpReply> reply = client.Send(request);
  const bool complete = std::ssize(bytes) == length;
  const bool trickled = received < client.network().min_rate * (SteadyNow() - began);
  const bool got_somewhere = complete || (received >= kWorthwhileBytes && !trickled);
  if (Is(reply.status(), kRemoteUnavailable) && got_somewhere) return absl::OkStatus();
  RETURN_IF_ERROR(reply.status());
  if (reply->status == kRangeNotSatisfiable) return Changed();
  if (!reply->succeeded()) return ReplyFailure(*reply, kInputNotFound);
  if (received == 0) return WrongRange();
  // A server may also trickle by answering each request with a little of the range.
  return trickled && !complete ? TooSlow(client.network(), url) : absl::OkStatus();
}

}  // namespace

absl::StatusOr<OpenedObject> OpenOrDownload(HttpClient& client, const UrlParts& url,
                                            bool want_ranges, const DownloadSink& sink) {
  OpenedObject opened;
  RETURN_IF_ERROR(WithRetries(client, [&] {
    ASSIGN_OR_RETURN(opened, TryToOpen(client, url, want_ranges, sink));
    return absl::OkStatus();
  }));
  return opened;
}

absl::StatusOr<std::string> DownloadRange(HttpClient& client, const UrlParts& url,
                                          const ObjectVersion& version, int64_t offset,
                                          int64_t length) {
  std::string bytes;
  bytes.reserve(length);
  while (std::ssize(bytes) < length) {
    RETURN_IF_ERROR(WithRetries(
        client, [&] { return TryToExtend(client, url, version, offset, length, bytes); }));
  }
  return bytes;
}

}  // namespace transcoded::remote
