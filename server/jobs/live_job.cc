#include "server/jobs/live_job.h"

#include <fcntl.h>

#include <array>
#include <cerrno>
#include <utility>

#include "base/status_macros.h"
#include "server/jobs/file_input.h"
#include "server/jobs/file_job.h"
#include "server/storage/files.h"

namespace transcoded {
namespace {

// Well above the 8 MiB that an inspection may read.
constexpr size_t kMaxReplayBytes = 32 << 20;
constexpr size_t kChunkBytes = 64 << 10;

// Keeps one end of a new pipe, non-blocking, in `ours`, and returns the worker's.
absl::StatusOr<UniqueFd> OpenPipe(UniqueFd& ours, bool we_write) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return SystemError(kInternal, "cannot open a pipe");
  ours.Reset(ends[we_write ? 1 : 0]);
  UniqueFd theirs(ends[we_write ? 0 : 1]);
  if (fcntl(ours.get(), F_SETFL, O_NONBLOCK) != 0) {
    return SystemError(kInternal, "cannot set up a pipe");
  }
  return theirs;
}

// Feeds the client's bytes to one reader after another, each from the stream's first byte.
class Feed {
 public:
  absl::StatusOr<UniqueFd> NewReader() {
    if (!replayable_) return Error(kBadInput, "the live input shows no media in its first 32 MiB");
    written_ = 0;
    return OpenPipe(pipe_, /*we_write=*/true);
  }

  bool replayable() const { return replayable_; }
  void StopKeeping() { replayable_ = false; }

  // Moves what it can without waiting. It takes from the client only what the pipe has room for.
  absl::Status Pump(Call& call) {
    while (pipe_.valid()) {
      if (written_ < bytes_.size()) {
        const ssize_t size = write(pipe_.get(), bytes_.data() + written_, bytes_.size() - written_);
        if (size >= 0) {
          written_ += size;
        } else if (errno == EPIPE) {
          pipe_.Reset();  // The reader has all that it wants, or has died; its outcome says which.
        } else {
          return errno == EAGAIN ? absl::OkStatus() : SystemError(kInternal, "cannot feed a pipe");
        }
      } else if (std::optional<v1::TranscodeRequest> request = call.TryRead()) {
        ASSIGN_OR_RETURN(std::string more, TakeInput(*std::move(request)));
        Add(std::move(more));
        // A fast client must not keep the job from its other duties.
        call.waker()->Wake();
        break;
      } else {
        if (call.InputEnded()) pipe_.Reset();
        break;
      }
    }
    return absl::OkStatus();
  }

  pollfd interest() const { return {written_ < bytes_.size() ? pipe_.get() : -1, POLLOUT}; }

 private:
  void Add(std::string more) {
    if (bytes_.size() > kMaxReplayBytes) replayable_ = false;
    if (replayable_) {
      bytes_ += more;
    } else {
      bytes_ = std::move(more);
      written_ = 0;
    }
  }

  std::string bytes_;
  size_t written_ = 0;
  bool replayable_ = true;
  UniqueFd pipe_;
};

class LiveJob {
 public:
  explicit LiveJob(Job& job) : job_(job), call_(job.call()), file_(job.services()) {}

  absl::StatusOr<v1::TranscodeResult> Run() {
    if (from_file()) RETURN_IF_ERROR(file_.Open(job_.start().input_path()));
    RETURN_IF_ERROR(Inspect());
    if (job_.start().validate_only()) return job_.DryRun();

    Task task = job_.MakeTask([this] { return PrepareAttempt(); });
    while (true) {
      ASSIGN_OR_RETURN(const bool done, task.Advance());
      if (!done) RETURN_IF_ERROR(feed_.Pump(call_));
      ASSIGN_OR_RETURN(const bool drained, ForwardOutput());
      if (done && drained) return job_.ResultOf(task);
      if (!feed_.replayable()) task.ForbidRetry();
      if (drained && task.state().site) job_.ReportProgress(task);
      RETURN_IF_ERROR(call_.Wait(
          {done ? pollfd{-1} : feed_.interest(), {drained ? output_.get() : -1, POLLIN}}));
    }
  }

 private:
  bool from_file() const { return !job_.start().input_path().empty(); }

  absl::Status Inspect() {
    Task inspection = job_.MakeInspection([this] { return ShareInput(); });
    while (true) {
      ASSIGN_OR_RETURN(const bool done, inspection.Advance());
      if (done) return job_.AcceptInspection(inspection);
      RETURN_IF_ERROR(feed_.Pump(call_));
      RETURN_IF_ERROR(call_.Wait({feed_.interest()}));
    }
  }

  absl::StatusOr<std::vector<UniqueFd>> ShareInput() {
    if (from_file()) return file_.Share();
    std::vector<UniqueFd> descriptors;
    ASSIGN_OR_RETURN(descriptors.emplace_back(), feed_.NewReader());
    return descriptors;
  }

  absl::StatusOr<std::vector<UniqueFd>> PrepareAttempt() {
    ASSIGN_OR_RETURN(std::vector<UniqueFd> descriptors, ShareInput());
    ASSIGN_OR_RETURN(descriptors.emplace_back(), OpenPipe(output_, /*we_write=*/false));
    return descriptors;
  }

  // Returns false when the client is behind, in which case the pipe holds the worker back.
  absl::StatusOr<bool> ForwardOutput() {
    while (output_.valid()) {
      if (!call_.ReadyToWrite()) return false;
      std::string bytes(kChunkBytes, '\0');
      const ssize_t size = read(output_.get(), bytes.data(), bytes.size());
      if (size < 0) {
        if (errno == EAGAIN) break;
        return SystemError(kInternal, "cannot read a pipe");
      }
      if (size == 0) {
        output_.Reset();
      } else {
        bytes.resize(size);
        feed_.StopKeeping();
        RETURN_IF_ERROR(call_.Write(OutputMessage(job_.outline().file_names(0), std::move(bytes))));
      }
    }
    return true;
  }

  Job& job_;
  Call& call_;
  FileInput file_;
  Feed feed_;
  UniqueFd output_;
};

}  // namespace

absl::StatusOr<v1::TranscodeResult> RunLiveJob(Job& job) { return LiveJob(job).Run(); }

}  // namespace transcoded
