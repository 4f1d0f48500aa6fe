#include "codec/pipeline/stretch_writer.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "codec/media/bitstream.h"

namespace transcoded::pipeline {
namespace {

// x264 opens each encode with some 700 bytes that list its settings, in an SEI of user data.
absl::Status RemoveSettingsMessage(TrialEncode& encode) {
  if (encode.file().encoder != "libx264" || encode.packets.empty()) return absl::OkStatus();
  constexpr uint8_t kUserData[] = {6, 5};
  constexpr int kStartCodeBytes = 3;
  media::PacketPtr& packet = encode.packets.front();
  const media::Bytes all = media::BytesOf(*packet);
  for (const media::Bytes unit : media::SplitAtStartCodes(all)) {
    if (unit.size() < 2 || !std::ranges::equal(unit.first(2), kUserData)) continue;
    std::vector<uint8_t> rest(all.data(), unit.data() - kStartCodeBytes);
    rest.insert(rest.end(), unit.data() + unit.size(), all.data() + all.size());
    ASSIGN_OR_RETURN(packet, media::WithBytes(*packet, rest));
    break;
  }
  return absl::OkStatus();
}

}  // namespace

StretchWriter::StretchWriter(const TargetPart& part, media::ProgressTracker& tracker)
    : part_(part),
      findings_(part.plan.variants.size()),
      output_(part.plan, MakePartWriter(part.destination, part.file_name, findings_)),
      report_(output_.report()) {
  report_.notes = part.plan.notes;
  if (part.reports_progress) output_.ReportProgressTo(tracker, part.range.BeginTime());
}

absl::Status StretchWriter::Append(TimeRange time, std::vector<BestTrial> winners) {
  const bool opens_stream = parameters_.empty() && !part_.range.begin;
  if (parameters_.empty()) RETURN_IF_ERROR(Open(winners));
  const int64_t frames = winners.front().encode.report.frames;
  for (size_t variant = 0; variant < winners.size(); ++variant) {
    if (winners[variant].encode.report.frames != frames)
      return Error(kCannotSplit, "the renditions of a shot have different frames");
    if (!opens_stream) RETURN_IF_ERROR(RemoveSettingsMessage(winners[variant].encode));
    RETURN_IF_ERROR(MatchHeaders(variant, winners[variant].encode));
    Account(variant, time, winners[variant]);
  }
  for (int64_t frame = 0; frame < frames; ++frame) output_.CountFrame();
  return Interleave(winners);
}

absl::StatusOr<Report> StretchWriter::Finish() {
  if (part_.plan.strict) RETURN_IF_ERROR(report_.notes.CheckNothingIsLost());
  RETURN_IF_ERROR(output_.Finish());
  for (size_t variant = 0; variant < findings_.size(); ++variant) {
    Report::File& file = report_.files[variant];
    if (file.qualities.empty()) continue;
    file.vmaf = findings_[variant].totals.vmaf();
    // The last stretch runs to wherever the video ends.
    if (!part_.range.end && !list_is_cut_) file.qualities.back().range.end = output_.reached();
  }
  return report_;
}

absl::Status StretchWriter::Open(const std::vector<BestTrial>& winners) {
  const plan::VideoPlan& video = part_.plan.video.value();
  for (size_t variant = 0; variant < winners.size(); ++variant) {
    const TrialEncode& first = winners[variant].encode;
    ASSIGN_OR_RETURN(parameters_.emplace_back(), media::CopyParameters(*first.parameters));
    output_.AddTrack(variant, {.parameters = parameters_.back().get(),
                               .time_base = video.time_base,
                               .encoder = first.file().encoder});
  }
  return output_.Open();
}

// Our encoders are set up to write the same parameter sets at any quality. A driver need not.
absl::Status StretchWriter::MatchHeaders(size_t variant, TrialEncode& encode) {
  const AVCodecParameters& first = *parameters_[variant];
  const media::Bytes own = media::HeaderOf(*encode.parameters);
  const bool differ = !std::ranges::equal(own, media::HeaderOf(first));
  if (encode.file().encoder != report_.files[variant].encoder ||
      encode.parameters->video_delay != first.video_delay ||
      (differ && first.codec_id != AV_CODEC_ID_H264 && first.codec_id != AV_CODEC_ID_HEVC)) {
    return Error(kCannotSplit, "the shots were not encoded alike");
  }
  if (!differ) return absl::OkStatus();
  findings_[variant].headers_vary = true;
  for (media::PacketPtr& packet : encode.packets) {
    if (!media::IsKeyframe(*packet)) continue;
    std::vector<uint8_t> bytes(own.begin(), own.end());
    bytes.insert(bytes.end(), packet->data, packet->data + packet->size);
    ASSIGN_OR_RETURN(packet, media::WithBytes(*packet, bytes));
  }
  return absl::OkStatus();
}

void StretchWriter::Account(size_t variant, TimeRange time, const BestTrial& winner) {
  const Report& trial = winner.encode.report;
  report_.notes.AddAll(trial.notes);
  report_.converter = trial.converter;
  // The daemon leaves out the names that this repeats.
  if (!absl::StrContains(report_.decoder, trial.decoder))
    absl::StrAppend(&report_.decoder, report_.decoder.empty() ? "" : "+", trial.decoder);
  findings_[variant].totals.Add(winner.Totals());
  if (!winner.search) return;
  plan::TellOfMiss(*winner.search, part_.plan, variant, report_.notes);
  std::vector<Report::Quality>& listed = report_.files[variant].qualities;
  if (listed.size() < part_.most_listed) {
    const plan::Trial& best = winner.search->best();
    listed.push_back({time, best.quality, best.vmaf, winner.search->trials()});
  } else {
    list_is_cut_ = true;
    report_.notes.Add(kQualitiesLeftOut);
  }
}

// The join reads a part once, and gives every variant its audio as the video goes by.
absl::Status StretchWriter::Interleave(std::vector<BestTrial>& winners) {
  struct Entry {
    int64_t dts = 0;
    size_t variant = 0;
    media::PacketPtr packet;
  };
  std::vector<Entry> entries;
  for (size_t variant = 0; variant < winners.size(); ++variant) {
    int64_t latest = INT64_MIN;
    for (media::PacketPtr& packet : winners[variant].encode.packets) {
      latest = std::max(latest, packet->dts);
      entries.push_back({latest, variant, std::move(packet)});
    }
  }
  std::ranges::stable_sort(entries, {}, &Entry::dts);
  for (Entry& entry : entries)
    RETURN_IF_ERROR(output_.Write(entry.variant, 0, std::move(entry.packet)));
  return absl::OkStatus();
}

}  // namespace transcoded::pipeline
