#include "client/cli/folder_report.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "client/cli/commands.h"
#include "client/cli/json.h"
#include "client/cli/submit_folder.h"
#include "client/cli/text.h"
#include "nlohmann/json.hpp"

namespace transcoded::cli {
namespace {

using FileState = FileOutcome::State;

const char* NameOfState(FileState state) {
  constexpr const char* kNames[] = {"pending", "converted", "done",  "skipped",
                                    "changed", "copied",    "failed"};
  return kNames[static_cast<size_t>(state)];
}

std::string DescribeOutcome(const std::filesystem::path& input, const FileOutcome& outcome) {
  std::string line = absl::StrCat(NameOfState(outcome.state), ": ", input.string());
  if (outcome.output_bytes > 0) {
    absl::StrAppend(&line, ", ", SizeText(outcome.input_bytes), " to ",
                    SizeText(outcome.output_bytes));
  }
  // The summary has the notes of warnings.
  if (!outcome.note.empty() && outcome.warnings.empty()) absl::StrAppend(&line, ": ", outcome.note);
  if (!outcome.failure.ok()) absl::StrAppend(&line, ": ", outcome.failure.message());
  return line;
}

std::vector<std::string> Labelled(const char* label,
                                  const std::vector<std::filesystem::path>& files) {
  std::vector<std::string> lines;
  lines.reserve(files.size());
  for (const std::filesystem::path& file : files) lines.push_back(label + file.string());
  return lines;
}

}  // namespace

absl::Status FolderReport::AddJob(const transcode::v1::Job* job, bool existed) {
  ++(existed ? under_way_ : queued_);
  if (job == nullptr) return absl::OkStatus();
  if (!command_.json) return PrintOutcome(command_, Printable(job->id()) + "\n");
  job_places_[job->id()] = jobs_.size();
  jobs_.push_back(*job);
  return absl::OkStatus();
}

void FolderReport::UpdateJob(const transcode::v1::Job& job) {
  if (const auto place = job_places_.find(job.id()); place != job_places_.end())
    jobs_[place->second] = job;
}

void FolderReport::Set(const std::filesystem::path& input, FileOutcome outcome) {
  const FileState state = outcome.state;
  if (state != FileState::kPending && state != FileState::kDone && state != FileState::kCopied)
    Remark(command_, DescribeOutcome(input, outcome));
  files_[input] = std::move(outcome);
}

void FolderReport::AddNote(const std::string& note) {
  if (std::ranges::count(notes_, note) == 0) notes_.push_back(note);
}

absl::Status FolderReport::Finish() const {
  PrintCounts();
  if (waits()) PrintEnding();
  if (command_.json) RETURN_IF_ERROR(PrintOutcome(command_, AsJson()));
  const int failed = Count(FileState::kFailed);
  if (failed == 0 || !waits()) return absl::OkStatus();
  return Error(kFilesFailed, absl::StrCat(failed, " of ", files_.size(), " files failed"));
}

int FolderReport::Count(FileState state) const {
  return static_cast<int>(
      std::ranges::count(std::views::values(files_), state, &FileOutcome::state));
}

int FolderReport::CountDone() const { return Count(FileState::kDone) + Count(FileState::kChanged); }

FolderReport::Sizes FolderReport::TotalSizes() const {
  Sizes total;
  for (const FileOutcome& outcome : std::views::values(files_)) {
    total.input += outcome.input_bytes;
    total.output += outcome.output_bytes;
  }
  return total;
}

void FolderReport::PrintCounts() const {
  Remark(command_,
         absl::StrCat(queued_, command_.start.validate_only() ? " to queue, " : " queued, ",
                      under_way_, " under way, ", CountDone(), " done already, ", ignored_.size(),
                      " other files ignored"));
  if (const int changed = Count(FileState::kChanged); changed > 0) {
    Remark(command_,
           absl::StrCat(changed, " of those done had other settings; --force redoes them"));
  }
  for (const std::string& note : notes_) Remark(command_, "note: " + note);
}

void FolderReport::PrintFirstFew(const std::vector<std::string>& lines) const {
  constexpr size_t kMostLines = 20;
  for (const std::string& line : std::views::take(lines, kMostLines)) Remark(command_, line);
  if (lines.size() > kMostLines)
    Remark(command_, absl::StrCat("and ", lines.size() - kMostLines, " more, which --json lists"));
}

// The failures come last, where they are seen.
void FolderReport::PrintEnding() const {
  PrintFirstFew(Labelled("hidden: ", hidden_));
  PrintFirstFew(Labelled("ignored: ", ignored_));
  std::vector<std::string> unchecked;
  for (const auto& [input, outcome] : files_) {
    if (!outcome.warnings.empty()) {
      Remark(command_, absl::StrCat("warnings: ", input.string(), ": ",
                                    absl::StrJoin(outcome.warnings, ", "), ": ", outcome.note));
    } else if (outcome.state == FileState::kDone && !outcome.note.empty()) {
      unchecked.push_back(absl::StrCat("unchecked: ", input.string(), ": ", outcome.note));
    }
  }
  PrintFirstFew(unchecked);
  Remark(command_,
         absl::StrFormat(
             "%d converted, %d skipped, %d sidecar files in place, %d unfinished, %d failed",
             Count(FileState::kConverted), Count(FileState::kSkipped), Count(FileState::kCopied),
             Count(FileState::kPending), Count(FileState::kFailed)));
  const auto [input, output] = TotalSizes();
  const int64_t difference = std::abs(input - output);
  Remark(command_,
         absl::StrFormat("%s %s (%.0f%%): %s became %s", output > input ? "grew by" : "saved",
                         SizeText(difference), 100.0 * difference / std::max<int64_t>(input, 1),
                         SizeText(input), SizeText(output)));
  for (const auto& [file, outcome] : files_) {
    if (outcome.state == FileState::kFailed) Remark(command_, DescribeOutcome(file, outcome));
  }
}

std::string FolderReport::AsJson() const {
  using Object = nlohmann::ordered_json;
  const auto [input, output] = TotalSizes();
  Object summary{{"jobs", Object::array()},
                 {"queued", queued_},
                 {"under_way", under_way_},
                 {"done", CountDone()},
                 {"ignored", ignored_.size()}};
  for (const FileState state : {FileState::kConverted, FileState::kSkipped, FileState::kChanged,
                                FileState::kCopied, FileState::kPending, FileState::kFailed}) {
    summary[NameOfState(state)] = Count(state);
  }
  summary["input_bytes"] = input;
  summary["output_bytes"] = output;
  summary["saved_bytes"] = input - output;
  summary["notes"] = notes_;
  for (const char* list : {"files", "failures"}) summary[list] = Object::array();
  summary["ignored_files"] = Labelled("", ignored_);
  summary["hidden_files"] = Labelled("", hidden_);
  for (const transcode::v1::Job& job : jobs_) summary["jobs"].push_back(Object::parse(ToJson(job)));
  for (const auto& [file, outcome] : files_) {
    summary["files"].push_back({{"input", file.string()},
                                {"state", NameOfState(outcome.state)},
                                {"output", outcome.output},
                                {"note", outcome.note},
                                {"warnings", outcome.warnings},
                                {"input_bytes", outcome.input_bytes},
                                {"output_bytes", outcome.output_bytes}});
    if (outcome.state != FileState::kFailed) continue;
    summary["failures"].push_back({{"input", file.string()},
                                   {"reason", ReasonOf(outcome.failure)},
                                   {"message", std::string(outcome.failure.message())}});
  }
  return summary.dump(-1, ' ', /*ensure_ascii=*/true, Object::error_handler_t::replace) + "\n";
}

}  // namespace transcoded::cli
