#include "server/daemon/jobs/request.h"

#include <algorithm>
#include <climits>
#include <filesystem>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "base/url.h"
#include "server/common/control/failure.h"
#include "server/common/remote/remote_object.h"
#include "server/daemon/storage/files.h"

namespace transcoded::jobs {
namespace {

constexpr size_t kMaxStartBytes = 32 << 10;
constexpr int kMaxPriority = 100;
constexpr int kMaxFurtherInputs = 200;

// `Message` is a TranscodeStart or a FurtherOutput.
template <typename Message>
JobOutput ReadOutput(const Message& message, int index) {
  JobOutput output{.index = index, .spec = message.spec()};
  if (message.has_output_path()) {
    output.destination = JobOutput::kFolder;
    output.location = message.output_path();
    output.name = std::filesystem::path(output.location).filename();
  } else if (message.has_output_url()) {
    output.destination = JobOutput::kUrl;
    output.location = message.output_url();
    if (output.spec.live()) {
      // The name picks the format that the protocol carries.
      output.name = SchemeOf(output.location).starts_with("rtmp") ? "stream.flv" : "stream.ts";
    } else if (const absl::StatusOr<UrlParts> url = UrlParts::Parse(output.location); url.ok()) {
      output.name = remote::FileNameOf(*url);
    }
  } else {
    output.name = output.location = message.output_name();
  }
  return output;
}

void CopyJobFields(const v1::TranscodeSpec& from, v1::TranscodeSpec& to) {
  to.clear_start();
  to.clear_duration();
  to.clear_end();
  if (from.has_end()) *to.mutable_end() = from.end();
  if (from.has_start()) *to.mutable_start() = from.start();
  if (from.has_duration()) *to.mutable_duration() = from.duration();
  *to.mutable_pieces() = from.pieces();
  to.set_deinterlace(from.deinterlace());
  to.set_program(from.program());
  to.set_strict(from.strict());
  *to.mutable_skip_codecs() = from.skip_codecs();
}

// The field that holds for the whole job and that `further` sets to another value, or null.
const char* ConflictingField(const v1::TranscodeSpec& first, const v1::TranscodeSpec& further) {
  const auto differ = [](const google::protobuf::Duration& a, const google::protobuf::Duration& b) {
    return a.seconds() != b.seconds() || a.nanos() != b.nanos();
  };
  if (further.has_start() && differ(further.start(), first.start())) return "start";
  if (further.has_duration() && differ(further.duration(), first.duration())) return "duration";
  if (further.has_end() && differ(further.end(), first.end())) return "end";
  const auto same = [](const v1::Piece& a, const v1::Piece& b) {
    return a.SerializeAsString() == b.SerializeAsString();
  };
  if (!further.pieces().empty() && !std::ranges::equal(further.pieces(), first.pieces(), same))
    return "pieces";
  const v1::Deinterlace usual = v1::DEINTERLACE_FRAME;
  const bool first_is_unset = first.deinterlace() == v1::DEINTERLACE_UNSPECIFIED;
  if (further.deinterlace() != v1::DEINTERLACE_UNSPECIFIED &&
      further.deinterlace() != (first_is_unset ? usual : first.deinterlace())) {
    return "deinterlace";
  }
  if (further.program() != 0 && further.program() != first.program()) return "program";
  if (!further.skip_codecs().empty() &&
      !std::ranges::equal(further.skip_codecs(), first.skip_codecs()))
    return "skip_codecs";
  return further.strict() && !first.strict() ? "strict" : nullptr;
}

absl::Status CheckFurtherOutput(const v1::TranscodeSpec& first, const JobOutput& further) {
  if (first.only_if_smaller() || further.spec.only_if_smaller()) {
    return Error(kInvalidSpec, "only a job with one output can be skipped for its size");
  }
  if (further.location.empty()) {
    return Error(kInvalidSpec,
                 absl::StrCat("further output ", further.index, " needs a path, a name or a URL"));
  }
  const char* field = ConflictingField(first, further.spec);
  if (field == nullptr) return absl::OkStatus();
  return Error(kInvalidSpec,
               absl::StrCat("`", field, "` holds for the whole job, but ", further.label(),
                            " has another value than the first output"));
}

absl::Status CheckNeedsNoStoredChannel(const v1::TranscodeStart& start) {
  for (const JobOutput& output : OutputsOf(start)) {
    const char* what =
        output.spec.live() && !start.also().empty() ? "a live transcode has only one output"
        : output.spec.has_retention()               ? "a transcode has no retention"
        : output.spec.packaging().low_latency()     ? "a transcode cannot make low-latency HLS"
                                                    : nullptr;
    if (what != nullptr)
      return Error(kInvalidSpec, absl::StrCat(what, ": that needs a channel (`channel create`)"));
  }
  return absl::OkStatus();
}

absl::Status CheckFurtherInputs(const v1::TranscodeStart& start) {
  if (start.inputs_size() > kMaxFurtherInputs) {
    return Error(kInvalidSpec,
                 absl::StrCat("a job has at most ", kMaxFurtherInputs, " further inputs"));
  }
  std::set<std::string> names;
  for (const v1::FurtherInput& input : start.inputs()) {
    if (input.name().empty() || input.name().size() > NAME_MAX ||
        !names.insert(input.name()).second) {
      return Error(kInvalidSpec,
                   "each further input needs a name of its own, of at most 255 bytes");
    }
    if (input.path().empty() && input.url().empty() &&
        (!input.has_upload_size() || input.upload_size() < 0)) {
      return Error(kInvalidSpec,
                   "the input " + input.name() + " needs a path, a URL or an upload size");
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::string JobOutput::label() const {
  if (destination != kUrl) return location;
  // A malformed URL may hold a secret too, and cannot be redacted.
  return SchemeOf(location).empty() ? "" : RedactUrl(location);
}

std::vector<JobOutput> OutputsOf(const v1::TranscodeStart& start) {
  std::vector<JobOutput> outputs{ReadOutput(start, 0)};
  for (const v1::FurtherOutput& further : start.also()) {
    outputs.push_back(ReadOutput(further, static_cast<int>(outputs.size())));
    CopyJobFields(start.spec(), outputs.back().spec);
  }
  return outputs;
}

absl::Status CheckStart(const v1::TranscodeStart& start, JobKind kind) {
  if (start.ByteSizeLong() > kMaxStartBytes) {
    return Error(kInvalidSpec, "the request is larger than 32 KiB");
  }
  if (start.priority() < -kMaxPriority || start.priority() > kMaxPriority) {
    return Error(kInvalidSpec, "the priority must be from -100 to 100");
  }
  if (start.also_size() >= kMaxOutputs) {
    return Error(kInvalidSpec, absl::StrCat("a job has at most ", kMaxOutputs, " outputs"));
  }
  // A task's command has the pieces once for each output, and must fit in a packet.
  if (!start.spec().pieces().empty() &&
      start.spec().ByteSizeLong() * (start.also_size() + 1) > 4 * kMaxStartBytes) {
    return Error(kInvalidSpec, "that is too many pieces for so many outputs: run several jobs");
  }
  if (kind == JobKind::kTranscode) RETURN_IF_ERROR(CheckNeedsNoStoredChannel(start));
  for (int i = 0; i < start.also_size(); ++i) {
    RETURN_IF_ERROR(CheckFurtherOutput(start.spec(), ReadOutput(start.also(i), i + 1)));
  }
  for (const JobOutput& output : OutputsOf(start)) {
    if (output.spec.crop_auto() && output.spec.has_crop())
      return Error(kInvalidSpec, "give a crop or `crop_auto`, not both");
  }
  return CheckFurtherInputs(start);
}

absl::Status CheckOutputName(const JobOutput& output) {
  if (output.destination == JobOutput::kClient && output.name.empty()) return absl::OkStatus();
  if (output.destination == JobOutput::kUrl && !output.spec.live()) {
    RETURN_IF_ERROR(UrlParts::Parse(output.location).status());
    if (control::ValidUtf8(output.name) != output.name) {
      return Error(kInvalidSpec, "the file name in the output's URL is not UTF-8");
    }
  }
  if (storage::IsPlainName(output.name) && output.name.size() <= NAME_MAX) return absl::OkStatus();
  return Error(kInvalidSpec,
               "the output needs a file name, without a folder, of at most 255 bytes");
}

v1::TranscodeStart Redacted(v1::TranscodeStart start) {
  const auto redact_output = [](auto& message) {
    if (message.has_output_url()) message.set_output_url(RedactUrl(message.output_url()));
  };
  start.set_input_url((start.spec().live() ? RedactLiveUrl : RedactUrl)(start.input_url()));
  for (v1::FurtherInput& input : *start.mutable_inputs()) {
    if (input.has_url()) input.set_url(RedactUrl(input.url()));
  }
  redact_output(start);
  for (v1::FurtherOutput& further : *start.mutable_also()) redact_output(further);
  return start;
}

std::string DescribeOutputs(const v1::TranscodeStart& start) {
  // The request may not have been checked yet.
  if (start.also_size() >= kMaxOutputs) return ReadOutput(start, 0).label();
  return absl::StrJoin(OutputsOf(start), ", ",
                       [](std::string* text, const JobOutput& output) { *text += output.label(); });
}

}  // namespace transcoded::jobs
