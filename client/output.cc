#include "client/output.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <map>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "base/name_pattern.h"
#include "base/output_lock.h"
#include "base/package_name.h"
#include "base/status_macros.h"
#include "client/failures.h"
#include "client/live_package.h"
#include "client/recording.h"
#include "client/staged_file.h"
#include "client/staged_files.h"
#include "client/utf8.h"

namespace transcoded {
namespace {

namespace fs = std::filesystem;

// The server needs only the extension and whether there is a number, so a name that cannot be sent
// gets a stand-in.
std::string SendableName(const fs::path& path) {
  if (IsUtf8(path.filename())) return path.filename();
  const std::string stem = NamePattern::Parse(path.filename().native()) ? "%d" : "output";
  return stem + (IsUtf8(path.extension()) ? path.extension().string() : "");
}

absl::Status CheckWritableFolder(const fs::path& folder) {
  if (access(folder.c_str(), W_OK | X_OK) == 0) return absl::OkStatus();
  return ErrnoFailure(kOutputFailed, "cannot write in", folder.native());
}

absl::Status CheckNotInput(const Output::IsInput& is_input, const fs::path& target) {
  if (!is_input(target)) return absl::OkStatus();
  return Error(kInvalidSpec,
               "the output " + target.filename().native() + " is the same file as the input");
}

// Holds nothing unless the output is live.
absl::StatusOr<OutputLock> ClaimOutput(const fs::path& target, bool live) {
  const UniqueFd folder(open(target.parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (live) return OutputLock::ForStream(folder.get(), target.filename());
  RETURN_IF_ERROR(OutputLock::CheckNotStreamedTo(folder.get(), target.filename()));
  return OutputLock();
}

absl::Status CheckNoSegmentIsInput(const Output::IsInput& is_input, const fs::path& playlist) {
  std::error_code error;
  for (fs::directory_iterator entry(playlist.parent_path(), error), end; !error && entry != end;
       entry.increment(error)) {
    if (CouldBeSegmentOf(entry->path().filename().native(), playlist.filename().native())) {
      RETURN_IF_ERROR(CheckNotInput(is_input, entry->path()));
    }
  }
  return absl::OkStatus();
}

// A live stream's one regular file.
class RecordingOutput final : public Output {
 public:
  RecordingOutput(const std::string& name, const fs::path& target)
      : Output(name, target.filename() == name ? target : fs::path()),
        target_(target),
        recording_(target) {}

  absl::Status CheckWritable() override { return CheckWritableFolder(target_.parent_path()); }

  absl::Status Claim() override {
    ASSIGN_OR_RETURN(lock_, ClaimOutput(target_, /*live=*/true));
    return absl::OkStatus();
  }

  absl::Status Write(const std::string& file_name, absl::string_view bytes,
                     const Waiter& /*waiter*/) override {
    return file_name == name() ? recording_.Append(bytes) : UnexpectedFile(file_name);
  }

  absl::Status Publish() override {
    const absl::Status status = recording_.Finish();
    return status.ok() ? status : Abandon(status);
  }

  absl::Status Abandon(const absl::Status& failure) override {
    const fs::path kept = recording_.Abandon();
    if (kept.empty()) return failure;
    return Error({failure.code(), ReasonOf(failure).c_str()},
                 absl::StrCat(failure.message(), "; what was recorded is in ", kept.native()));
  }

 private:
  fs::path target_;
  OutputLock lock_;
  Recording recording_;
};

// Regular files: the target, or renditions, numbered files or sheets of thumbnails beside it.
class FileOutput final : public Output {
 public:
  FileOutput(const std::string& name, const fs::path& target, IsInput is_input)
      : Output(name, target.filename() == name ? target : fs::path()),
        target_(target),
        is_input_(std::move(is_input)),
        sent_pattern_(NamePattern::Parse(name)),
        stills_(target.parent_path()) {}

  absl::Status CheckWritable() override { return CheckWritableFolder(target_.parent_path()); }
  absl::Status Claim() override { return ClaimOutput(target_, /*live=*/false).status(); }

  absl::Status Write(const std::string& file_name, absl::string_view bytes,
                     const Waiter& /*waiter*/) override {
    if (sent_pattern_ && sent_pattern_->Matches(file_name)) {
      const std::string still = StillName(file_name);
      RETURN_IF_ERROR(CheckNotInput(is_input_, target_.parent_path() / still));
      return stills_.Append(still, bytes);
    }
    if (IsSheet(file_name)) {
      RETURN_IF_ERROR(CheckNotInput(is_input_, target_.parent_path() / file_name));
      return stills_.Append(file_name, bytes);
    }
    auto file = files_.find(file_name);
    if (file == files_.end()) {
      ASSIGN_OR_RETURN(const fs::path target, TargetOf(file_name));
      RETURN_IF_ERROR(CheckNotInput(is_input_, target));
      ASSIGN_OR_RETURN(auto staged, StagedFile::Create(target));
      file = files_.emplace(file_name, std::move(staged)).first;
    }
    return file->second->Append(bytes);
  }

  absl::Status Stage(std::vector<fs::path>& targets) override {
    if (files_.empty() && stills_.empty()) return Error(kInternal, "the server sent no output");
    RETURN_IF_ERROR(Claim());
    for (const auto& [file_name, file] : files_) {
      RETURN_IF_ERROR(file->Close());
      targets.push_back(file->target());
    }
    return stills_.Stage(targets);
  }

  absl::Status Publish() override {
    // An index appears after its sheets.
    RETURN_IF_ERROR(stills_.Publish());
    for (const auto& [file_name, file] : files_) RETURN_IF_ERROR(file->Publish());
    return absl::OkStatus();
  }

 private:
  // Sheets that are named after a stand-in could be another output's.
  bool IsSheet(const std::string& file_name) const {
    const std::optional<NamePattern> sheets = NamePattern::Parse(SheetPattern(name()));
    return IsUtf8(target_.filename()) && sheets && sheets->Matches(file_name);
  }

  // Undoes SendableName, whose stand-in begins with the number.
  std::string StillName(const std::string& file_name) const {
    const std::string typed = target_.filename();
    const std::optional<NamePattern> pattern = NamePattern::Parse(typed);
    if (IsUtf8(typed) || !pattern) return file_name;
    return pattern->Name(std::strtoll(file_name.c_str(), nullptr, 10));
  }

  // Takes only "out.mp4" and "out-RENDITION.mp4": a server may not write even elsewhere in the
  // same folder.
  absl::StatusOr<fs::path> TargetOf(const std::string& file_name) const {
    if (file_name == name()) return target_;
    const fs::path asked(name());
    absl::string_view rendition = file_name;
    const auto plain = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; };
    if (!absl::ConsumePrefix(&rendition, asked.stem().string() + "-") ||
        !absl::ConsumeSuffix(&rendition, asked.extension().string()) || rendition.empty() ||
        !std::all_of(rendition.begin(), rendition.end(), plain)) {
      return UnexpectedFile(file_name);
    }
    return target_.parent_path() /
           absl::StrCat(target_.stem().string(), "-", rendition, target_.extension().string());
  }

  fs::path target_;
  IsInput is_input_;
  std::optional<NamePattern> sent_pattern_;
  StagedFiles stills_;
  std::map<std::string, std::unique_ptr<StagedFile>> files_;
};

// An HLS playlist or a DASH manifest, and the files beside it that belong to it.
class PackageOutput final : public Output {
 public:
  PackageOutput(const fs::path& target, IsInput is_input, bool live)
      : Output(target.filename(), target),
        is_input_(std::move(is_input)),
        live_(live),
        files_(target.parent_path()) {}

  absl::Status CheckWritable() override { return CheckWritableFolder(path().parent_path()); }

  absl::Status Claim() override {
    ASSIGN_OR_RETURN(lock_, ClaimOutput(path(), live_));
    if (live_) live_package_.emplace(path());
    return absl::OkStatus();
  }

  absl::Status Write(const std::string& file_name, absl::string_view bytes,
                     const Waiter& /*waiter*/) override {
    RETURN_IF_ERROR(CheckMember(file_name));
    received_ = true;
    if (live_package_) live_package_->WillWrite(file_name);
    return files_.Append(file_name, bytes);
  }

  absl::Status Complete(const std::string& file_name) override {
    RETURN_IF_ERROR(files_.Publish(file_name));
    if (live_package_) live_package_->Wrote(file_name);
    return absl::OkStatus();
  }

  absl::Status Remove(const std::string& file_name) override {
    RETURN_IF_ERROR(CheckMember(file_name));
    const fs::path file = path().parent_path() / file_name;
    if (unlink(file.c_str()) == 0 || errno == ENOENT) return absl::OkStatus();
    return ErrnoFailure(kOutputFailed, "cannot remove", file.native());
  }

  absl::Status Stage(std::vector<fs::path>& targets) override {
    return received_ ? files_.Stage(targets) : Error(kInternal, "the server sent no output");
  }

  absl::Status Publish() override { return files_.Publish(); }

  absl::Status Abandon(const absl::Status& failure) override {
    if (live_package_) live_package_->EndPlaylists();
    return failure;
  }

 private:
  absl::Status CheckMember(const std::string& file_name) const {
    if (!IsInPackage(file_name, name())) return UnexpectedFile(file_name);
    return CheckNotInput(is_input_, path().parent_path() / file_name);
  }

  IsInput is_input_;
  bool live_;
  OutputLock lock_;
  std::optional<LivePackage> live_package_;
  StagedFiles files_;
  bool received_ = false;
};

// A descriptor, a FIFO or a device, which takes one file as it comes.
class StreamOutput final : public Output {
 public:
  explicit StreamOutput(UniqueFd fd) : Output("", {}), label_("the output"), fd_(std::move(fd)) {}
  explicit StreamOutput(const fs::path& path)
      : Output(path.has_extension() ? SendableName(path) : "", {}), label_(path) {}

  absl::Status CheckWritable() override {
    RETURN_IF_ERROR(TryToOpen());
    pollfd state{fd_.get()};
    if (poll(&state, 1, 0) <= 0) return absl::OkStatus();
    errno = EPIPE;
    return Failure();
  }

  absl::Status Write(const std::string& file_name, absl::string_view bytes,
                     const Waiter& waiter) override {
    if (file_name_.empty()) file_name_ = file_name;
    if (file_name != file_name_) return UnexpectedFile(file_name);
    while (!fd_.valid()) {
      RETURN_IF_ERROR(TryToOpen());
      if (!fd_.valid()) RETURN_IF_ERROR(waiter.Sleep(absl::Milliseconds(20)));
    }
    while (!bytes.empty()) {
      RETURN_IF_ERROR(waiter.WaitFor(fd_.get(), POLLOUT));
      // A borrowed descriptor must stay blocking, and a pipe that is ready takes this much at once.
      const ssize_t count =
          write(fd_.get(), bytes.data(), std::min<size_t>(bytes.size(), PIPE_BUF));
      if (count < 0 && errno != EINTR && errno != EAGAIN) return Failure();
      if (count > 0) bytes.remove_prefix(count);
    }
    return absl::OkStatus();
  }

  absl::Status Publish() override { return absl::OkStatus(); }

 private:
  // Leaves a FIFO closed until it has a reader.
  absl::Status TryToOpen() {
    if (fd_.valid()) return absl::OkStatus();
    fd_.Reset(open(label_.c_str(), O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    if (fd_.valid()) return absl::OkStatus();
    const bool no_reader = errno == ENXIO;
    const absl::Status failure = Failure();
    std::error_code ignored;
    return no_reader && fs::is_fifo(label_, ignored) ? absl::OkStatus() : failure;
  }

  absl::Status Failure() const {
    return ErrnoFailure(errno == ENOSPC ? kDiskFull : kOutputFailed, "cannot write", label_);
  }

  std::string label_;
  UniqueFd fd_;
  std::string file_name_;
};

}  // namespace

absl::Status Output::UnexpectedFile(const std::string& file_name) {
  return Error(kInternal,
               absl::StrCat("the server sent a file that was not asked for: ", file_name));
}

absl::StatusOr<std::unique_ptr<Output>> Output::Open(const Location& location, IsInput is_input,
                                                     bool live) {
  if (const auto* descriptor = std::get_if<Descriptor>(&location)) {
    UniqueFd fd(fcntl(descriptor->fd, F_DUPFD_CLOEXEC, 0));
    if (!fd.valid()) return ErrnoFailure(kOutputFailed, "cannot write", "the output");
    return std::make_unique<StreamOutput>(std::move(fd));
  }
  const auto& path = std::get<fs::path>(location);
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (fs::is_directory(status) || !path.has_filename()) {
    return Error(kInvalidSpec,
                 absl::StrCat("the output must name a file, not a folder: ", path.native()));
  }
  if (fs::is_other(status)) return std::make_unique<StreamOutput>(path);

  const bool package = NamesPackage(path.filename().native());
  if (package && !IsUtf8(path.filename())) {
    return Error(kInvalidSpec, "the name of a playlist or manifest must be UTF-8");
  }
  // A symbolic link is followed, so that it still leads to the output afterwards. A playlist's
  // links are relative, so it must lie where it is named.
  fs::path target;
  if (fs::exists(status) && !package) {
    target = fs::canonical(path, error);
  } else if (fs::status_known(status)) {
    target =
        fs::canonical(path.has_parent_path() ? path.parent_path() : ".", error) / path.filename();
  }
  if (error) {
    const bool no_folder = error == std::errc::no_such_file_or_directory;
    return Error(kOutputFailed, absl::StrCat("cannot write ", path.native(), ": ", error.message(),
                                             no_folder ? "; make its folder first" : ""));
  }
  if (package) {
    // The daemon cannot know an input that it is sent as bytes.
    RETURN_IF_ERROR(CheckNoSegmentIsInput(is_input, target));
    return std::make_unique<PackageOutput>(target, std::move(is_input), live);
  }
  if (live) return std::make_unique<RecordingOutput>(SendableName(path), target);
  return std::make_unique<FileOutput>(SendableName(path), target, std::move(is_input));
}

}  // namespace transcoded
