#include "server/jobs/split_run.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "server/storage/files.h"

namespace transcoded {
namespace {

// Unites two lists of names such as "nvdec+h264".
std::string Unite(const std::string& first, const std::string& second) {
  std::vector<std::string> names;
  for (const std::string* list : {&first, &second}) {
    for (const absl::string_view name : absl::StrSplit(*list, '+', absl::SkipEmpty())) {
      if (std::find(names.begin(), names.end(), name) == names.end()) names.emplace_back(name);
    }
  }
  return absl::StrJoin(names, "+");
}

void AddNewNotes(const v1::TranscodeResult& from, v1::TranscodeResult& to) {
  for (const std::string& note : from.notes()) {
    if (std::find(to.notes().begin(), to.notes().end(), note) == to.notes().end()) {
      to.add_notes(note);
    }
  }
}

}  // namespace

absl::Status SplitRun::Run() {
  switched_off_at_first_ = SwitchedOff();
  for (int i = 0; i < split_.parts; ++i) join_.add_video_parts();
  if (journal_ != nullptr) {
    for (const FinishedPiece& piece : journal_->Finished()) Collect(piece);
  }
  if (job_.outline().has_sound() && join_.sound_part().empty()) Begin(std::nullopt);
  while (true) {
    RETURN_IF_ERROR(AdvancePieces());
    RETURN_IF_ERROR(workspace_.ChargeQuota(/*finished=*/pieces_.empty()));
    ReportProgress();
    if (pieces_.empty()) break;
    RETURN_IF_ERROR(job_.call().Wait());
  }
  RETURN_IF_ERROR(job_.call().Interruption());
  return CheckPartsStillGood();
}

std::set<std::pair<std::string, std::string>> SplitRun::SwitchedOff() const {
  const Work& work = job_.demand().work;
  std::set<std::pair<std::string, std::string>> features;
  for (const v1::Device& device : job_.services().fleet.ListDevices()) {
    for (const std::string& feature : device.switched_off()) {
      const auto is_of = [&](const VideoStage& stage) {
        return absl::StrContains(feature, stage.codec + " ");
      };
      if (is_of(work.decode) || std::ranges::any_of(work.encodes, is_of)) {
        features.emplace(device.id(), feature);
      }
    }
  }
  return features;
}

// A running part starts again when a feature of its card fails, but a finished one cannot.
absl::Status SplitRun::CheckPartsStillGood() const {
  for (const auto& [id, feature] : SwitchedOff()) {
    if (!switched_off_at_first_.contains({id, feature}) && devices_.contains({id.size(), id})) {
      return Error(kCannotSplit,
                   absl::StrCat(feature, " has failed on ", id, ", which made parts"));
    }
  }
  return absl::OkStatus();
}

void SplitRun::FillWindow() {
  for (; next_part_ < split_.parts && parts_running_ < split_.window; ++next_part_) {
    if (!join_.video_parts(next_part_).empty()) continue;
    Begin(next_part_);
    ++parts_running_;
  }
}

absl::Status SplitRun::AdvancePieces() {
  FillWindow();
  for (auto piece = pieces_.begin(); piece != pieces_.end();) {
    ASSIGN_OR_RETURN(const bool done, piece->task->Advance());
    if (done) {
      const FinishedPiece finished{piece->part, piece->file_name, job_.ResultOf(*piece->task)};
      if (journal_ != nullptr) RETURN_IF_ERROR(journal_->Record(finished));
      Collect(finished);
      if (piece->part) --parts_running_;
      FillWindow();
    }
    piece = done ? pieces_.erase(piece) : std::next(piece);
  }
  return absl::OkStatus();
}

void SplitRun::Begin(std::optional<int> part) {
  wire::RunTask run;
  if (part) {
    const auto cut = [this](int index) {
      return index == split_.parts ? 0 : job_.outline().duration_us() / split_.parts * index;
    };
    run.mutable_video_part()->set_begin_us(cut(*part));
    run.mutable_video_part()->set_end_us(cut(*part + 1));
  } else {
    run.mutable_sound_part();
  }
  const Demand& whole = job_.demand();
  Piece& piece = pieces_.emplace_back();
  piece.part = part;
  piece.task.emplace(job_.MakeTask(std::move(run),
                                   part ? PartOf(whole, split_, *part) : SoundOf(whole, split_),
                                   [this, &piece] { return PrepareAttempt(piece); }));
}

absl::StatusOr<std::vector<UniqueFd>> SplitRun::PrepareAttempt(Piece& piece) {
  if (!piece.file_name.empty()) RETURN_IF_ERROR(RemoveTree(workspace_.fd(), piece.file_name));
  piece.file_name = journal_ ? journal_->NewName() : absl::StrCat("part-", ++attempts_);
  wire::RunTask& run = *piece.task->command().mutable_run_task();
  if (piece.part) {
    run.mutable_video_part()->set_file_name(piece.file_name);
  } else {
    run.mutable_sound_part()->set_file_name(piece.file_name);
  }
  ASSIGN_OR_RETURN(std::vector<UniqueFd> descriptors, input_.Share());
  ASSIGN_OR_RETURN(descriptors.emplace_back(),
                   journal_ ? journal_->FolderFor(piece.file_name) : Duplicate(workspace_.fd()));
  return descriptors;
}

void SplitRun::Collect(const FinishedPiece& piece) {
  const v1::TranscodeResult& result = piece.result;
  AddNewNotes(result, sum_);
  if (!piece.part) {
    join_.set_sound_part(piece.file_name);
    return;
  }
  ++parts_done_;
  join_.set_video_parts(*piece.part, piece.file_name);
  for (const std::string& id : result.devices()) devices_.emplace(id.size(), id);
  sum_.set_frames(sum_.frames() + result.frames());
  if (result.frames() == 0) return;
  sum_.set_decoder(Unite(sum_.decoder(), result.decoder()));
  sum_.set_converter(Unite(sum_.converter(), result.converter()));
  sum_.set_encoder(result.encoder());
  if (result.files().empty()) return;
  if (sum_.files().empty()) {
    *sum_.add_files() = result.files(0);
  } else {
    sum_.mutable_files(0)->set_size_bytes(sum_.files(0).size_bytes() +
                                          result.files(0).size_bytes());
  }
}

// The parts advance side by side, so the position is only the share of the frames that is done.
void SplitRun::ReportProgress() const {
  bool running = parts_done_ > 0;
  int64_t frames = sum_.frames();
  for (const Piece& piece : pieces_) {
    if (!piece.part) continue;
    running |= piece.task->state().site.has_value();
    frames += piece.task->state().frames;
  }
  const Work& work = job_.demand().work;
  const double expected = work.encodes.empty() ? 1 : std::max(work.encodes.front().frames, 1.0);
  job_.ReportProgress(running, frames, work.duration * std::min(frames / expected, 1.0));
}

Task SplitRun::MakeJoin(Task::Prepare prepare) const {
  wire::RunTask run;
  *run.mutable_join() = join_;
  return job_.MakeTask(
      std::move(run), JoinOf(job_.demand()),
      [this, prepare = std::move(prepare)]() -> absl::StatusOr<std::vector<UniqueFd>> {
        ASSIGN_OR_RETURN(std::vector<UniqueFd> descriptors, prepare());
        ASSIGN_OR_RETURN(descriptors.emplace_back(), Duplicate(workspace_.fd()));
        return descriptors;
      });
}

v1::TranscodeResult SplitRun::ResultWith(const Task& join) const {
  const v1::TranscodeResult& joined = join.done().result().result();
  v1::TranscodeResult result = sum_;
  result.set_frames(joined.frames());
  *result.mutable_duration() = joined.duration();
  *result.mutable_files() = joined.files();
  AddNewNotes(joined, result);
  return Complete(std::move(result));
}

v1::TranscodeResult SplitRun::ResultOfStills() const {
  v1::TranscodeResult result = sum_;
  SetDuration(result.mutable_duration(), job_.outline().duration_us() / 1e6);
  return Complete(std::move(result));
}

v1::TranscodeResult SplitRun::Complete(v1::TranscodeResult result) const {
  for (const auto& [length, id] : devices_) result.add_devices(id);
  result.set_parts(split_.parts);
  SetDuration(result.mutable_elapsed(), job_.Elapsed());
  return result;
}

}  // namespace transcoded
