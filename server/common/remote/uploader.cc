#include "server/common/remote/uploader.h"

#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_split.h"
#include "base/content_type.h"
#include "base/status_macros.h"
#include "base/system_error.h"
#include "server/common/remote/attempts.h"
#include "server/common/remote/encoding.h"
#include "server/common/remote/parallel_for.h"
#include "server/common/system/log.h"
#include "server/common/system/waker.h"

namespace transcoded::remote {
namespace {

bool IsPlaylist(const std::string& name) {
  return absl::EndsWithIgnoreCase(name, ".m3u8") || absl::EndsWithIgnoreCase(name, ".mpd");
}

// The Content-Types that a PUT may need, the likeliest first; an empty one is left out. The older
// signatures of Amazon and Google cover that header, even an absent one, and only some URLs tell
// it.
std::vector<std::string> TypesToTry(const RemoteObject& object, const std::string& usual) {
  QueryParameters query;
  for (const absl::string_view parameter : absl::StrSplit(object.query(), '&')) {
    const std::pair<std::string, std::string> field =
        absl::StrSplit(parameter, absl::MaxSplits('=', 1));
    query[absl::AsciiStrToLower(field.first)] = field.second;
  }
  const bool amazon = query.contains("awsaccesskeyid");
  if (!amazon && !query.contains("googleaccessid")) return {usual};
  if (const auto told = query.find("content-type"); told != query.end()) {
    return {PercentEncode(PercentDecode(told->second), "/;=+ ")};
  }
  if (amazon) return {"", usual};
  return {usual, ""};
}

absl::Status PutWhole(HttpClient& client, const RemoteObject& object, const FileSlice& file,
                      const std::string& usual_type) {
  absl::Status status;
  for (const std::string& type : TypesToTry(object, usual_type)) {
    std::vector<std::string> headers;
    if (!type.empty()) headers.push_back("Content-Type: " + type);
    status = PutSlice(client, object, file, {}, std::move(headers)).status();
    if (!Is(status, kRemoteDenied)) break;
  }
  return status;
}

absl::StatusOr<FileSlice> WholeOf(const UniqueFd& file) {
  struct stat info{};
  if (fstat(file.get(), &info) != 0) return SystemError(kOutputFailed, "the finished output");
  return FileSlice{file.get(), 0, info.st_size};
}

// Databases keep this: a line for each upload, of "NAME SIZE ID ETAG...", each percent-encoded.
std::string StagedText(const std::vector<MultipartUpload>& uploads) {
  std::string text;
  for (const MultipartUpload& upload : uploads) {
    absl::StrAppend(&text, PercentEncode(upload.file_name), " ", upload.size, " ",
                    PercentEncode(upload.id));
    for (const std::string& etag : upload.etags) absl::StrAppend(&text, " ", PercentEncode(etag));
    text += '\n';
  }
  return text;
}

absl::StatusOr<std::vector<MultipartUpload>> ParseStaged(absl::string_view text) {
  std::vector<MultipartUpload> uploads;
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    std::vector<std::string> fields = absl::StrSplit(line, ' ');
    for (std::string& field : fields) field = PercentDecode(field);
    int64_t size = 0;
    if (fields.size() < 4 || !absl::SimpleAtoi(fields[1], &size)) {
      return Error(kInternal, "the record of a staged upload is damaged");
    }
    uploads.push_back({fields[0], size, fields[2], {fields.begin() + 3, fields.end()}});
  }
  return uploads;
}

}  // namespace

absl::Status ObjectUploader::InOrder(const std::vector<std::string>& names, const FileWork& work) {
  for (size_t begin = 0; begin < names.size();) {
    size_t end = begin + 1;
    while (end + 1 < names.size() && IsPlaylist(names[end]) == IsPlaylist(names[begin])) ++end;
    RETURN_IF_ERROR(ParallelFor(client_, begin, end, [&](HttpClient& own, size_t index) {
      const RemoteObject object = target_.Sibling(names[index]);
      return WhileDoing("cannot write " + object.label(), work(own, object, index));
    }));
    begin = end;
  }
  return absl::OkStatus();
}

absl::Status ObjectUploader::Upload(const std::vector<std::string>& names, const OpenFile& open) {
  return InOrder(names, [&](HttpClient& own, const RemoteObject& object, size_t index) {
    ASSIGN_OR_RETURN(const UniqueFd file, open(names[index]));
    ASSIGN_OR_RETURN(const FileSlice whole, WholeOf(file));
    return UploadFile(own, object, whole);
  });
}

absl::Status ObjectUploader::UploadFile(HttpClient& client, const RemoteObject& object,
                                        const FileSlice& file) const {
  const std::string type = ContentTypeOf(object.name());
  if (!object.is_s3() || file.size <= options_.s3.part_bytes) {
    return PutWhole(client, object, file, type);
  }
  MultipartUpload upload;
  absl::Status status = SendParts(client, object, file, options_.s3.part_bytes, type, upload);
  if (status.ok()) status = CompleteUpload(client, object, upload);
  if (!status.ok()) AbortAll({upload}).IgnoreError();
  return status;
}

absl::StatusOr<std::string> ObjectUploader::Stage(const std::vector<std::string>& names,
                                                  const OpenFile& open) {
  std::vector<MultipartUpload> uploads(names.size());
  absl::Status status = InOrder(names, [&](HttpClient& own, const RemoteObject& object, size_t i) {
    ASSIGN_OR_RETURN(const UniqueFd file, open(names[i]));
    ASSIGN_OR_RETURN(const FileSlice whole, WholeOf(file));
    return SendParts(own, object, whole, options_.s3.part_bytes, ContentTypeOf(names[i]),
                     uploads[i]);
  });
  if (status.ok()) return StagedText(uploads);
  AbortAll(uploads).IgnoreError();
  return status;
}

absl::Status ObjectUploader::Complete(absl::string_view staged) {
  ASSIGN_OR_RETURN(const std::vector<MultipartUpload> uploads, ParseStaged(staged));
  std::vector<std::string> names;
  names.reserve(uploads.size());
  for (const MultipartUpload& upload : uploads) names.push_back(upload.file_name);
  return InOrder(names, [&](HttpClient& own, const RemoteObject& object, size_t index) {
    return CompleteUpload(own, object, uploads[index]);
  });
}

absl::Status ObjectUploader::Abort(absl::string_view staged) const {
  ASSIGN_OR_RETURN(const std::vector<MultipartUpload> uploads, ParseStaged(staged));
  return AbortAll(uploads);
}

// A cancelled job must abort too, so this heeds a short deadline instead of the interrupt.
absl::Status ObjectUploader::AbortAll(const std::vector<MultipartUpload>& uploads) const {
  const double deadline = SteadyNow() + 5 + 0.05 * static_cast<double>(uploads.size());
  HttpClient client(options_.network, [deadline] {
    return SteadyNow() < deadline ? absl::OkStatus() : Error(kOutputFailed, "it takes too long");
  });
  absl::Status status = ParallelFor(client, 0, uploads.size(), [&](HttpClient& own, size_t index) {
    return AbortUpload(own, target_.Sibling(uploads[index].file_name), uploads[index]);
  });
  if (!status.ok()) {
    Log(LogLevel::kWarning, "cannot abort the upload of ", target_.label(), ": ", status.message());
  }
  return status;
}

}  // namespace transcoded::remote
