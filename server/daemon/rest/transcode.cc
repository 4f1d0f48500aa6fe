#include "server/daemon/rest/transcode.h"

#include <sys/stat.h>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/content_type.h"
#include "base/system_error.h"
#include "base/utf8.h"
#include "server/common/remote/encoding.h"
#include "server/daemon/rest/transcode_query.h"
#include "server/daemon/rest/upload_caller.h"

namespace transcoded::rest {
namespace {

bool NamesInput(const v1::TranscodeStart& start) {
  return !start.input_path().empty() || !start.input_url().empty();
}

absl::Status CheckBody(const http::Request& request, const v1::TranscodeStart& start,
                       const jobs::JobLimits& limits) {
  if (NamesInput(start) == (request.body_size != 0)) {
    return Error(kInvalidSpec, "send the input as the body, or else give inputPath or inputUrl");
  }
  if (absl::StartsWithIgnoreCase(request.Header("content-type"), "multipart/")) {
    return Error(kInvalidSpec, "the body must be the file itself, not a form; use curl -T FILE");
  }
  if (request.body_size > limits.max_upload_bytes) {
    return Error(kInputOverLimit,
                 absl::StrCat("the upload is larger than ", limits.max_upload_bytes,
                              " bytes (--max-upload-size)"));
  }
  return absl::OkStatus();
}

// The same JSON in printable ASCII, which alone is safe in a header.
std::string EscapeJson(const std::string& json) {
  std::string escaped;
  const std::string valid = ReplaceInvalidUtf8(json, '?');
  std::u16string units;
  utf8::utf8to16(valid.begin(), valid.end(), std::back_inserter(units));
  for (const int unit : units) {
    const bool plain = unit >= ' ' && unit <= '~' && unit != '%';
    escaped += plain ? std::string(1, static_cast<char>(unit)) : absl::StrFormat("\\u%04x", unit);
  }
  return escaped;
}

// Those that grow with the input. Each goes whole, since a part of one would mislead. Returns
// whether there was any.
bool DropLongLists(v1::TranscodeResult& result) {
  bool dropped = false;
  for (v1::OutputFile& file : *result.mutable_files()) {
    dropped = dropped || !file.frame_times().empty() || !file.qualities().empty();
    file.clear_frame_times();
    file.clear_qualities();
  }
  return dropped;
}

absl::StatusOr<std::string> ResultHeader(v1::TranscodeResult result) {
  // All the headers must fit in the 4 KiB that nginx gives them.
  constexpr size_t kMaxBytes = 2500;
  while (true) {
    ASSIGN_OR_RETURN(const std::string json, ToJson(result));
    std::string header = EscapeJson(json);
    if (header.size() <= kMaxBytes) return header;
    if (DropLongLists(result)) continue;
    if (result.notes().empty()) return header;
    result.mutable_notes()->RemoveLast();
  }
}

absl::StatusOr<http::Response> OutputResponse(jobs::OnlyFile output,
                                              const v1::TranscodeResult& result) {
  struct stat info{};
  if (fstat(output.file.get(), &info) != 0) {
    return SystemError(kOutputFailed, "cannot read the finished output");
  }
  ASSIGN_OR_RETURN(std::string summary, ResultHeader(result));
  http::Response response{
      // ContentTypeOf lists what may be played from a media root, which JSON may not.
      .type = output.name.ends_with(".json") ? "application/json" : ContentTypeOf(output.name),
      .headers = {{"Content-Disposition",
                   "attachment; filename*=UTF-8''" + remote::PercentEncode(output.name)},
                  {"Transcode-Result", std::move(summary)}},
      .file = std::move(output.file),
      .file_size = info.st_size};
  if (!result.warnings().empty()) {
    response.headers.emplace_back("Transcode-Warnings", absl::StrJoin(result.warnings(), ", "));
  }
  return response;
}

absl::StatusOr<http::Response> AnswerTranscode(const calls::Calls& calls,
                                               const http::Request& request) {
  ASSIGN_OR_RETURN(const v1::TranscodeStart start, ParseTranscodeQuery(request.query));
  RETURN_IF_ERROR(CheckBody(request, start, calls.limits()));
  ASSIGN_OR_RETURN(const std::shared_ptr<system::Waker> waker, system::Waker::Create());
  ASSIGN_OR_RETURN(std::shared_ptr<void> open, calls.threads().Enter(waker));
  UploadCaller caller(request, start, waker);
  calls::Stream stream{request.client, caller, waker};
  RETURN_IF_ERROR(caller.Run([&] { return calls.Transcode(stream); }));
  if (start.validate_only()) return JsonResponse(caller.result());
  ASSIGN_OR_RETURN(http::Response response,
                   OutputResponse(std::move(caller.output()), caller.result()));
  // The call is open, and counts for its client, until the output has been sent.
  response.held = {std::move(open), std::move(stream.job_slot)};
  return response;
}

absl::StatusOr<http::Response> AnswerProbe(const calls::Calls& calls,
                                           const http::Request& request) {
  ASSIGN_OR_RETURN(const v1::TranscodeStart start, ParseInputQuery(request.query));
  RETURN_IF_ERROR(CheckBody(request, start, calls.limits()));
  ASSIGN_OR_RETURN(const std::shared_ptr<system::Waker> waker, system::Waker::Create());
  ASSIGN_OR_RETURN(const std::shared_ptr<void> open, calls.threads().Enter(waker));
  UploadCaller caller(request, NamesInput(start) ? std::optional(start) : std::nullopt, waker);
  calls::Stream stream{request.client, caller, waker};
  v1::ProbeResponse response;
  RETURN_IF_ERROR(caller.Run([&] {
    ASSIGN_OR_RETURN(response, calls.Probe(stream));
    return absl::OkStatus();
  }));
  return JsonResponse(response);
}

}  // namespace

Endpoint TranscodeEndpoint(const calls::Calls& calls, const std::string& method,
                           const std::string& path) {
  return {
      {method, path, http::Audience::kClient, std::bind_front(AnswerTranscode, std::cref(calls))},
      v1::TranscodeRequest::descriptor(),
      Endpoint::Form::kTranscode};
}

Endpoint ProbeEndpoint(const calls::Calls& calls, const std::string& method,
                       const std::string& path) {
  return {{method, path, http::Audience::kClient, std::bind_front(AnswerProbe, std::cref(calls))},
          v1::ProbeRequest::descriptor(),
          Endpoint::Form::kProbe};
}

}  // namespace transcoded::rest
