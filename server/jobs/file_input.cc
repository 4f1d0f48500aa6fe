#include "server/jobs/file_input.h"

#include <sys/stat.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/remote/attempts.h"
#include "server/remote/encoding.h"
#include "server/remote/input_link.h"
#include "server/storage/files.h"
#include "server/storage/media_roots.h"

namespace transcoded {
namespace {

// The most that S3 allows. A task may wait long in the queue, and then read for hours.
constexpr absl::Duration kWorkerUrlLifetime = absl::Hours(7 * 24);

}  // namespace

absl::Status FileInput::Open(const std::string& path) {
  ASSIGN_OR_RETURN(file_, services_.roots.OpenInput(path));
  return absl::OkStatus();
}

absl::Status FileInput::Open(const v1::TranscodeStart& start, const Call& call) {
  if (start.input_url().empty()) return Open(start.input_path());
  ASSIGN_OR_RETURN(remote_, RemoteObject::Parse(services_.remote, start.input_url()));
  return WhileDoing("cannot read " + remote_->label(), OpenRemote(call));
}

absl::Status FileInput::OpenRemote(const Call& call) {
  HttpClient client(services_.remote.network, [&call] { return call.Interruption(); });
  const auto spool = [this](int64_t offset, absl::string_view bytes, int64_t size) {
    if (offset == 0) upload_.reset();
    RETURN_IF_ERROR(CheckSpoolable(size));
    return Append(bytes);
  };
  ASSIGN_OR_RETURN(const UrlParts url, remote_->UrlFor("GET"));
  // A password may open more than this file, so no worker is given it.
  ASSIGN_OR_RETURN(const OpenedObject opened,
                   OpenOrDownload(client, url, /*want_ranges=*/!remote_->has_password(), spool));
  if (opened.has_ranges) upload_.reset();
  remote_version_ = opened.version;
  return absl::OkStatus();
}

absl::Status FileInput::Receive(Call& call, absl::string_view first) {
  RETURN_IF_ERROR(Append(first));
  while (true) {
    ASSIGN_OR_RETURN(std::optional<v1::TranscodeRequest> request, call.Read());
    if (!request) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::string bytes, TakeInput(*std::move(request)));
    RETURN_IF_ERROR(Append(bytes));
  }
}

absl::Status FileInput::CheckSpoolable(int64_t size) const {
  const int64_t limit = services_.limits.max_upload_bytes;
  if (size <= limit) return absl::OkStatus();
  return Error(kInputOverLimit,
               absl::StrCat(remote_ ? "the download" : "the upload", " is larger than ", limit,
                            " bytes (--max-upload-size)"));
}

absl::Status FileInput::Append(absl::string_view bytes) {
  if (!upload_) upload_.emplace(services_.state);
  RETURN_IF_ERROR(CheckSpoolable(upload_->size() + std::ssize(bytes)));
  return upload_->Append(bytes);
}

std::string FileInput::Version() const {
  if (!remote_version_.validator.empty()) {
    return absl::StrCat(remote_version_.size, " ", PercentEncode(remote_version_.validator));
  }
  struct stat info{};
  if (!file_.valid() || fstat(file_.get(), &info) != 0) return "";
  return absl::StrCat(info.st_size, " ", info.st_mtim.tv_sec, " ", info.st_mtim.tv_nsec);
}

absl::StatusOr<std::vector<UniqueFd>> FileInput::Share() const {
  std::vector<UniqueFd> descriptors;
  if (!remote_ || upload_) {
    ASSIGN_OR_RETURN(descriptors.emplace_back(), Duplicate(fd()));
    return descriptors;
  }
  ASSIGN_OR_RETURN(UrlParts url, remote_->UrlFor("GET", {}, {}, kWorkerUrlLifetime));
  ASSIGN_OR_RETURN(
      descriptors.emplace_back(),
      MakeInputLink({remote_->label(), std::move(url), remote_version_, services_.remote.network}));
  return descriptors;
}

}  // namespace transcoded
