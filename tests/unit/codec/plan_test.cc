// Plan's defaults and refusals, and Geometry.

#include "codec/plan/plan.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <random>

#include "absl/strings/match.h"
#include "base/errors.h"
#include "tests/unit/codec/must.h"

namespace transcoded::test {
namespace {

using namespace std::chrono_literals;

constexpr plan::Color kPq{AVCOL_PRI_BT2020, AVCOL_TRC_SMPTE2084, AVCOL_SPC_BT2020_NCL};

plan::TrackInfo Audio(const char* codec, int channels = 2, int sample_rate = 48000) {
  return {.kind = plan::TrackKind::kAudio,
          .codec = codec,
          .decodable = true,
          .has_header = true,
          .channels = channels,
          .sample_rate = sample_rate};
}

// Ten seconds of untagged 1080p H.264 with AAC, and a request that asks for nothing.
struct Case {
  plan::SourceInfo source{.container = "mov",
                          .duration = 10s,
                          .tracks = {{plan::TrackKind::kVideo, "h264"}, Audio("aac")},
                          .video = plan::VideoInfo{.codec = "h264", .shape = {{1920, 1080}}}};
  plan::Request request{.renditions = {{}}};

  plan::VideoInfo& video() { return source.video.value(); }
  plan::RenditionRequest& wanted() { return request.renditions[0]; }
  plan::Plan Planned() const { return Must(plan::MakePlan(source, request, {})); }
  plan::RenditionPlan Rendition() const { return Planned().variants.at(0).rendition.value(); }
  plan::EncoderSettings Encoder() const { return Rendition().encoder; }

  void Copy() { wanted().codec = plan::VideoCodec::kCopy; }
  void RemoveVideo() {
    source.video.reset();
    source.tracks.erase(source.tracks.begin());
  }
  bool Notes(const char* words) const {
    return std::ranges::any_of(Planned().notes.lines(),
                               [&](const auto& note) { return absl::StrContains(note, words); });
  }
};

void ExpectRefusal(const char* words, const std::function<void(Case&)>& change,
                   Reason reason = kInvalidSpec) {
  Case c;
  change(c);
  const absl::Status status = plan::MakePlan(c.source, c.request, {}).status();
  EXPECT_TRUE(Is(status, reason) && absl::StrContains(status.message(), words))
      << "expected \"" << words << "\", got " << status;
}

TEST(Plan, LowLatencyHlsHasPartsOfWholeFramesAndNoEncoderDelay) {
  const auto ask = [](Case& c) {
    c.request.output_name = "a.m3u8";
    c.request.live = c.request.packaging.low_latency = true;
  };
  Case c;
  ask(c);
  c.video().frame_rate = {30, 1};
  EXPECT_EQ(c.Planned().package.value().part_duration, 333'333us);
  EXPECT_EQ(c.Encoder().spare_delay_frames, 0);
  ExpectRefusal("only a live output", [&](Case& other) {
    ask(other);
    other.request.live = false;
  });
  ExpectRefusal("at most 1800 segments", [&](Case& other) {
    ask(other);
    other.request.packaging.window = 2h;
  });
  ExpectRefusal("needs CMAF", [&](Case& other) {
    ask(other);
    other.request.packaging.ts_segments = true;
  });
}

TEST(Plan, RefusesBadNamesAndTimes) {
  ExpectRefusal("cannot tell the format", [](Case& c) { c.request.output_name = "a.avi"; });
  ExpectRefusal("without a folder", [](Case& c) { c.request.output_name = "../a.mp4"; });
  ExpectRefusal("start must be", [](Case& c) { c.request.start = -1s; });
  ExpectRefusal("past the input's end", [](Case& c) { c.request.start = 10s; });
  ExpectRefusal("duration must be", [](Case& c) { c.request.duration = 0s; });
  ExpectRefusal("duration must be", [](Case& c) { c.request.duration = 9000h; });
  ExpectRefusal("max-renditions", [](Case& c) { c.request.renditions.resize(17); });
  ExpectRefusal("letters, digits", [](Case& c) { c.request.renditions = {{"a/b"}, {"c"}}; });
  ExpectRefusal("two renditions", [](Case& c) { c.request.renditions = {{"2"}, {}}; });
  ExpectRefusal("one rendition", [](Case& c) {
    c.request.live = true;
    c.request.renditions.resize(2);
  });
}

TEST(Plan, RefusesBadVideoSettings) {
  ExpectRefusal("from 1 to 51", [](Case& c) { c.wanted().quality = 52; });
  ExpectRefusal("from 1 to 51", [](Case& c) { c.wanted().quality = 0; });
  ExpectRefusal("from 8k", [](Case& c) { c.wanted().bitrate = 2000; });
  ExpectRefusal("from 8k", [](Case& c) { c.wanted().max_bitrate = -1; });
  ExpectRefusal("below the bitrate",
                [](Case& c) { c.wanted() = {.bitrate = 2'000'000, .max_bitrate = 1'000'000}; });
  ExpectRefusal("baseline, main or high", [](Case& c) { c.wanted().profile = "main10"; });
  ExpectRefusal("needs 10 bits", [](Case& c) { c.wanted().hdr = plan::HdrMode::kKeep; });
  ExpectRefusal("not a level", [](Case& c) { c.wanted().level = "4.7"; });
  ExpectRefusal("not a level", [](Case& c) { c.wanted().level = "nan"; });
  ExpectRefusal("too low for 1920x1080", [](Case& c) { c.wanted().level = "3.1"; });
  ExpectRefusal("keyframe interval", [](Case& c) { c.wanted().keyframe_interval = 0s; });
  ExpectRefusal("negative", [](Case& c) { c.wanted().size = {-2, 0}; });
  ExpectRefusal("max-picture-side", [](Case& c) { c.wanted().size = {0, 8000}; });
  ExpectRefusal("too small for HEVC",
                [](Case& c) { c.wanted() = {.codec = plan::VideoCodec::kHevc, .size = {0, 8}}; });
  ExpectRefusal("inside the 1920x1080", [](Case& c) { c.request.crop = {2, 0, 1920, 1080}; });
  ExpectRefusal("inside the", [](Case& c) { c.request.crop = {INT_MAX, 0, INT_MAX, 2}; });
  ExpectRefusal("frame rate", [](Case& c) { c.request.frame_rate = std::nan(""); });
  ExpectRefusal("frame rate", [](Case& c) { c.request.frame_rate = 1001; });
  ExpectRefusal("profile 5", [](Case& c) { c.video().needs_dolby_vision = true; }, kBadInput);
  for (const auto& pair : {std::pair{plan::Container::kMov, plan::VideoCodec::kAv1},
                           {plan::Container::kTs, plan::VideoCodec::kAv1},
                           {plan::Container::kWebm, plan::VideoCodec::kH264},
                           {plan::Container::kWebm, plan::VideoCodec::kCopy}}) {
    ExpectRefusal("cannot hold",
                  [&](Case& c) { std::tie(c.request.container, c.wanted().codec) = pair; });
  }
}

TEST(Plan, RefusesWhatACopyCannotDo) {
  const auto refused = [](const char* words, void (*change)(Case&)) {
    ExpectRefusal(words, [&](Case& c) {
      change(c);
      c.Copy();
    });
  };
  refused("a size", [](Case& c) { c.wanted().size.height = 720; });
  refused("a quality or bitrate", [](Case& c) { c.wanted().quality = 20; });
  refused("tone mapping", [](Case& c) { c.wanted().hdr = plan::HdrMode::kToneMap; });
  refused("a keyframe interval", [](Case& c) { c.wanted().keyframe_interval = 2s; });
  refused("a profile or level", [](Case& c) { c.wanted().level = "4"; });
  refused("a crop", [](Case& c) { c.request.crop = {0, 0, 2, 2}; });
  refused("a frame rate", [](Case& c) { c.request.frame_rate = 30; });
  refused("deinterlacing", [](Case& c) { c.request.deinterlace = plan::DeinterlaceMode::kField; });
  refused("start or duration", [](Case& c) { c.request.start = 1s; });
  refused("when its pictures are shown", [](Case& c) { c.video().has_timestamps = false; });
  refused("rotation", [](Case& c) {
    c.video().orientation.flip_y = true;
    c.request.container = plan::Container::kTs;
  });
}

TEST(Plan, RefusesBadAudioSettings) {
  const auto refused = [](const char* words, const plan::AudioRequest& audio,
                          plan::Container container = plan::Container::kMp4) {
    ExpectRefusal(words, [&](Case& c) {
      c.request.audio = audio;
      c.request.container = container;
    });
  };
  refused("with no audio", {.codec = plan::AudioCodec::kNone, .channels = 2});
  refused("copied audio", {.codec = plan::AudioCodec::kCopy, .bitrate = 64'000});
  refused("from 1 to 8", {.channels = 9});
  refused("audio bitrate", {.bitrate = 128});
  refused("no audio track 1", {.tracks = {{1}}});
  refused("named twice", {.tracks = {{0}, {0}}});
  refused("cannot hold aac", {.codec = plan::AudioCodec::kAac}, plan::Container::kWebm);
  refused("cannot hold opus", {.codec = plan::AudioCodec::kOpus}, plan::Container::kMov);
  refused("cannot be copied", {.codec = plan::AudioCodec::kCopy}, plan::Container::kWebm);
  ExpectRefusal("nothing is left", [](Case& c) {
    c.RemoveVideo();
    c.request.audio.codec = plan::AudioCodec::kNone;
  });
  ExpectRefusal("no video or sound", [](Case& c) { c.source = {}; }, kBadInput);
}

TEST(Plan, RefusesWhatStillsCannotDo) {
  const auto refused = [](const char* words, void (*change)(Case&), Reason reason = kInvalidSpec) {
    const auto as_poster = [&](Case& c) {
      c.request.output_name = "poster.jpg";
      change(c);
    };
    ExpectRefusal(words, as_poster, reason);
  };
  refused("be live", [](Case& c) { c.request.live = true; });
  refused("several renditions", [](Case& c) { c.request.renditions.resize(2); });
  refused("a video codec", [](Case& c) { c.Copy(); });
  refused("a bitrate", [](Case& c) { c.wanted().bitrate = 100'000; });
  refused("1 to 31", [](Case& c) { c.wanted().quality = 32; });
  refused("keep HDR", [](Case& c) { c.wanted().hdr = plan::HdrMode::kKeep; });
  refused("profile or level", [](Case& c) { c.wanted().profile = "main"; });
  refused("have sound", [](Case& c) { c.request.audio.channels = 2; });
  refused("number pattern", [](Case& c) { c.request.frame_rate = 1; });
  refused("no video", [](Case& c) { c.RemoveVideo(); }, kBadInput);
  refused("lossless", [](Case& c) {
    c.request.container = plan::Container::kPng;
    c.wanted().quality = 3;
  });
}

TEST(Plan, ByDefaultMakesH264InMp4AtTheSourcesSizeAndCopiesTheSound) {
  Case c;
  c.request = {};
  const plan::Plan plan = c.Planned();
  EXPECT_EQ(plan.variants.at(0).file_name, "output.mp4");
  const plan::EncoderSettings expected{.size = {1920, 1080},
                                       .color = plan::kBt709,
                                       .rate = {.software_quality = 23, .nvenc_quality = 25}};
  EXPECT_TRUE(c.Encoder() == expected);
  EXPECT_EQ(plan.tracks.at(0).encoder, "");
  EXPECT_TRUE(plan.notes.lines().empty());
}

TEST(Plan, TheNameChoosesTheContainerAndNamesTheRenditions) {
  Case c;
  c.request.output_name = "My clip.v2.WEBM";
  c.request.renditions = {{"high"}, {}};
  const plan::Plan plan = c.Planned();
  EXPECT_EQ(plan.variants.at(0).file_name, "My clip.v2-high.WEBM");
  EXPECT_EQ(plan.variants.at(1).file_name, "My clip.v2-2.WEBM");
  EXPECT_EQ(c.Encoder().codec, plan::VideoCodec::kAv1);
  EXPECT_EQ(plan.tracks.at(0).encoder, "libopus");
  c.request.container = plan::Container::kTs;
  EXPECT_FALSE(c.Encoder().global_header);
}

TEST(Plan, KeepsHdrWhereTheCodecCan) {
  Case c;
  c.video().color = kPq;
  c.video().bit_depth = 10;
  c.video().hdr.light = {1000, 400};
  const auto is_kept = [&](plan::VideoCodec codec, plan::HdrMode mode, const char* profile = "") {
    c.wanted() = {.codec = codec, .hdr = mode, .profile = profile};
    const bool kept = c.Encoder().color == kPq;
    EXPECT_TRUE(kept || c.Encoder().color == plan::kBt709);
    EXPECT_EQ(c.Encoder().bit_depth, kept ? 10 : 8);
    EXPECT_EQ(c.Rendition().hdr.light.has_value(), kept);
    return kept;
  };
  EXPECT_FALSE(is_kept(plan::VideoCodec::kH264, plan::HdrMode::kAuto));
  EXPECT_TRUE(is_kept(plan::VideoCodec::kHevc, plan::HdrMode::kAuto));
  EXPECT_TRUE(is_kept(plan::VideoCodec::kAv1, plan::HdrMode::kAuto, "main"));
  EXPECT_FALSE(is_kept(plan::VideoCodec::kHevc, plan::HdrMode::kAuto, "Main"));
  EXPECT_FALSE(is_kept(plan::VideoCodec::kAv1, plan::HdrMode::kToneMap));
  c.video().has_hdr10_plus = true;
  EXPECT_TRUE(c.Notes("dynamic HDR"));
}

TEST(Plan, TagsUntaggedVideoByItsSizeAndLimitsTheRange) {
  Case c;
  c.video().color.full_range = true;
  for (const auto& [size, matrix] : {std::pair{plan::Size{1280, 528}, AVCOL_SPC_BT709},
                                     {{720, 578}, AVCOL_SPC_BT709},
                                     {{1278, 576}, AVCOL_SPC_SMPTE170M}}) {
    c.video().shape.size = size;
    EXPECT_EQ(c.Encoder().color.matrix, matrix);
    EXPECT_FALSE(c.Encoder().color.full_range);
  }
}

TEST(Plan, TheBitratesChooseTheRateControl) {
  Case c;
  c.wanted().max_bitrate = 4'000'000;
  EXPECT_EQ(c.Encoder().rate.mode, plan::RateControl::Mode::kQuality);
  c.wanted().bitrate = 2'000'000;
  EXPECT_EQ(c.Encoder().rate.mode, plan::RateControl::Mode::kVariable);
  EXPECT_EQ(c.Encoder().rate.nvenc_quality, 0);
  c.wanted().bitrate = 4'000'000;
  EXPECT_EQ(c.Encoder().rate.mode, plan::RateControl::Mode::kConstant);
}

TEST(Plan, TimesRatesAndLevels) {
  Case c;
  c.source.start = 1s;
  c.request.start = 4s;
  c.request.duration = 1h;
  EXPECT_EQ(c.Planned().origin.count(), 5'000'000);
  EXPECT_EQ(c.Planned().expected_duration.value().count(), 6'000'000);
  c.request.deinterlace = plan::DeinterlaceMode::kField;
  EXPECT_EQ(c.Encoder().frame_rate.num, 25);
  c.video().interlaced = true;
  EXPECT_EQ(c.Encoder().frame_rate.num, 50);
  c.request.frame_rate = 29.97;
  EXPECT_TRUE((c.Encoder().frame_rate == AVRational{30000, 1001}));
  for (const char* level : {"4.1", "41"}) {
    c.wanted().level = level;
    EXPECT_EQ(c.Encoder().level, 41);
  }
}

TEST(Plan, LiveHasLowLatencyAndAKeyframeEveryTwoSeconds) {
  Case c;
  c.request.live = true;
  EXPECT_TRUE(c.Encoder().low_latency && c.Encoder().fixed_gop);
  EXPECT_EQ(c.Encoder().gop_frames, 50);
}

TEST(Plan, RoutesAroundWhatADecoderOrEncoderCannotDo) {
  Case c;
  c.video().profile = "High 4:4:4 Predictive";
  EXPECT_NE(c.Planned().video.value().software_reason, "");
  c.wanted() = {.codec = plan::VideoCodec::kAv1, .size = {0, 62}};
  EXPECT_EQ(c.Rendition().software_encoder, "libaom-av1");
  c.wanted() = {.codec = plan::VideoCodec::kCopy};
  EXPECT_FALSE(c.Planned().video.value().decoded);
}

TEST(Plan, EncodesSoundThatPlayersWouldRefuse) {
  Case c;
  c.source.tracks.push_back(Audio("flac", 6, 96000));
  const plan::TrackPlan flac = c.Planned().tracks.at(1);
  EXPECT_EQ(flac.encoder, "aac");
  EXPECT_EQ(flac.channels, 6);
  EXPECT_EQ(flac.sample_rate, 48000);
  c.request.container = plan::Container::kMkv;
  EXPECT_EQ(c.Planned().tracks.at(1).encoder, "");
  c.request.audio = {.channels = 2, .tracks = {{1}}};
  ASSERT_EQ(c.Planned().tracks.size(), 1U);
  EXPECT_EQ(c.Planned().tracks[0].track, 2);
  EXPECT_EQ(c.Planned().tracks[0].channels, 2);
}

TEST(Plan, SaysWhatItDrops) {
  Case c;
  c.source.tracks.insert(
      c.source.tracks.end(),
      {{.kind = plan::TrackKind::kSubtitle, .codec = "subrip", .decodable = true, .is_text = true},
       {plan::TrackKind::kSubtitle, "hdmv_pgs_subtitle"},
       {plan::TrackKind::kCoverArt, "png"},
       {plan::TrackKind::kData, "bin_data"},
       {plan::TrackKind::kVideo, "h264"},
       Audio("aac", 0)});
  c.source.chapters.resize(1);
  c.source.tags = {"location"};
  ASSERT_EQ(c.Planned().tracks.size(), 2U);
  EXPECT_EQ(c.Planned().tracks[1].encoder, "mov_text");
  for (const char* words :
       {"pgs", "cover art", "data track", "main video", "no sound", "location"}) {
    EXPECT_TRUE(c.Notes(words)) << words;
  }
  EXPECT_FALSE(c.Notes("chapters"));
  c.request.container = plan::Container::kTs;
  EXPECT_TRUE(c.Notes("chapters"));
  c.RemoveVideo();
  EXPECT_TRUE(c.Notes("only sound"));
}

TEST(Geometry, GivesTheUsualSizes) {
  const auto output = [](plan::Shape shape, plan::Size wanted, plan::Orientation orientation = {}) {
    return Must(plan::Geometry::Create(shape, orientation, {}, wanted, plan::Fit::kContain))
        .output()
        .size;
  };
  EXPECT_EQ(output({{1920, 1080}}, {0, 480}), (plan::Size{854, 480}));
  EXPECT_EQ(output({{1920, 1080}}, {0, 640}, {.transpose = true}), (plan::Size{360, 640}));
  EXPECT_EQ(output({{720, 576}, {64, 45}}, {0, 360}), (plan::Size{640, 360}));
  EXPECT_EQ(output({{161, 121}}, {}), (plan::Size{160, 120}));
}

TEST(Geometry, FitsAndCropsAsAsked) {
  const auto layout = [](plan::Fit fit) {
    return Must(plan::Geometry::Create({{800, 400}}, {}, {}, {200, 200}, fit))
        .LayoutFor({{800, 400}});
  };
  EXPECT_EQ(layout(plan::Fit::kContain), (plan::Layout{{0, 0, 800, 400}, {0, 50, 200, 100}}));
  EXPECT_EQ(layout(plan::Fit::kCover), (plan::Layout{{200, 0, 400, 400}, {0, 0, 200, 200}}));
  EXPECT_EQ(layout(plan::Fit::kStretch), (plan::Layout{{0, 0, 800, 400}, {0, 0, 200, 200}}));
  // After a clockwise turn, the top left corner is the stored picture's bottom left.
  const plan::Geometry turned =
      Must(plan::Geometry::Create({{800, 400}}, {.transpose = true, .flip_x = true},
                                  plan::Rect{0, 0, 100, 60}, {}, plan::Fit::kContain));
  EXPECT_EQ(turned.LayoutFor({{800, 400}}).source, (plan::Rect{0, 300, 60, 100}));
  EXPECT_EQ(turned.LayoutFor({{400, 200}}).source, (plan::Rect{0, 150, 30, 50}));
}

bool IsInside(plan::Rect rect, plan::Size size) {
  return rect.x >= 0 && rect.y >= 0 && rect.width > 0 && rect.height > 0 &&
         rect.x + rect.width <= size.width && rect.y + rect.height <= size.height;
}

TEST(Geometry, AnyLayoutStaysInsideBothPicturesAndKeepsTheShape) {
  std::mt19937 random(1);
  const auto up_to = [&](int most) { return static_cast<int>(random() % most) + 1; };
  const auto coin = [&] { return up_to(2) == 1; };
  const auto side = [&] { return up_to(coin() ? 8 : 4000); };
  const auto shape = [&] { return plan::Shape{{side(), side()}, {up_to(3), up_to(3)}}; };
  for (int trial = 0; trial < 50'000; ++trial) {
    const plan::Shape first = shape();
    const plan::Orientation orientation{coin(), coin(), coin()};
    const plan::Size upright = orientation.Turn(first.size);
    plan::Rect crop{up_to(upright.width) - 1, up_to(upright.height) - 1};
    crop.width = up_to(upright.width - crop.x);
    crop.height = up_to(upright.height - crop.y);
    const plan::Size wanted{coin() ? 0 : side(), coin() ? 0 : side()};
    const auto fit = static_cast<plan::Fit>(up_to(3) - 1);
    const plan::Geometry geometry = Must(plan::Geometry::Create(
        first, orientation, coin() ? crop : plan::Rect::Of(upright), wanted, fit));
    const plan::Shape picture = coin() ? first : shape();
    const plan::Size size = geometry.output().size;
    const auto [source, target, turn] = geometry.LayoutFor(picture);

    ASSERT_TRUE(IsInside(source, picture.size) && IsInside(target, size)) << trial;
    ASSERT_EQ((size.width | size.height | source.x | source.y | target.x | target.y | target.width |
               target.height) &
                  1,
              0)
        << trial;
    ASSERT_TRUE(target.width == size.width || target.height == size.height) << trial;
    const int least = std::min({source.width, source.height, target.width, target.height});
    if (fit == plan::Fit::kStretch || least < 100) continue;
    const double stored = source.width * av_q2d(picture.pixel_aspect) / source.height;
    const double shown = target.width * av_q2d(geometry.output().pixel_aspect) / target.height;
    ASSERT_NEAR(turn.transpose ? shown * stored : shown / stored, 1, 0.035) << trial;
  }
}

}  // namespace
}  // namespace transcoded::test
