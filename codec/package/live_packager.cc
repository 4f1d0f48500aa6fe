#include "codec/package/live_packager.h"

#include <algorithm>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "codec/package/caption_finder.h"
#include "codec/package/describe_stream.h"
#include "codec/package/live_cutter.h"
#include "codec/package/live_folder.h"
#include "codec/package/live_listing.h"
#include "codec/plan/ladder.h"

namespace transcoded::package {
namespace {

// In bits a second, over any segment, before the container's share.
int64_t ExpectedVideoPeak(const media::TrackHeader& header, const plan::VariantPlan& variant,
                          Micros segment_duration) {
  const AVCodecParameters& video = *header.parameters;
  const plan::RateControl rate =
      variant.rendition ? variant.rendition->encoder.rate : plan::RateControl{};
  // A segment may also spend all that the rate buffer holds.
  if (rate.max_bitrate != 0) {
    return rate.max_bitrate + av_rescale(rate.buffer_bits, 1'000'000, segment_duration.count());
  }
  const double frame_rate = IsPositive(header.frame_rate) ? av_q2d(header.frame_rate) : 0;
  return plan::UsualCap(variant.rendition ? rate.bitrate : std::max<int64_t>(video.bit_rate, 0),
                        1.0 * video.width * video.height, frame_rate);
}

int64_t ExpectedAudioPeak(const AVCodecParameters& audio) {
  constexpr int64_t kGenerousChannel = 128'000;
  return audio.bit_rate > 0 ? audio.bit_rate * 5 / 4
                            : kGenerousChannel * audio.ch_layout.nb_channels;
}

int64_t WithContainer(int64_t bitrate, const MediaStream& stream) {
  constexpr double kAudioPacketsPerSecond = 50;
  // In bytes. A transport stream also fills each frame's last packet up.
  const int each_packet = stream.ts_segments ? 188 : 24;
  const bool video = stream.kind == plan::TrackKind::kVideo && IsPositive(stream.frame_rate);
  const double packets = video ? av_q2d(stream.frame_rate) : kAudioPacketsPerSecond;
  return bitrate + bitrate / (stream.ts_segments ? 25 : 100) +
         std::llround(8 * each_packet * packets);
}

class LivePackager final : public media::OutputWriter {
 public:
  LivePackager(const plan::Plan& plan, const plan::PackagePlan& package,
               media::Destination& destination, media::Folder* folder, Micros time_for_last_parts)
      : plan_(plan),
        package_(package),
        time_for_last_parts_(time_for_last_parts),
        folder_(package.playlist, destination, folder) {}

  absl::Status Open(const media::VariantHeaders& headers) override {
    return Guarded([&] {
      RETURN_IF_ERROR(Describe(headers));
      const std::vector<media::TrackHeader> own = HeadersByStream(headers);
      ASSIGN_OR_RETURN(state_, folder_.Begin(FreshState(own)));
      std::optional<std::chrono::seconds> target;
      if (state_.target_seconds() > 0) target = std::chrono::seconds(state_.target_seconds());
      cutter_.emplace(package_, streams_, target,
                      [this](const Chunk& chunk) { return Store(chunk); });
      if (videos_ > 0) RETURN_IF_ERROR(captions_.SetHeader(*own.front().parameters));
      return cutter_->Open(own, std::exchange(given_zero_, std::nullopt));
    });
  }

  absl::Status Write(size_t variant, int track, media::PacketPtr packet) override {
    const bool video = videos_ > 0 && track == 0;
    // Every variant is given the same audio.
    if (!video && variant > 0) return first_failure_;
    return Guarded([&] {
      const size_t stream = video ? variant : videos_ + track - (videos_ > 0 ? 1 : 0);
      if (video && variant == 0) RETURN_IF_ERROR(captions_.Read(*packet));
      av_packet_rescale_ts(packet.get(), time_bases_[stream], streams_[stream].time_base);
      return cutter_->Write(stream, std::move(packet));
    });
  }

  absl::Status Resume(const media::VariantHeaders& headers) override {
    return Guarded([&] {
      const std::vector<media::TrackHeader> own = HeadersByStream(headers);
      if (videos_ > 0) RETURN_IF_ERROR(captions_.SetHeader(*own.front().parameters));
      return cutter_->Resume(own, std::exchange(given_zero_, std::nullopt));
    });
  }

  void SetTimeOfDay(Micros time, absl::Time time_of_day) override {
    given_zero_ = time_of_day - absl::FromChrono(time);
  }

  absl::Status AddCue(const media::SpliceCue& cue) override {
    if (cutter_) cutter_->AddCue(cue);
    return first_failure_;
  }

  absl::Status Finish() override {
    return Guarded([&] {
      state_.set_finished(!state_.low_latency());
      RETURN_IF_ERROR(cutter_->End(/*for_good=*/true));
      if (state_.low_latency()) std::this_thread::sleep_for(time_for_last_parts_);
      RETURN_IF_ERROR(folder_.Finish(state_, expired_));
      return state_.listed().empty() ? Error(kBadInput, "nothing in the input can be played")
                                     : absl::OkStatus();
    });
  }

  absl::Status Suspend() override {
    return Guarded([&] { return cutter_->End(/*for_good=*/false); });
  }

  int64_t size(size_t variant) const override {
    return variant < totals_.size() ? totals_[variant].written : 0;
  }

 private:
  // Of one stream.
  struct Totals {
    int64_t written = 0;
    // The growing segment's parts, joined.
    std::vector<uint8_t> segment;
    int64_t segment_bytes = 0;
    bool segment_repeats = false;
  };

  // After a failure the state is ahead of the files, so nothing more may be written.
  template <class Step>
  absl::Status Guarded(Step step) {
    if (first_failure_.ok()) first_failure_ = step();
    return first_failure_;
  }

  std::vector<media::TrackHeader> HeadersByStream(const media::VariantHeaders& headers) const {
    std::vector<media::TrackHeader> own;
    own.reserve(videos_ + headers.front().size());
    for (size_t variant = 0; variant < videos_; ++variant) own.push_back(headers[variant].front());
    own.insert(own.end(), headers.front().begin() + (videos_ > 0 ? 1 : 0), headers.front().end());
    return own;
  }

  absl::Status Describe(const media::VariantHeaders& headers) {
    videos_ = plan_.video ? headers.size() : 0;
    const std::vector<media::TrackHeader> own = HeadersByStream(headers);
    for (size_t i = 0; i < videos_; ++i)
      streams_.push_back(DescribeVideoStream(own[i], plan_.variants[i].label, package_));
    for (MediaStream& stream : DescribeOtherStreams(std::span(own).subspan(videos_), package_)) {
      if (stream.kind != plan::TrackKind::kAudio) {
        return Error(kInternal, "a live package has only video and audio");
      }
      streams_.push_back(std::move(stream));
    }
    if (streams_.empty()) return Error(kBadInput, "nothing in the input can be played");
    for (const media::TrackHeader& header : own) time_bases_.push_back(header.time_base);
    totals_.resize(streams_.size());
    return absl::OkStatus();
  }

  LiveState FreshState(const std::vector<media::TrackHeader>& headers) const {
    LiveState state;
    state.set_playlist(package_.playlist);
    state.set_manifest(package_.manifest);
    state.set_independent_segments(videos_ == 0 || plan_.variants.front().rendition);
    state.set_low_latency(package_.part_duration.has_value());
    state.set_segment_duration(package_.segment_duration.count());
    state.set_window(package_.window.value_or(Micros(0)).count());
    state.set_next_number(1);
    std::string settings =
        absl::StrCat(state.playlist(), " ", state.manifest(), " ", state.segment_duration(), " ",
                     state.window(), " ", package_.part_duration.value_or(Micros(0)).count());
    for (size_t i = 0; i < streams_.size(); ++i) {
      const MediaStream& stream = streams_[i];
      const AVCodecParameters& parameters = *headers[i].parameters;
      const int64_t peak =
          i < videos_ ? ExpectedVideoPeak(headers[i], plan_.variants[i], package_.segment_duration)
                      : ExpectedAudioPeak(parameters);
      (*state.add_streams() = StoredStream(stream)).set_peak_bitrate(WithContainer(peak, stream));
      absl::StrAppend(&settings, "\n", stream.stem, " ", avcodec_get_name(parameters.codec_id), " ",
                      stream.time_base.den, " ", stream.channels, " ", stream.size.width, "x",
                      stream.size.height, " ", stream.frame_rate.num, "/", stream.frame_rate.den,
                      stream.color.IsHdr() ? " HDR " : " ",
                      i < videos_ && plan_.variants[i].rendition ? peak : 0);
    }
    state.set_settings(settings);
    return state;
  }

  // Without a time of day from the source, the output's first chunk has only just ended.
  absl::Time TimeOfPeriod(const Chunk& first) {
    const TrackChunk& lead = first.tracks.front();
    const auto time = [&](int64_t ticks) {
      return absl::FromChrono(ToMicros(ticks, streams_.front().time_base));
    };
    zero_ = first.clock_zero.value_or(zero_.value_or(absl::Now() - time(lead.end)));
    return *zero_ + time(lead.start);
  }

  absl::Status Store(const Chunk& chunk) {
    for (const std::string& channel : captions_.channels()) {
      if (std::ranges::count(state_.captions(), channel) == 0) state_.add_captions(channel);
    }
    if (chunk.begins_period) ListPeriod(chunk, TimeOfPeriod(chunk), state_);
    ListChunk(chunk, state_);
    const int64_t number = state_.growing().number();
    RETURN_IF_ERROR(WriteChunk(chunk));
    if (chunk.ends_segment) {
      if (state_.target_seconds() == 0) SettleTargets();
      MeasurePeaks();
      ListSegment(state_);
      std::ranges::move(Expire(state_), std::back_inserter(expired_));
    }
    RETURN_IF_ERROR(folder_.Save(state_, /*new_manifest=*/chunk.ends_segment));
    // Only now is it certain which parts they have, even for a run that carries on after a crash.
    for (size_t i = 0; chunk.ends_segment && i < streams_.size(); ++i) {
      const std::vector<uint8_t> joined = std::exchange(totals_[i].segment, {});
      if (joined.empty() || !state_.low_latency()) continue;
      RETURN_IF_ERROR(folder_.Write(streams_[i].SegmentName(number), joined));
    }
    if (state_.listed().empty() || state_.finished()) return absl::OkStatus();
    return folder_.Publish(state_, std::exchange(expired_, {}));
  }

  absl::Status WriteChunk(const Chunk& chunk) {
    const LiveState::Segment& segment = state_.growing();
    for (int i = 0; i < std::ssize(streams_); ++i) {
      const TrackChunk& track = chunk.tracks[i];
      const MediaStream& stream = streams_[i];
      if (track.bytes.empty()) continue;
      if (!track.init.empty()) {
        RETURN_IF_ERROR(folder_.Write(stream.InitName(segment.period()), track.init));
      }
      const std::string name =
          state_.low_latency()
              ? stream.PartName(segment.number(), segment.tracks(i).parts_size() - 1)
              : stream.SegmentName(segment.number());
      RETURN_IF_ERROR(folder_.Write(name, track.bytes));
      Totals& totals = totals_[i];
      totals.written += std::ssize(track.init) + std::ssize(track.bytes);
      totals.segment_bytes += std::ssize(track.bytes);
      totals.segment_repeats = totals.segment_repeats || track.repeats;
      if (!state_.low_latency()) continue;
      if (totals.segment_bytes > kLargestSegment) {
        return Error(kInputOverLimit, "a segment would be over 512 MiB");
      }
      totals.segment.insert(totals.segment.end(), track.bytes.begin(), track.bytes.end());
    }
    return absl::OkStatus();
  }

  void SettleTargets() {
    state_.set_target_seconds(cutter_->target().count());
    for (int i = 0; i < state_.streams_size(); ++i)
      state_.mutable_streams(i)->set_part_target(cutter_->PartTarget(i).count());
  }

  // Where the estimate was too low, players that come later are told the truth.
  void MeasurePeaks() {
    for (int i = 0; i < state_.streams_size(); ++i) {
      const int64_t bytes = std::exchange(totals_[i].segment_bytes, 0);
      const Micros duration = DurationOf(state_, state_.growing(), i);
      if (std::exchange(totals_[i].segment_repeats, false) ||
          duration < package_.segment_duration / 2) {
        continue;
      }
      LiveState::Stream& stream = *state_.mutable_streams(i);
      stream.set_peak_bitrate(
          std::max(stream.peak_bitrate(), av_rescale(bytes, 8'000'000, duration.count())));
    }
  }

  const plan::Plan& plan_;
  const plan::PackagePlan& package_;
  Micros time_for_last_parts_;
  LiveFolder folder_;
  LiveState state_;
  // To be removed once the playlists have been written.
  std::vector<std::string> expired_;
  absl::Status first_failure_;

  size_t videos_ = 0;
  // These three are by stream, of which the videos come first.
  std::vector<MediaStream> streams_;
  std::vector<AVRational> time_bases_;
  std::vector<Totals> totals_;
  std::optional<LiveCutter> cutter_;
  CaptionFinder captions_;

  // The time of day at which the output's clock was zero: for the next period, and for this one.
  std::optional<absl::Time> given_zero_;
  std::optional<absl::Time> zero_;
};

}  // namespace

std::unique_ptr<media::OutputWriter> MakeLivePackager(const plan::Plan& plan,
                                                      const plan::PackagePlan& package,
                                                      media::Destination& destination,
                                                      media::Folder& folder,
                                                      Micros time_for_last_parts) {
  return std::make_unique<LivePackager>(plan, package, destination, &folder, time_for_last_parts);
}

std::unique_ptr<media::OutputWriter> MakeLivePackager(const plan::Plan& plan,
                                                      const plan::PackagePlan& package,
                                                      media::Destination& destination) {
  return std::make_unique<LivePackager>(plan, package, destination, nullptr, kTimeForLastParts);
}

absl::Status CloseLivePackage(const std::string& name, media::Destination& destination,
                              media::Folder& folder) {
  return LiveFolder(name, destination, &folder).Close();
}

}  // namespace transcoded::package
