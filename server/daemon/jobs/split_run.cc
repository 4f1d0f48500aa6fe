#include "server/daemon/jobs/split_run.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "codec/nvidia/feature_name.h"
#include "server/common/system/log.h"
#include "server/daemon/storage/files.h"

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

void AddNewNote(const std::string& note, v1::TranscodeResult& to) {
  if (std::find(to.notes().begin(), to.notes().end(), note) == to.notes().end()) to.add_notes(note);
}

void AddNewNotes(const v1::TranscodeResult& from, v1::TranscodeResult& to) {
  for (const std::string& note : from.notes()) AddNewNote(note, to);
  for (const std::string& code : from.warnings()) {
    if (std::ranges::count(to.warnings(), code) == 0) to.add_warnings(code);
  }
}

void AddPart(const v1::TranscodeResult& part, v1::TranscodeResult& sum) {
  AddNewNotes(part, sum);
  sum.set_frames(sum.frames() + part.frames());
  if (part.frames() == 0) return;
  sum.set_decoder(Unite(sum.decoder(), part.decoder()));
  sum.set_converter(Unite(sum.converter(), part.converter()));
  sum.set_encoder(part.encoder());
  if (part.files().empty()) return;
  if (sum.files().empty()) {
    *sum.add_files() = part.files(0);
  } else {
    sum.mutable_files(0)->set_size_bytes(sum.files(0).size_bytes() + part.files(0).size_bytes());
  }
}

}  // namespace

absl::Status SplitRun::Run() {
  for (int part = 0; part < split_.parts; ++part) parts_to_begin_.insert(part);
  if (journal_ != nullptr) {
    for (const FinishedPiece& piece : journal_->Finished()) Collect(piece, kLongAgo);
  }
  if (job_.plan_summary().needs_audio_part() && audio_file_name_.empty()) Begin(std::nullopt);
  while (true) {
    RETURN_IF_ERROR(AdvancePieces());
    RETURN_IF_ERROR(DropSpoiltParts());
    const bool finished = pieces_.empty() && parts_to_begin_.empty();
    RETURN_IF_ERROR(workspace_.ChargeQuota(finished));
    ReportProgress();
    if (finished) return job_.call().Interruption();
    RETURN_IF_ERROR(job_.call().Wait());
  }
}

bool SplitRun::MayHaveSpoilt(const CardFailure& failure, const FinishedPart& part) const {
  const auto& devices = part.result.devices();
  if (failure.found_at < part.begun ||
      std::find(devices.begin(), devices.end(), failure.device) == devices.end()) {
    return false;
  }
  const auto is = [&](Feature feature, const VideoStage& stage) {
    return failure.feature == FeatureName(feature, stage.codec) ||
           failure.feature == FeatureName(feature, stage.codec, stage.bit_depth);
  };
  const Work& work = job_.demand().work;
  // A part does not say which of these it used. Low latency is only for live streams.
  for (size_t i = 0; i < work.encodes.size(); ++i) {
    for (const Feature feature :
         {Feature::kEncoding, Feature::kBFrames, Feature::kLookahead, Feature::kSessionReuse}) {
      if (split_.nvenc[i] && is(feature, work.encodes[i])) return true;
    }
  }
  return failure.feature == CardFailure::kWholeCard ||
         (is(Feature::kDecoding, work.decode) && absl::StrContains(part.result.decoder(), "nvdec"));
}

// A running part starts again by itself when its card is found to be at fault.
absl::Status SplitRun::DropSpoiltParts() {
  for (const CardFailure& failure : job_.services().fleet.Failures()) {
    for (auto next = parts_.begin(); next != parts_.end();) {
      const auto part = next++;
      if (!MayHaveSpoilt(failure, part->second)) continue;
      if (journal_ != nullptr) RETURN_IF_ERROR(journal_->Forget(part->first));
      RETURN_IF_ERROR(RemoveTree(workspace_.fd(), part->second.file_name));
      const std::string why =
          absl::StrCat("since ", failure.device, " failed a test (", failure.feature, ")");
      Log(LogLevel::kInfo, "part ", part->first, " is made again, ", why);
      AddNewNote("some parts were made again, " + why, remarks_);
      parts_to_begin_.insert(part->first);
      parts_.erase(part);
    }
  }
  return absl::OkStatus();
}

absl::Status SplitRun::CheckNoPartIsSpoilt() {
  RETURN_IF_ERROR(DropSpoiltParts());
  if (parts_to_begin_.empty()) return absl::OkStatus();
  return Error(kCannotSplit, "a part's card failed a test");
}

void SplitRun::FillWindow() {
  for (; !parts_to_begin_.empty() && parts_running_ < split_.window; ++parts_running_) {
    Begin(parts_to_begin_.extract(parts_to_begin_.begin()).value());
  }
}

absl::Status SplitRun::AdvancePieces() {
  FillWindow();
  for (auto piece = pieces_.begin(); piece != pieces_.end();) {
    ASSIGN_OR_RETURN(const bool done, piece->task->Advance());
    if (done) {
      const FinishedPiece finished{piece->part, piece->file_name, job_.ResultOf(*piece->task)};
      if (journal_ != nullptr) RETURN_IF_ERROR(journal_->Record(finished));
      Collect(finished, piece->begun);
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
      return index == split_.parts ? 0 : job_.plan_summary().duration_us() / split_.parts * index;
    };
    run.mutable_video_part()->set_begin_us(cut(*part));
    run.mutable_video_part()->set_end_us(cut(*part + 1));
  } else {
    run.mutable_audio_part();
  }
  const Demand& whole = job_.demand();
  Piece& piece = pieces_.emplace_back();
  piece.part = part;
  piece.task.emplace(job_.MakeTask(std::move(run),
                                   part ? PartOf(whole, split_) : AudioPartOf(whole, split_),
                                   [this, &piece] { return PrepareAttempt(piece); }));
}

absl::StatusOr<TaskFiles> SplitRun::PrepareAttempt(Piece& piece) {
  if (!piece.file_name.empty()) RETURN_IF_ERROR(RemoveTree(workspace_.fd(), piece.file_name));
  piece.begun = SteadyNow();
  piece.file_name = journal_ ? journal_->NewName() : absl::StrCat("part-", ++attempts_);
  wire::RunTask& run = *piece.task->command().mutable_run_task();
  if (piece.part) {
    run.mutable_video_part()->set_file_name(piece.file_name);
  } else {
    run.mutable_audio_part()->set_file_name(piece.file_name);
  }
  ASSIGN_OR_RETURN(TaskFiles descriptors, input_.ForTask());
  ASSIGN_OR_RETURN(descriptors[OutputFolderName(0)],
                   journal_ ? journal_->FolderFor(piece.file_name) : Duplicate(workspace_.fd()));
  return descriptors;
}

void SplitRun::Collect(const FinishedPiece& piece, Seconds begun) {
  if (piece.part) {
    parts_[*piece.part] = {piece.file_name, piece.result, begun};
    parts_to_begin_.erase(*piece.part);
  } else {
    audio_file_name_ = piece.file_name;
    AddNewNotes(piece.result, remarks_);
  }
}

// The parts advance side by side, so the position is only the share of the frames that is done.
void SplitRun::ReportProgress() const {
  bool running = !parts_.empty();
  int64_t frames = 0;
  for (const auto& [index, part] : parts_) frames += part.result.frames();
  for (const Piece& piece : pieces_) {
    if (!piece.part) continue;
    running |= piece.task->state().placed.has_value();
    frames += piece.task->state().frames;
  }
  const Work& work = job_.demand().work;
  const double expected = work.encodes.empty() ? 1 : std::max(work.encodes.front().frames, 1.0);
  job_.ReportProgress(running, frames, work.duration * std::min(frames / expected, 1.0));
}

Task SplitRun::MakeJoin(Task::Prepare prepare) const {
  wire::RunTask run;
  for (const auto& [index, part] : parts_) run.mutable_join()->add_video_parts(part.file_name);
  run.mutable_join()->set_audio_part(audio_file_name_);
  return job_.MakeTask(std::move(run), JoinOf(job_.demand()),
                       [this, prepare = std::move(prepare)]() -> absl::StatusOr<TaskFiles> {
                         ASSIGN_OR_RETURN(TaskFiles descriptors, prepare());
                         ASSIGN_OR_RETURN(descriptors[kPartsFolder], Duplicate(workspace_.fd()));
                         return descriptors;
                       });
}

absl::StatusOr<v1::TranscodeResult> SplitRun::ResultWith(const Task& join) const {
  const v1::TranscodeResult& joined = join.done().result().results(0);
  v1::TranscodeResult result = SumOfPieces();
  if (joined.frames() != result.frames()) {
    return Error(kCannotSplit, absl::StrCat("the parts made ", result.frames(), " frames, but ",
                                            joined.frames(), " were joined"));
  }
  *result.mutable_duration() = joined.duration();
  *result.mutable_files() = joined.files();
  AddNewNotes(joined, result);
  return result;
}

v1::TranscodeResult SplitRun::ResultOfStills() const {
  v1::TranscodeResult result = SumOfPieces();
  SetDuration(result.mutable_duration(), job_.plan_summary().duration_us() / 1e6);
  return result;
}

v1::TranscodeResult SplitRun::SumOfPieces() const {
  v1::TranscodeResult sum;
  std::set<std::pair<size_t, std::string>> devices;  // By length first, for gpu:9 and gpu:10.
  for (const auto& [index, part] : parts_) {
    AddPart(part.result, sum);
    for (const std::string& id : part.result.devices()) devices.emplace(id.size(), id);
  }
  for (const auto& [length, id] : devices) sum.add_devices(id);
  AddNewNotes(remarks_, sum);
  sum.set_parts(split_.parts);
  SetDuration(sum.mutable_elapsed(), job_.Elapsed());
  return sum;
}

}  // namespace transcoded
