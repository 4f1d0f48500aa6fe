#include "client/cli/measure_commands.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "base/unique_fd.h"
#include "client/cli/commands.h"
#include "client/cli/json.h"
#include "client/cli/score_chart.h"
#include "client/cli/text.h"
#include "client/staged_file.h"
#include "google/protobuf/util/json_util.h"
#include "transcode/v1/measure.pb.h"

namespace transcoded::cli {
namespace {

namespace v1 = transcode::v1;

// Runs the command's job, and gives the bytes of its one output. The job's notes go to stderr.
absl::StatusOr<std::string> TranscodeToMemory(const Command& command, const Client& client,
                                              const CallOptions& options,
                                              v1::TranscodeResult& result) {
  const UniqueFd file(memfd_create("measurement", MFD_CLOEXEC));
  if (!file.valid()) return ErrnoFailure(kOutputFailed, "cannot hold", "the result");
  ASSIGN_OR_RETURN(result,
                   TranscodeWithProgress(command, client, {Descriptor{file.get()}}, options));
  for (const std::string& note : result.notes()) {
    if (!command.quiet) std::fprintf(stderr, "note: %s\n", Printable(note).c_str());
  }
  std::string bytes;
  for (std::string block(1 << 16, '\0');;) {
    const ssize_t count = pread(file.get(), block.data(), block.size(), std::ssize(bytes));
    if (count < 0) return ErrnoFailure(kOutputFailed, "cannot read", "the result");
    if (count == 0) return bytes;
    bytes.append(block, 0, count);
  }
}

// For an output that is a Message in JSON.
template <typename Message>
absl::StatusOr<Message> Measure(const Command& command, const Client& client,
                                const CallOptions& options, v1::TranscodeResult& result) {
  ASSIGN_OR_RETURN(const std::string json, TranscodeToMemory(command, client, options, result));
  Message message;
  google::protobuf::util::JsonParseOptions parsing;
  // A newer daemon may measure more.
  parsing.ignore_unknown_fields = true;
  if (!google::protobuf::util::JsonStringToMessage(json, &message, parsing).ok())
    return Error(kInternal, "the daemon's measurement cannot be read");
  return message;
}

std::string DescribeShots(const v1::Shots& list) {
  std::vector<std::vector<std::string>> rows{{"SHOT", "START", "END", "LENGTH", "FIRST FRAME"}};
  const auto seconds = [](double time) { return absl::StrFormat("%.3f", time); };
  for (const v1::Shots::Shot& shot : list.shots()) {
    rows.push_back({std::to_string(rows.size()), seconds(shot.start()), seconds(shot.end()),
                    seconds(shot.end() - shot.start()), std::to_string(shot.first_frame())});
  }
  return Table(rows);
}

std::string DescribeScores(const v1::Scores& scores) {
  std::string text = absl::StrFormat(
      "VMAF  %.2f\nPSNR  %.2f dB (luma %.2f dB)\nSSIM  %.4f (luma %.4f)\n"
      "%d frames at %dx%d. The worst seconds:\n",
      scores.vmaf(), scores.psnr(), scores.psnr_y(), scores.ssim(), scores.ssim_y(),
      scores.frames_size(), scores.width(), scores.height());
  std::vector<std::vector<std::string>> rows{{"START", "END", "VMAF"}};
  const auto number = [](double value) { return absl::StrFormat("%.2f", value); };
  for (const v1::Scores::Stretch& worst : scores.worst())
    rows.push_back({number(worst.start()), number(worst.end()), number(worst.vmaf())});
  return text + Table(rows);
}

bool ChartIsAnInput(const Command& command) {
  const auto is_chart = [&](const std::string& path) {
    std::error_code missing;
    return std::filesystem::equivalent(path, command.output, missing);
  };
  return is_chart(command.input == "-" ? "/dev/stdin" : command.input) ||
         std::ranges::any_of(command.start.inputs(), is_chart, &v1::FurtherInput::path);
}

absl::Status Score(const Command& command, const Client& client, const CallOptions& options) {
  std::unique_ptr<StagedFile> chart;
  if (!command.output.empty()) {
    if (ChartIsAnInput(command))
      return Error(kInvalidSpec, "the chart is the same file as an input");
    ASSIGN_OR_RETURN(chart, StagedFile::Create(command.output));
  }
  v1::TranscodeResult result;
  ASSIGN_OR_RETURN(const v1::Scores scores, Measure<v1::Scores>(command, client, options, result));
  if (chart) {
    RETURN_IF_ERROR(chart->Append(DrawScoreChart(scores)));
    RETURN_IF_ERROR(chart->Close());
    RETURN_IF_ERROR(chart->Publish());
  }
  return PrintOutcome(command, command.json ? ToJson(scores, result) : DescribeScores(scores));
}

}  // namespace

absl::Status RunMeasurement(const Command& command, const Client& client,
                            const CallOptions& options) {
  if (command.start.spec().container() == v1::CONTAINER_SCORES)
    return Score(command, client, options);
  v1::TranscodeResult result;
  ASSIGN_OR_RETURN(const v1::Shots shots, Measure<v1::Shots>(command, client, options, result));
  return PrintOutcome(command, command.json ? ToJson(shots) : DescribeShots(shots));
}

}  // namespace transcoded::cli
