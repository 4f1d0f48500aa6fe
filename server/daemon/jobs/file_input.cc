#include "server/daemon/jobs/file_input.h"

#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/file_version.h"
#include "base/status_macros.h"
#include "base/system_error.h"
#include "server/common/remote/attempts.h"
#include "server/common/remote/encoding.h"
#include "server/common/remote/input_link.h"
#include "server/daemon/storage/files.h"
#include "server/daemon/storage/media_roots.h"

namespace transcoded::jobs {
namespace {

// The most that S3 allows. A task may wait long in the queue, and then read for hours.
constexpr absl::Duration kWorkerUrlLifetime = absl::Hours(7 * 24);

// Credentials may have to be fetched from a service, which can fail as any other.
absl::StatusOr<UrlParts> SignForReading(const Services& services,
                                        const remote::Interrupt& interrupt,
                                        const remote::RemoteObject& object) {
  UrlParts url;
  RETURN_IF_ERROR(remote::WithRetries(services.remote.network, interrupt, [&] {
    ASSIGN_OR_RETURN(url, object.UrlFor("GET", {}, {}, kWorkerUrlLifetime));
    return absl::OkStatus();
  }));
  return url;
}

}  // namespace

std::string VersionOfFile(int fd) {
  struct stat info{};
  if (fstat(fd, &info) != 0) return "";
  return absl::StrCat(info.st_size, " ", info.st_mtim.tv_sec, " ", info.st_mtim.tv_nsec);
}

remote::RenewUrl UrlRenewer(const Services& services, const Call& call, std::string input_url) {
  return [&services, &call, text = std::move(input_url)]() -> absl::StatusOr<std::string> {
    ASSIGN_OR_RETURN(const remote::RemoteObject object,
                     remote::RemoteObject::Parse(services.remote, text));
    // Any other URL may hold a password, which no worker is given.
    if (!object.is_s3()) return Error(kInternal, "a worker asked for a URL that cannot be renewed");
    ASSIGN_OR_RETURN(const UrlParts url,
                     SignForReading(services, [&call] { return call.Interruption(); }, object));
    return remote::LinkText(url);
  };
}

absl::Status FileInput::Open(const std::string& path, const std::string& url, const Call& call) {
  if (url.empty()) {
    path_ = path;
    ASSIGN_OR_RETURN(file_, services_.roots.OpenInput(path));
    return fstat(file_.get(), &as_opened_) == 0
               ? absl::OkStatus()
               : SystemError(kInternal, "cannot examine the input");
  }
  ASSIGN_OR_RETURN(remote_, remote::RemoteObject::Parse(services_.remote, url));
  interrupt_ = [&call] { return call.Interruption(); };
  return WhileDoing("cannot read " + remote_->label(), OpenRemote());
}

absl::Status FileInput::OpenRemote() {
  remote::HttpClient client(services_.remote.network, interrupt_);
  const auto spool = [this](int64_t offset, absl::string_view bytes, int64_t size) {
    if (offset == 0) upload_.reset();
    if (unranged_ == Unranged::kRefused && offset + std::ssize(bytes) > 1) {
      return Error(kBadInput,
                   "it must be read in ranges, which takes a server that sends them and a URL with "
                   "no password");
    }
    RETURN_IF_ERROR(CheckSpoolable(size));
    return Append(bytes);
  };
  ASSIGN_OR_RETURN(const UrlParts url, SignForReading(services_, interrupt_, *remote_));
  // A password may open more than this file, so no worker is given it.
  ASSIGN_OR_RETURN(
      const remote::OpenedObject opened,
      remote::OpenOrDownload(client, url, /*want_ranges=*/!remote_->has_password(), spool));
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

absl::Status FileInput::ReceiveExactly(Call& call, int64_t size) {
  RETURN_IF_ERROR(CheckSpoolable(size));
  RETURN_IF_ERROR(Append(""));
  for (int64_t left = size; left != 0;) {
    ASSIGN_OR_RETURN(std::optional<v1::TranscodeRequest> request, call.Read());
    if (!request) return Error(kInvalidSpec, "the call ended before all of its bytes had come");
    ASSIGN_OR_RETURN(const std::string bytes, TakeInput(*std::move(request)));
    left -= std::ssize(bytes);
    if (left < 0) return Error(kInvalidSpec, "more bytes came than its upload_size");
    RETURN_IF_ERROR(Append(bytes));
  }
  return absl::OkStatus();
}

absl::Status FileInput::CheckUnchanged() const {
  return file_.valid() ? CheckFileUnchanged(file_.get(), as_opened_, path_) : absl::OkStatus();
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

int64_t FileInput::size() const {
  if (upload_) return upload_->size();
  return remote_ ? std::max<int64_t>(remote_version_.size, 0) : as_opened_.st_size;
}

std::string FileInput::Version() const {
  if (!remote_version_.validator.empty()) {
    return absl::StrCat(remote_version_.size, " ",
                        remote::PercentEncode(remote_version_.validator));
  }
  return VersionOfFile(file_.get());
}

absl::StatusOr<UniqueFd> FileInput::Descriptor(bool is_main) const {
  if (!remote_ || upload_) return storage::Duplicate(fd());
  ASSIGN_OR_RETURN(UrlParts url, SignForReading(services_, interrupt_, *remote_));
  return remote::MakeInputLink({remote_->label(), std::move(url), remote_version_,
                                services_.remote.network,
                                /*renewable=*/is_main && remote_->is_s3()});
}

absl::StatusOr<control::TaskFiles> FileInput::ForTask() const {
  control::TaskFiles descriptors;
  ASSIGN_OR_RETURN(descriptors[control::kInputFile], Descriptor(/*is_main=*/true));
  return descriptors;
}

}  // namespace transcoded::jobs
