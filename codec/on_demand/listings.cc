#include "codec/on_demand/listings.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "base/name_pattern.h"
#include "base/status_macros.h"
#include "codec/on_demand/reading.h"
#include "codec/on_demand/survey.h"
#include "codec/package/codec_string.h"
#include "codec/package/describe_stream.h"
#include "codec/package/hls.h"
#include "codec/package/sprite_index.h"
#include "codec/stage/video_parameters.h"

namespace transcoded::on_demand {
namespace {

using Kind = plan::StreamChoice::Kind;

// The outline travels in one packet.
constexpr int64_t kMostSegments = 30'000;
constexpr Micros kLongestPresentation = std::chrono::hours(48);
constexpr int64_t kMostThumbnails = 100'000;
// hls.js never ends if the last segment is shorter than what the edit list hides.
constexpr Micros kShortestLastSegment = std::chrono::milliseconds(250);
constexpr Micros kLongestShortfall = std::chrono::seconds(5);
constexpr Micros kCueSegment = std::chrono::seconds(30);
// Each segment of an input that cannot seek is decoded from the top.
constexpr Micros kLongestWithoutSeeking = std::chrono::minutes(5);

absl::Status CannotSeek(const char* why) {
  return Error(kBadInput, absl::StrCat(why,
                                       ", so it cannot be played on demand: `run` can make a "
                                       "ladder of it, which `play` then serves"));
}

// Keeps the descriptions of the audio and subtitle tracks.
class TrackDescriber final : public media::OutputWriter {
 public:
  TrackDescriber(const plan::PackagePlan& package, std::vector<package::MediaStream>& streams)
      : package_(package), streams_(streams) {}

  absl::Status Open(const media::VariantHeaders& headers) override {
    streams_ = package::DescribeOtherStreams(headers.front(), package_);
    for (size_t i = 0; i < streams_.size(); ++i) {
      if (streams_[i].kind != plan::TrackKind::kAudio) continue;
      ASSIGN_OR_RETURN(streams_[i].codec, package::CodecString(*headers.front()[i].parameters, {}));
    }
    return absl::OkStatus();
  }
  absl::Status Write(size_t /*variant*/, int /*track*/, media::PacketPtr /*packet*/) override {
    return Error(kInternal, "a track was read for its description");
  }
  absl::Status Finish() override { return absl::OkStatus(); }
  int64_t size(size_t /*variant*/) const override { return 0; }

 private:
  const plan::PackagePlan& package_;
  std::vector<package::MediaStream>& streams_;
};

bool BrowsersPlay(const AVCodecParameters& aac) {
  const absl::StatusOr<std::string> name = package::CodecString(aac, {});
  return name.ok() && (*name == "mp4a.40.2" || *name == "mp4a.40.5" || *name == "mp4a.40.29");
}

class Lister {
 public:
  Lister(const pipeline::ProbedInput& input, const pipeline::JobDescription& job, plan::Plan plan,
         media::Destination& destination, media::ProgressTracker& tracker)
      : input_(input),
        job_(job),
        plan_(std::move(plan)),
        package_(plan_.package.value()),
        destination_(destination),
        tracker_(tracker),
        outline_{.report = {.notes = plan_.notes}} {}

  absl::StatusOr<Outline> Run(int64_t input_bytes) {
    RETURN_IF_ERROR(MeasureEnds());
    RETURN_IF_ERROR(ChooseCuts(input_bytes));
    ASSIGN_OR_RETURN(const std::vector<package::MediaStream> tracks, DescribeTracks());
    for (const plan::StreamChoice stream : plan::StreamsOf(plan_)) {
      if (stream.kind == Kind::kVideo) {
        RETURN_IF_ERROR(AddRung(stream));
      } else if (stream.kind == Kind::kSprites) {
        RETURN_IF_ERROR(AddSprites());
      } else {
        RETURN_IF_ERROR(AddTrack(stream, tracks[stream.index]));
      }
    }
    RETURN_IF_ERROR(WritePlaylists());
    return std::move(outline_);
  }

 private:
  Micros& duration() { return outline_.report.duration; }

  // On the presentation's clock.
  Micros EndOf(int track) const {
    const auto found = ends_.ends.find(track);
    const Micros end = found != ends_.ends.end() ? found->second - plan_.origin : Micros(0);
    return std::min(end, plan_.end.value_or(end));
  }

  // A player stalls where one stream ends long before another, so that one goes on, as silence or
  // as its last picture.
  Micros Padded(Micros end) { return end + kLongestShortfall < duration() ? duration() : end; }

  Micros EndOf(const plan::TrackPlan& track) {
    if (!track.input.empty()) return video_end_ > Micros(0) ? video_end_ : duration();
    const Micros end = track.kind == plan::TrackKind::kAudio ? EndOf(track.track) : Micros(0);
    return end > Micros(0) ? Padded(end) : duration();
  }

  absl::Status MeasureEnds() {
    ASSIGN_OR_RETURN(ends_, FindEnds(input_, tracker_));
    if (ends_.cut_short) {
      outline_.report.notes.Warn(plan::Warning::kInputCutShort,
                                 "the input is cut short, so only what it has is played");
    }
    if (plan_.video) duration() = video_end_ = EndOf(plan_.video->source.track);
    for (const plan::TrackPlan& track : plan_.tracks) {
      if (track.input.empty()) duration() = std::max(duration(), EndOf(track.track));
    }
    if ((plan_.video ? video_end_ : duration()) <= Micros(0))
      return Error(kBadInput, "nothing in the input can be played from that start");
    if (plan_.video) video_end_ = Padded(video_end_);
    if (duration() > kLongestPresentation)
      return Error(kInputOverLimit, "what is played on demand may last at most 48 hours");
    const plan::SourceInfo& source = input_.source;
    const bool edited = std::ranges::any_of(
        source.tracks, [](const plan::TrackInfo& track) { return track.structure.several_edits; });
    if (plan_.start_offset + duration() <= kLongestWithoutSeeking) return absl::OkStatus();
    if (edited) return CannotSeek("the input is several pieces of an edit list");
    return source.video && !source.video->has_timestamps ? CannotSeek("the video has no timestamps")
                                                         : absl::OkStatus();
  }

  absl::Status ChooseCuts(int64_t input_bytes) {
    interval_ = package_.segment_duration *
                (1 + duration() / package_.segment_duration / kMostSegments * 2);
    if (!plan_.video) return absl::OkStatus();
    remux_.why_not = plan::WhyNotRemux(input_.source, job_.requests.front(), plan_);
    if (remux_.why_not.empty() &&
        (ends_.hides_frames || ends_.cut_short || video_end_ > EndOf(plan_.video->source.track)))
      remux_.why_not = "its last frames are hidden or missing";
    if (remux_.why_not.empty()) {
      ASSIGN_OR_RETURN(remux_, FindRemux(input_, plan_, interval_, video_end_, input_bytes));
    }
    if (remux_.cuts.empty()) {
      if (!plan_.variants.front().rendition)
        return Error(kInvalidSpec, "the video cannot be copied: " + remux_.why_not);
      outline_.report.notes.Add("the top rung is encoded, not copied: " + remux_.why_not);
      return absl::OkStatus();
    }
    outline_.cuts = remux_.cuts;
    // The sound may go on.
    for (Micros cut = std::max(video_end_, outline_.cuts.back() + interval_); cut < duration();
         cut += interval_) {
      outline_.cuts.push_back(cut);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<package::MediaStream>> DescribeTracks() {
    std::vector<package::MediaStream> streams;
    Reading reading(input_, plan_, job_.limits, tracker_,
                    std::make_unique<TrackDescriber>(package_, streams));
    pipeline::Tracks tracks;
    RETURN_IF_ERROR(pipeline::OpenAudioAndSubtitles(reading.context(), tracks));
    RETURN_IF_ERROR(reading.context().output.Open());
    return streams;
  }

  // Gives the stream its segments. A zero interval means the outline's cuts.
  Outline::Stream& List(package::MediaStream stream, plan::StreamChoice choice, Micros interval,
                        Micros end) {
    const auto cut = [&](int64_t number) {
      if (interval > Micros(0)) return number * interval;
      return number < std::ssize(outline_.cuts) ? outline_.cuts[number] : end;
    };
    Micros shortest = kShortestLastSegment;
    if (choice.kind == Kind::kVideo && plan_.video.value().constant_rate)
      shortest = std::max(shortest,
                          ToMicros(1, av_inv_q(plan_.video.value().frame_rate)) - kRoundingSlack);
    int64_t count = 1;
    while (cut(count) + shortest < end) ++count;
    for (int64_t i = 0; i < count; ++i) {
      const Micros length = (i + 1 < count ? cut(i + 1) : end) - cut(i);
      const int64_t start = ToTicks(cut(i), stream.time_base);
      stream.segments.push_back({.number = i + 1,
                                 .start = start,
                                 .duration = ToTicks(cut(i) + length, stream.time_base) - start});
      stream.longest_segment = std::max(stream.longest_segment, length);
    }
    const bool text = choice.kind == Kind::kSubtitles;
    stream.segmented_text = text;
    playlists_.push_back(std::move(stream));
    plan::Plan work = plan::PlanOfStream(plan_, choice);
    work.expected_duration = end;
    return outline_.streams.emplace_back(
        Outline::Stream{.prefix = playlists_.back().stem + "-",
                        .suffix = text ? ".vtt" : ".m4s",
                        .init_name = text ? "" : playlists_.back().InitName(0),
                        .interval = interval,
                        .segments = count,
                        .end = end,
                        .work = std::move(work),
                        .continuous = !text});
  }

  Micros MediaInterval() const { return outline_.cuts.empty() ? interval_ : Micros(0); }

  absl::Status AddRung(plan::StreamChoice choice) {
    const plan::VideoPlan& video = plan_.video.value();
    plan::VariantPlan& variant = plan_.variants[choice.index];
    const bool copied = choice.index == 0 && !remux_.cuts.empty();
    if (copied) variant.rendition.reset();
    const AVStream& source = input_.demuxer->stream(video.source.track);
    const media::ParametersPtr encoded =
        variant.rendition ? stage::DescribeVideo(variant.rendition->encoder, 0, {}) : nullptr;
    package::MediaStream stream = package::DescribeVideoStream(
        {encoded ? encoded.get() : source.codecpar, video.time_base, &source, video.frame_rate},
        variant.label, package_);
    if (variant.rendition) {
      const plan::EncoderSettings& encoder = variant.rendition->encoder;
      stream.codec = plan::PromisedCodec(encoder);
      // A constant quality is taken to use half of its cap.
      stream.bitrate.Promise(
          encoder.rate.bitrate != 0 ? encoder.rate.bitrate : encoder.rate.max_bitrate / 2,
          plan::PromisedPeak(encoder.rate, interval_));
    } else {
      ASSIGN_OR_RETURN(stream.codec, package::CodecString(*source.codecpar, {}));
      // Players order the rungs by their peaks, and a frugal source must still come first.
      stream.bitrate.Promise(remux_.average, std::max(remux_.peak, PeakOfSecondRung() * 11 / 10));
    }
    outline_.report.files.push_back({.name = stream.PlaylistName(),
                                     .encoder = copied ? media::kCopiedVideo : "",
                                     .size = stream.size});
    List(std::move(stream), choice, MediaInterval(), video_end_).copied = copied;
    return absl::OkStatus();
  }

  int64_t PeakOfSecondRung() const {
    const std::vector<plan::StreamChoice> streams = plan::StreamsOf(plan_);
    if (streams.size() < 2 || streams[1].kind != Kind::kVideo) return 0;
    return plan::PromisedPeak(plan_.variants[1].rendition.value().encoder.rate, interval_);
  }

  absl::Status AddTrack(plan::StreamChoice choice, package::MediaStream stream) {
    plan::TrackPlan& track = plan_.tracks[choice.index];
    const Micros end = EndOf(track);
    const bool copied =
        plan::MayCopyAudio(input_.source, job_.requests.front(), track) &&
        BrowsersPlay(*input_.demuxer->stream(track.track).codecpar) && end == EndOf(track.track) &&
        !ends_.cut_short &&
        IsUnbroken(*input_.demuxer, track.track, plan_.origin, kShortestLastSegment);
    if (copied) {
      const AVCodecParameters& own = *input_.demuxer->stream(track.track).codecpar;
      ASSIGN_OR_RETURN(stream.codec, package::CodecString(own, {}));
      stream.channels = own.ch_layout.nb_channels;
      if (own.bit_rate > 0) track.bitrate = own.bit_rate;
      track.encoder.clear();
    }
    stream.bitrate.Promise(track.bitrate, track.bitrate * 5 / 4);
    List(std::move(stream), choice, choice.kind == Kind::kAudio ? MediaInterval() : kCueSegment,
         end)
        .copied = copied;
    return absl::OkStatus();
  }

  absl::Status AddSprites() {
    const plan::SpritePlan& sprites = plan_.sprites.value();
    const plan::VariantPlan& variant = plan_.variants.back();
    const plan::Size thumbnail = variant.rendition.value().encoder.size;
    const int64_t per_sheet = int64_t{sprites.columns} * sprites.rows;
    const int64_t count = (video_end_ - 2 * kRoundingSlack) / sprites.interval + 1;
    if (count > kMostThumbnails)
      return Error(kInvalidSpec, "that would be over 100,000 thumbnails");
    std::string index = "WEBVTT\n";
    for (int64_t i = 0; i < count; ++i) {
      index += package::SpriteCue(
          sprites, thumbnail, i,
          {i * sprites.interval, std::min((i + 1) * sprites.interval, video_end_)});
    }
    Outline::Stream stream{
        .prefix = sprites.sheet_pattern.substr(0, sprites.sheet_pattern.find('%')),
        .suffix = ".jpg",
        .interval = per_sheet * sprites.interval,
        .segments = (count - 1) / per_sheet + 1,
        .end = video_end_};
    ASSIGN_OR_RETURN(stream.work, plan::MakePlan(input_.source,
                                                 plan::SpriteRequest(job_.requests.front(), plan_,
                                                                     {{}, video_end_}),
                                                 job_.limits));
    outline_.streams.push_back(std::move(stream));
    outline_.sprites_name = variant.file_name;
    return Write(variant.file_name, index);
  }

  absl::Status WritePlaylists() {
    package::Presentation presentation{.segment_duration = interval_};
    for (const package::MediaStream& stream : playlists_) presentation.streams.push_back(&stream);
    for (const package::MediaStream& stream : playlists_)
      RETURN_IF_ERROR(Write(stream.PlaylistName(), package::MediaPlaylist(presentation, stream)));
    return Write(package_.playlist, package::MultivariantPlaylist(presentation));
  }

  absl::Status Write(const std::string& name, const std::string& text) {
    return destination_.Replace(name, media::BytesOf(text));
  }

  const pipeline::ProbedInput& input_;
  const pipeline::JobDescription& job_;
  plan::Plan plan_;
  const plan::PackagePlan& package_;
  media::Destination& destination_;
  media::ProgressTracker& tracker_;
  TrackEnds ends_;
  Micros video_end_{0};
  Micros interval_{0};
  Remux remux_;
  std::vector<package::MediaStream> playlists_;
  Outline outline_;
};

}  // namespace

absl::StatusOr<Outline> WriteListings(media::ByteSource& bytes, media::Destination& destination,
                                      const pipeline::JobDescription& job,
                                      media::ProgressTracker& tracker) {
  pipeline::ProbedInput input;
  RETURN_IF_ERROR(OpenInputs(bytes, job, input));
  ASSIGN_OR_RETURN(plan::Plan plan,
                   plan::PlanOnDemand(input.source, job.requests.front(), job.limits));
  RETURN_IF_ERROR(input.demuxer->DistrustRestartingClock());
  if (input.demuxer->clock_restarts())
    return CannotSeek(
        "the input's clock starts again or leaps by hours, as when recordings are joined");
  return Lister(input, job, std::move(plan), destination, tracker).Run(bytes.size().value_or(0));
}

}  // namespace transcoded::on_demand
