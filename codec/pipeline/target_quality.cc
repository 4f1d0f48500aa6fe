#include "codec/pipeline/target_quality.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "codec/media/bitstream.h"
#include "codec/pipeline/part_file.h"
#include "codec/pipeline/shot_finder.h"
#include "codec/pipeline/trial_encoder.h"
#include "codec/plan/quality_search.h"
#include "codec/plan/target_plan.h"

namespace transcoded::pipeline {
namespace {

// The best trial of one stretch of a variant.
struct Winner {
  TrialEncode encode;
  // Unset for a variant that has no target, and for a stretch that has no frame.
  std::optional<plan::QualitySearch> search;

  plan::VideoTotals Totals() const {
    const int64_t frames = encode.report.frames;
    if (!search) return {encode.file().bytes, frames};
    return {encode.file().bytes, frames, search->reached() ? 0 : frames,
            search->best().vmaf * frames};
  }
};

// Follows a player's buffer, so that each stretch's encoder starts where the last one left it.
class RateBuffer {
 public:
  explicit RateBuffer(const plan::EncoderSettings& settings)
      : rate_(settings.rate),
        time_base_(settings.time_base),
        bits_(kFirstFullness * rate_.buffer_bits) {}

  void Take(const AVPacket& packet) {
    const double refill = rate_.max_bitrate * av_q2d(time_base_) * packet.duration;
    bits_ = std::min<double>(std::max(bits_ - 8.0 * packet.size, 0.0) + refill, rate_.buffer_bits);
  }

  int64_t bits() const {
    return std::llround(
        std::clamp(bits_, kLeastFullness * rate_.buffer_bits, kFirstFullness * rate_.buffer_bits));
  }

 private:
  // As x264 and our own encoder begin.
  static constexpr double kFirstFullness = 0.9;
  // A keyframe needs some room.
  static constexpr double kLeastFullness = 0.1;

  plan::RateControl rate_;
  AVRational time_base_;
  double bits_;
};

// Searches the stretches of a plan's variants, in order of time.
class StretchSearcher {
 public:
  StretchSearcher(const ExtraPass& pass, const plan::Plan& plan)
      : plan_(plan), encoder_(pass, plan) {
    for (const plan::VariantPlan& variant : plan.variants) {
      const plan::RenditionPlan& rendition = variant.rendition.value();
      predictors_.emplace_back(rendition.target.value_or(plan::QualityTarget{}).vmaf,
                               plan::ScaleOfStretches(rendition.encoder));
      buffers_.emplace_back(rendition.encoder);
    }
  }

  // By variant. The range is as for a TrialEncoder.
  absl::StatusOr<std::vector<Winner>> Search(const std::optional<PartRange>& range,
                                             bool same_shot) {
    std::vector<Winner> winners;
    for (size_t variant = 0; variant < plan_.variants.size(); ++variant) {
      const plan::RenditionPlan& rendition = plan_.variants[variant].rendition.value();
      Winner winner;
      if (rendition.target) {
        winner.search = BeginSearch(variant, winners, same_shot);
        RETURN_IF_ERROR(RunTrials(variant, range, winner));
      } else {
        ASSIGN_OR_RETURN(winner.encode, encoder_.Run(variant, rendition.encoder, range));
      }
      if (winner.search) predictors_[variant].Learn(*winner.search);
      for (const media::PacketPtr& packet : winner.encode.packets) buffers_[variant].Take(*packet);
      winners.push_back(std::move(winner));
    }
    return winners;
  }

 private:
  // A lower rung has the quality of the rung above, unless it reaches the target in fewer bytes.
  plan::QualitySearch BeginSearch(size_t variant, const std::vector<Winner>& earlier,
                                  bool same_shot) const {
    const plan::RenditionPlan& rendition = plan_.variants[variant].rendition.value();
    const plan::QualityTarget& target = rendition.target.value();
    plan::QualityGuess guess = predictors_[variant].Guess(same_shot);
    std::optional<int64_t> budget;
    if (target.rung_above) {
      if (const std::optional<plan::QualitySearch>& above = earlier[*target.rung_above].search) {
        guess.quality = above->best().quality;
        budget = above->reached() ? above->best().bytes : 0;
      }
    }
    return {target.vmaf, plan::ScaleOfStretches(rendition.encoder), guess, budget};
  }

  absl::Status RunTrials(size_t variant, const std::optional<PartRange>& range, Winner& winner) {
    plan::QualitySearch& search = winner.search.value();
    plan::EncoderSettings settings = plan_.variants[variant].rendition.value().encoder;
    if (range) settings.rate.initial_buffer_bits = buffers_[variant].bits();
    while (const std::optional<double> quality = search.Next()) {
      settings.tuning.fine_quality = quality;
      ASSIGN_OR_RETURN(TrialEncode trial, encoder_.Run(variant, settings, range));
      if (trial.report.frames == 0) {
        winner = {std::move(trial)};
        break;
      }
      const std::optional<double> vmaf = trial.file().vmaf;
      if (!vmaf) return Error(kInternal, "a trial encode was not scored");
      if (search.Record({*quality, *vmaf, trial.file().bytes})) winner.encode = std::move(trial);
    }
    return absl::OkStatus();
  }

  const plan::Plan& plan_;
  TrialEncoder encoder_;
  // By variant.
  std::vector<plan::QualityPredictor> predictors_;
  std::vector<RateBuffer> buffers_;
};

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

// Puts the winners of one stretch after another into a part's file.
class StretchWriter {
 public:
  StretchWriter(const TargetPart& part, media::ProgressTracker& tracker)
      : part_(part),
        findings_(part.plan.variants.size()),
        output_(part.plan, MakePartWriter(part.destination, part.file_name, findings_)),
        report_(output_.report()) {
    report_.notes = part.plan.notes;
    if (part.reports_progress) output_.ReportProgressTo(tracker, part.range.BeginTime());
  }

  absl::Status Append(TimeRange time, std::vector<Winner> winners) {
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

  absl::StatusOr<Report> Finish() {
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

 private:
  absl::Status Open(const std::vector<Winner>& winners) {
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
  absl::Status MatchHeaders(size_t variant, TrialEncode& encode) {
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

  void Account(size_t variant, TimeRange time, const Winner& winner) {
    const Report& trial = winner.encode.report;
    report_.notes.AddAll(trial.notes);
    report_.converter = trial.converter;
    // The daemon leaves out the names that this repeats.
    if (!absl::StrContains(report_.decoder, trial.decoder))
      absl::StrAppend(&report_.decoder, report_.decoder.empty() ? "" : "+", trial.decoder);
    findings_[variant].totals.Add(winner.Totals());
    if (!winner.search) return;
    if (!winner.search->reached()) plan::WarnOfMissedTarget(part_.plan, variant, report_.notes);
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
  absl::Status Interleave(std::vector<Winner>& winners) {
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

  const TargetPart& part_;
  // Both are by variant. The parameters are the first stretch's.
  std::vector<PartFindings> findings_;
  std::vector<media::ParametersPtr> parameters_;
  TaskOutput output_;
  Report& report_;
  bool list_is_cut_ = false;
};

absl::StatusOr<std::vector<Micros>> FindCuts(const ExtraPass& pass, const plan::Request& request,
                                             TimeRange time) {
  std::vector<Micros> cuts;
  if (time.end - time.start < 2 * plan::kShortestStretch) return cuts;
  const absl::StatusOr<std::vector<Shot>> shots = FindShots(pass, request, time);
  // A part may have no frame. If the input is at fault, the trials will say how.
  if (Is(shots.status(), kInvalidSpec) || Is(shots.status(), kBadInput)) return cuts;
  RETURN_IF_ERROR(shots.status());
  for (const Shot& shot : *shots) cuts.push_back(shot.time.start);
  return cuts;
}

// Returns for each variant whether it stays.
absl::StatusOr<std::vector<bool>> ChooseQualitiesOf(const ExtraPass& pass, plan::Plan& plan) {
  ASSIGN_OR_RETURN(const std::vector<Winner> winners,
                   StretchSearcher(pass, plan).Search(std::nullopt, /*same_shot=*/false));
  plan.notes.Add(
      "one quality was chosen for the whole video, since this job cannot be cut into shots");
  std::vector<plan::VideoTotals> totals;
  for (size_t variant = 0; variant < winners.size(); ++variant) {
    totals.push_back(winners[variant].Totals());
    const std::optional<plan::QualitySearch>& search = winners[variant].search;
    if (!search) continue;
    plan::RenditionPlan& rendition = plan.variants[variant].rendition.value();
    rendition.encoder.tuning.fine_quality = search->best().quality;
    rendition.target.value().trials = search->trials();
    if (!search->reached()) plan::WarnOfMissedTarget(plan, variant, plan.notes);
  }
  return plan::DropNeedlessRungs(totals, plan);
}

}  // namespace

absl::StatusOr<Report> MakeTargetPart(const ExtraPass& pass, const TargetPart& part) {
  const PartRange& whole = part.range;
  const TimeRange time{whole.BeginTime(), whole.end ? ToMicros(*whole.end, whole.time_base)
                                                    : part.plan.expected_duration.value()};
  ASSIGN_OR_RETURN(const std::vector<Micros> cuts, FindCuts(pass, part.request, time));
  const std::vector<plan::Stretch> stretches = plan::PlanStretches(part.plan, time, cuts);

  StretchSearcher searcher(pass, part.plan);
  StretchWriter writer(part, pass.tracker);
  for (size_t i = 0; i < stretches.size(); ++i) {
    const bool last = i + 1 == stretches.size();
    const TimeRange covered{stretches[i].begin, last ? time.end : stretches[i + 1].begin};
    PartRange range = whole;
    if (i > 0) range.begin = ToTicks(covered.start, range.time_base);
    if (!last) {
      range.end = ToTicks(covered.end, range.time_base);
      range.ends_at_keyframe = false;
    }
    ASSIGN_OR_RETURN(std::vector<Winner> winners, searcher.Search(range, stretches[i].same_shot));
    RETURN_IF_ERROR(writer.Append(covered, std::move(winners)));
  }
  return writer.Finish();
}

absl::Status ChooseWholeQualities(ExtraPass& pass, std::span<plan::Plan* const> plans) {
  const std::vector<chain::EncoderKind> all = std::exchange(pass.placement.encoders, {});
  size_t next = 0;
  for (plan::Plan* plan : plans) {
    ExtraPass own = pass;
    std::vector<chain::EncoderKind>& encoders = own.placement.encoders;
    encoders.clear();
    for (const plan::VariantPlan& variant : plan->variants) {
      if (variant.rendition && next < all.size()) encoders.push_back(all[next++]);
    }
    std::vector<bool> kept(encoders.size(), true);
    if (plan::HasTarget(*plan)) {
      ASSIGN_OR_RETURN(kept, ChooseQualitiesOf(own, *plan));
    }
    for (size_t i = 0; i < encoders.size(); ++i) {
      if (kept[i]) pass.placement.encoders.push_back(encoders[i]);
    }
  }
  return absl::OkStatus();
}

void ListWholeQualities(const plan::Plan& plan, Report& report) {
  for (size_t variant = 0; variant < plan.variants.size(); ++variant) {
    const std::optional<plan::RenditionPlan>& rendition = plan.variants[variant].rendition;
    Report::File& file = report.files[variant];
    if (!rendition || !rendition->target || !rendition->encoder.tuning.fine_quality || !file.vmaf)
      continue;
    file.qualities.push_back({{Micros(0), report.duration},
                              *rendition->encoder.tuning.fine_quality,
                              *file.vmaf,
                              rendition->target->trials});
  }
}

}  // namespace transcoded::pipeline
