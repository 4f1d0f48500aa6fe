#include "codec/plan/channel_layout.h"

#include <algorithm>
#include <cstdlib>
#include <tuple>

#include "base/errors.h"
#include "base/status_macros.h"
#include "codec/plan/container.h"

namespace transcoded::plan {
namespace {

bool ShowSameFrames(const VideoPlan& one, const VideoPlan& other) {
  const auto same_overlay = [](const Overlay& a, const Overlay& b) {
    const auto key = [](const Overlay& o) {
      return std::tie(o.input, o.column, o.row, o.width_percent, o.margin_percent, o.opacity,
                      o.shown.start, o.shown.end);
    };
    return key(a) == key(b);
  };
  return one.constant_rate == other.constant_rate &&
         std::ranges::equal(one.effects.overlays, other.effects.overlays, same_overlay) &&
         (one.effects.overlays.empty() || one.effects.full_width == other.effects.full_width);
}

// Where the two differ only in what their containers ask for, makes `shared` suit both.
bool Share(RenditionPlan& shared, const RenditionPlan& other) {
  const Micros interval = shared.keyframe_interval.value_or(Micros(0));
  const Micros other_interval = other.keyframe_interval.value_or(Micros(0));
  EncoderSettings settings = other.encoder;
  settings.global_header = shared.encoder.global_header;
  settings.spare_delay_frames = shared.encoder.spare_delay_frames;
  settings.gop_frames = shared.encoder.gop_frames;
  // At 29.97 and its kin, a package's keyframes are a thousandth further apart.
  if (settings != shared.encoder || shared.geometry != other.geometry ||
      shared.choice != other.choice ||
      std::chrono::abs(interval - other_interval) > interval / 999) {
    return false;
  }
  if (other_interval > interval) {
    shared.keyframe_interval = other_interval;
    shared.encoder.gop_frames = other.encoder.gop_frames;
  }
  shared.encoder.global_header |= other.encoder.global_header;
  shared.encoder.spare_delay_frames =
      std::min(shared.encoder.spare_delay_frames, other.encoder.spare_delay_frames);
  return true;
}

int BranchFor(int output, const VideoPlan& video, ChannelLayout& layout) {
  for (int branch = 0; branch < std::ssize(layout.branches); ++branch) {
    if (ShowSameFrames(layout.VideoOf(branch), video)) return branch;
  }
  layout.branches.push_back(output);
  return static_cast<int>(layout.branches.size()) - 1;
}

int EncodeFor(const ChannelLayout::Encode& wanted, const RenditionPlan& rendition,
              ChannelLayout& layout) {
  for (int encode = 0; encode < std::ssize(layout.encodes); ++encode) {
    const auto [output, variant, branch] = layout.encodes[encode];
    std::optional<RenditionPlan>& shared = layout.outputs[output].plan.variants[variant].rendition;
    if (output != wanted.output && branch == wanted.branch && shared && Share(*shared, rendition))
      return encode;
  }
  layout.encodes.push_back(wanted);
  return static_cast<int>(layout.encodes.size()) - 1;
}

void ShareEncodes(ChannelLayout& layout) {
  for (int number = 0; number < std::ssize(layout.outputs); ++number) {
    ChannelLayout::Output& output = layout.outputs[number];
    if (!output.plan.video || !output.plan.video->decoded) continue;
    const int branch = BranchFor(number, *output.plan.video, layout);
    for (int variant = 0; variant < std::ssize(output.plan.variants); ++variant) {
      if (const auto& rendition = output.plan.variants[variant].rendition)
        output.encodes.push_back(EncodeFor({number, variant, branch}, *rendition, layout));
    }
  }
  for (ChannelLayout::Output& output : layout.outputs) {
    for (size_t variant = 0; variant < output.encodes.size(); ++variant)
      output.plan.variants[variant].rendition = layout.RenditionOf(output.encodes[variant]);
  }
}

void ShareTracks(ChannelLayout& layout) {
  Plan& ingest = layout.ingest = layout.outputs.front().plan;
  ingest.variants.assign(1, {});
  ingest.tracks.clear();
  for (const ChannelLayout::Output& output : layout.outputs) {
    if (!ingest.video) ingest.video = output.plan.video;
    // A transport stream can be made from packets that suit the others, but not the reverse.
    if (!RulesOf(ingest.container).global_header) ingest.container = output.plan.container;
  }
  if (ingest.video) ingest.video->time_base = ingest.video->decoded_time_base;

  const auto key = [](const TrackPlan& t) {
    return std::tie(t.track, t.encoder, t.channels, t.sample_rate, t.bitrate, t.joined);
  };
  for (ChannelLayout::Output& output : layout.outputs) {
    if (output.plan.video) output.tracks.push_back(0);
    for (const TrackPlan& track : output.plan.tracks) {
      const auto place = std::ranges::find(ingest.tracks, key(track), key) - ingest.tracks.begin();
      if (place == std::ssize(ingest.tracks)) ingest.tracks.push_back(track);
      output.tracks.push_back(static_cast<int>(place) + (ingest.video ? 1 : 0));
    }
  }
}

absl::StatusOr<Plan> PlanChannelOutput(const SourceInfo& source, Request request, bool reconnects,
                                       const Limits& limits) {
  ASSIGN_OR_RETURN(const Container container, ChooseContainer(request));
  // The output's audio must stay as it began.
  if (reconnects && request.audio.codec == AudioCodec::kAuto)
    request.audio.codec = container == Container::kWebm ? AudioCodec::kOpus : AudioCodec::kAac;
  return MakePlan(source, request, limits);
}

}  // namespace

bool ChannelLayout::Output::TakesVideo(const std::string& codec) const {
  return plan.video && (!encodes.empty() || codec == plan.video->source.codec ||
                        (is_recording && RulesOf(plan.container).HoldsVideo(codec)));
}

const RenditionPlan& ChannelLayout::RenditionOf(int encode) const {
  const std::optional<RenditionPlan>& rendition =
      outputs[encodes[encode].output].plan.variants[encodes[encode].variant].rendition;
  if (!rendition) std::abort();
  return *rendition;
}

const VideoPlan& ChannelLayout::VideoOf(int branch) const {
  const std::optional<VideoPlan>& video = outputs[branches[branch]].plan.video;
  if (!video) std::abort();
  return *video;
}

absl::StatusOr<ChannelLayout> PlanChannel(const SourceInfo& source,
                                          std::span<const Request> requests, bool reconnects,
                                          const Limits& limits) {
  if (requests.empty()) return Error(kInternal, "a channel has no output");
  ChannelLayout layout;
  for (const Request& request : requests) {
    absl::StatusOr<Plan> plan = PlanChannelOutput(source, request, reconnects, limits);
    if (!plan.ok())
      return requests.size() == 1 ? plan.status() : WhileDoing(request.output_name, plan.status());
    layout.outputs.push_back({.plan = *std::move(plan), .is_recording = request.is_recording});
  }
  ShareEncodes(layout);
  ShareTracks(layout);
  return layout;
}

absl::StatusOr<ChannelLayout> PlanChannelVideo(const VideoInfo& video,
                                               std::vector<Request> requests,
                                               const Limits& limits) {
  std::erase_if(requests, [](const Request& request) {
    const absl::StatusOr<Container> container = ChooseContainer(request);
    return container.ok() && NamesAudioFile(request, *container);
  });
  for (Request& request : requests) {
    request.audio = {};
    request.subtitles = {};
  }
  SourceInfo source{.tracks = {{TrackKind::kVideo}}, .video = video};
  source.video->track = 0;
  return PlanChannel(source, requests, /*reconnects=*/false, limits);
}

absl::Status CheckChannel(std::vector<Request> requests, const Limits& limits) {
  const SourceInfo usual{.tracks = {{.kind = TrackKind::kVideo, .codec = "h264", .decodable = true},
                                    {.kind = TrackKind::kAudio,
                                     .codec = "aac",
                                     .decodable = true,
                                     .has_header = true,
                                     .channels = 2,
                                     .sample_rate = 48000}},
                         .video = VideoInfo{.codec = "h264",
                                            .software_decoder = "h264",
                                            .pixel_format = "yuv420p",
                                            .shape = {{std::min(1280, limits.max_picture_side),
                                                       std::min(720, limits.max_picture_side)}}}};
  // Whether these can be met depends on the source.
  for (Request& request : requests) {
    request.crop.reset();
    request.audio.tracks.clear();
    request.audio.languages.clear();
    request.subtitles.languages.clear();
    ASSIGN_OR_RETURN(const Container container, ChooseContainer(request));
    const bool webm = container == Container::kWebm;
    if (webm && request.audio.codec == AudioCodec::kCopy) request.audio.codec = AudioCodec::kAuto;
    for (RenditionRequest& rendition : request.renditions) {
      rendition.level.clear();
      rendition.profile.clear();
      if (webm && rendition.codec == VideoCodec::kCopy) rendition.codec.reset();
    }
  }
  return PlanChannel(usual, requests, /*reconnects=*/true, limits).status();
}

}  // namespace transcoded::plan
