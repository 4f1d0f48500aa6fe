#include "server/daemon/queue/durable_file_job.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/common/system/log.h"
#include "server/daemon/jobs/file_job.h"
#include "server/daemon/jobs/split_run.h"
#include "server/daemon/storage/files.h"

namespace transcoded {
namespace {

namespace stored = transcode::store;

// Even on a full machine a job is cut this finely, which bounds what a crash costs.
constexpr Seconds kLongestDurablePart = 120;

// Raise it when parts are cut or stored differently, so that old ones are not joined with new.
constexpr int kPartFormat = 1;

constexpr int kAudioPart = -1;

absl::Status Publish(const Services& services, Call& call, const v1::TranscodeStart& start,
                     const JobFolder& folder, const stored::Publication& publication) {
  if (start.has_output_path()) {
    return folder.Publish(publication.workspace(),
                          {publication.file_names().begin(), publication.file_names().end()});
  }
  return CompleteStaged(services, start.output_url(), publication.uploads(),
                        [&call] { return call.Interruption(); });
}

class DurableFileJob final : public FileJob, private PieceJournal {
 public:
  DurableFileJob(Job& job, JobFolder& folder, stored::Checkpoint checkpoint,
                 CheckpointKeeper& keeper)
      : FileJob(job), folder_(folder), checkpoint_(std::move(checkpoint)), keeper_(keeper) {}

 private:
  absl::StatusOr<std::optional<Split>> PlanSplit() override {
    const stored::Checkpoint earlier = std::exchange(checkpoint_, {});
    checkpoint_.set_fingerprint(Fingerprint());
    const bool unchanged = !input().Version().empty() && !earlier.finished().empty() &&
                           earlier.fingerprint() == checkpoint_.fingerprint();
    const int least_parts = std::ceil(job().demand().work.duration / kLongestDurablePart);
    ASSIGN_OR_RETURN(std::optional<Split> split,
                     job().PlanSplit(unchanged ? earlier.parts() : least_parts));
    // All parts need the same encoders, and this node may lack the earlier ones.
    if (split && unchanged && (earlier.nvenc() & ~split->nvenc.to_ullong()) == 0) {
      split->parts = earlier.parts();
      split->nvenc = earlier.nvenc();
      for (const stored::FinishedPiece& piece : earlier.finished()) {
        if (IsIntact(piece)) *checkpoint_.add_finished() = piece;
      }
      Log(LogLevel::kInfo, "resuming with ", checkpoint_.finished_size(), " tasks done");
    }
    if (split) {
      checkpoint_.set_parts(split->parts);
      checkpoint_.set_nvenc(split->nvenc.to_ullong());
    }
    std::set<std::string> kept;
    for (const stored::FinishedPiece& piece : checkpoint_.finished())
      kept.insert(piece.file_name());
    RETURN_IF_ERROR(folder_.RemoveEarlier(kept));
    return split;
  }

  std::string Fingerprint() const {
    const wire::PlanSummary& plan_summary = job().plan_summary();
    std::string text =
        absl::StrCat(kPartFormat, " ", input().Version(), " ", plan_summary.duration_us());
    for (const wire::VideoWork& encode : plan_summary.encodes()) {
      absl::StrAppend(&text, " ", encode.software_name(), ":", encode.width(), "x",
                      encode.height());
    }
    // Parts stored without this mark may lack pictures, or have wrong ones, in these codecs.
    const std::set<std::string> once_wrong{"vp8", "vp9", "av1", "mpeg4", "mjpeg", "vc1"};
    if (once_wrong.contains(plan_summary.decode().codec())) text += " accounted";
    if (plan_summary.once_misread()) text += " reread";
    // Without this one they had no cap, and so were cut at the source's keyframes.
    const auto& renditions = job().start().spec().renditions();
    if (std::any_of(renditions.begin(), renditions.end(),
                    [](const v1::Rendition& rendition) { return !rendition.level().empty(); })) {
      text += " capped";
    }
    return absl::CHexEscape(text);
  }

  bool IsIntact(const stored::FinishedPiece& piece) const {
    if (!folder_.Has(piece.file_name())) return false;
    if (!job().plan_summary().numbered_stills()) return true;
    // An attempt may have ended while it was gathering them.
    const auto stills = folder_.Open(piece.file_name());
    if (!stills.ok()) return false;
    const auto names = ListFolder((*stills)->fd());
    return names.ok() && std::ssize(*names) == piece.result().frames();
  }

  NewWorkspace NewOutputWorkspace() override {
    if (!output_name_.empty()) RETURN_IF_ERROR(folder_.Remove(output_name_));
    output_name_ = folder_.NewName();
    return folder_.Open(output_name_);
  }

  NewWorkspace NewPartsWorkspace() override { return folder_.Open(); }

  PieceJournal* journal() override { return this; }

  std::vector<FinishedPiece> Finished() const override {
    std::vector<FinishedPiece> pieces;
    for (const stored::FinishedPiece& piece : checkpoint_.finished()) {
      pieces.push_back({std::nullopt, piece.file_name(), piece.result()});
      if (piece.part() != kAudioPart) pieces.back().part = piece.part();
    }
    return pieces;
  }

  std::string NewName() override { return folder_.NewName(); }

  // Stills have their final names from the start, so each attempt at a part needs its own folder.
  absl::StatusOr<UniqueFd> FolderFor(const std::string& name) override {
    ASSIGN_OR_RETURN(const auto workspace,
                     folder_.Open(job().plan_summary().numbered_stills() ? name : "."));
    return Duplicate(workspace->fd());
  }

  absl::Status Record(const FinishedPiece& finished) override {
    RETURN_IF_ERROR(folder_.Sync(finished.file_name));
    stored::FinishedPiece& piece = *checkpoint_.add_finished();
    piece.set_part(finished.part.value_or(kAudioPart));
    piece.set_file_name(finished.file_name);
    *piece.mutable_result() = finished.result;
    return keeper_.Offer(checkpoint_);
  }

  absl::Status Forget(int part) override {
    auto& finished = *checkpoint_.mutable_finished();
    finished.erase(std::remove_if(finished.begin(), finished.end(),
                                  [&](const auto& piece) { return piece.part() == part; }),
                   finished.end());
    return keeper_.Offer(checkpoint_);
  }

  NewWorkspace GatherStills(std::unique_ptr<Workspace> /*parts*/) override {
    ASSIGN_OR_RETURN(std::unique_ptr<Workspace> all, NewOutputWorkspace());
    for (const stored::FinishedPiece& piece : checkpoint_.finished()) {
      ASSIGN_OR_RETURN(const auto part, folder_.Open(piece.file_name()));
      ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(part->fd()));
      absl::Status moved;
      for (const std::string& name : names) moved.Update(part->MoveOut(name, all->fd()));
      // An attempt that has lost its lease, and does not know yet, may have taken some.
      if (!moved.ok() || std::ssize(names) != piece.result().frames()) {
        return Error(kCannotSplit, "some of a part's stills are missing");
      }
    }
    return all;
  }

  absl::Status Deliver(const Workspace& workspace, const v1::TranscodeResult& result) override {
    stored::Publication publication;
    *publication.mutable_result() = result;
    if (job().start().has_output_path()) {
      ASSIGN_OR_RETURN(const std::vector<std::string> names, destination().FilesIn(workspace));
      RETURN_IF_ERROR(folder_.Sync(output_name_));
      publication.set_workspace(output_name_);
      publication.mutable_file_names()->Assign(names.begin(), names.end());
    } else {
      ASSIGN_OR_RETURN(*publication.mutable_uploads(), destination().Stage(workspace));
      if (publication.uploads().empty()) {
        // A plain PUT cannot be staged.
        RETURN_IF_ERROR(keeper_.Commit(checkpoint_));
        return destination().Deliver(workspace);
      }
    }
    *checkpoint_.mutable_publication() = publication;
    RETURN_IF_ERROR(keeper_.Commit(checkpoint_));
    return Publish(job().services(), job().call(), job().start(), folder_, publication);
  }

  JobFolder& folder_;
  stored::Checkpoint checkpoint_;
  CheckpointKeeper& keeper_;
  std::string output_name_;  // Of the workspace that the output is being made in.
};

}  // namespace

absl::StatusOr<v1::TranscodeResult> RunDurableJob(const Services& services, Call& call,
                                                  const v1::TranscodeStart& start,
                                                  JobFolder& folder, stored::Checkpoint checkpoint,
                                                  CheckpointKeeper& keeper) {
  if (checkpoint.has_publication()) {
    const stored::Publication& publication = checkpoint.publication();
    if (!start.has_output_path() || folder.Has(publication.workspace())) {
      RETURN_IF_ERROR(Publish(services, call, start, folder, publication));
      return publication.result();
    }
    // Someone has removed the job's folder.
    checkpoint.Clear();
    RETURN_IF_ERROR(keeper.Commit(checkpoint));
  }
  ASSIGN_OR_RETURN(Job job, Job::Create(services, call, start));
  return DurableFileJob(job, folder, std::move(checkpoint), keeper).Run();
}

}  // namespace transcoded
