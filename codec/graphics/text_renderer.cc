#include <ass/ass.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "base/late_library.h"
#include "base/status_macros.h"
#include "codec/graphics/subtitle_renderer.h"

namespace transcoded::graphics {
namespace {

// Each overlapping cue is moved clear of those before it, so so many of them are drawn first.
constexpr int kMostEarlierCues = 50;

struct AssLibrary : LateLibrary {
  AssLibrary() : LateLibrary("libass.so.9") {}

  LATE_FUNCTION(ass_, add_font);
  LATE_FUNCTION(ass_, free_track);
  LATE_FUNCTION(ass_, library_done);
  LATE_FUNCTION(ass_, library_init);
  LATE_FUNCTION(ass_, new_track);
  LATE_FUNCTION(ass_, process_chunk);
  LATE_FUNCTION(ass_, process_codec_private);
  LATE_FUNCTION(ass_, render_frame);
  LATE_FUNCTION(ass_, renderer_done);
  LATE_FUNCTION(ass_, renderer_init);
  LATE_FUNCTION(ass_, set_check_readorder);
  LATE_FUNCTION(ass_, set_extract_fonts);
  LATE_FUNCTION(ass_, set_fonts);
  LATE_FUNCTION(ass_, set_frame_size);
  LATE_FUNCTION(ass_, set_message_cb);
  LATE_FUNCTION(ass_, set_pixel_aspect);
  LATE_FUNCTION(ass_, set_storage_size);
  LATE_FUNCTION(ass_, track_set_feature);
};

const AssLibrary& Ass() {
  static const auto* library = new AssLibrary;
  return *library;
}

struct FreeAss {
  void operator()(ASS_Library* library) const { Ass().library_done(library); }
  void operator()(ASS_Renderer* renderer) const { Ass().renderer_done(renderer); }
  void operator()(ASS_Track* track) const { Ass().free_track(track); }
};

// The packages' own, for a host that has no fonts. Empty in any other build.
std::string ShippedFont() {
  std::error_code error;
  const std::filesystem::path font =
      std::filesystem::read_symlink("/proc/self/exe", error).parent_path() /
      "../share/transcoded/DejaVuSans.ttf";
  return std::filesystem::exists(font, error) ? font : "";
}

int64_t Milliseconds(Micros time) {
  return std::chrono::floor<std::chrono::milliseconds>(time).count();
}

// libass gives masks of one colour each, to be painted in order. Those that share no rows become
// separate images, so that a sign at the top and a line at the bottom do not cost a whole picture.
std::vector<PlacedImage> Paint(const ASS_Image* first) {
  std::vector<const ASS_Image*> masks;
  for (const ASS_Image* mask = first; mask != nullptr; mask = mask->next) {
    if (mask->w > 0 && mask->h > 0) masks.push_back(mask);
  }
  std::vector<const ASS_Image*> by_top = masks;
  std::ranges::sort(by_top, {}, &ASS_Image::dst_y);
  std::vector<PlacedImage> bands;
  for (auto mask = by_top.begin(); mask != by_top.end();) {
    const int top = (*mask)->dst_y;
    int left = (*mask)->dst_x;
    int right = left;
    int bottom = top;
    for (; mask != by_top.end() && (*mask)->dst_y <= bottom + 1; ++mask) {
      left = std::min(left, (*mask)->dst_x);
      right = std::max(right, (*mask)->dst_x + (*mask)->w);
      bottom = std::max(bottom, (*mask)->dst_y + (*mask)->h);
    }
    bands.push_back({Image({right - left, bottom - top}), left, top});
  }
  for (const ASS_Image* mask : masks) {
    PlacedImage& band =
        *std::prev(std::ranges::upper_bound(bands, mask->dst_y, {}, &PlacedImage::y));
    const float opacity = static_cast<float>(255 - (mask->color & 255)) / (255 * 255);
    for (int y = 0; y < mask->h; ++y) {
      for (int x = 0; x < mask->w; ++x) {
        const int cover = mask->bitmap[y * mask->stride + x];
        if (cover != 0)
          band.image.Paint(mask->dst_x - band.x + x, mask->dst_y - band.y + y, mask->color >> 8,
                           opacity * cover);
      }
    }
  }
  return bands;
}

class TextRenderer final : public SubtitleRenderer {
 public:
  TextRenderer(const CueReader& cues, plan::Notes& notes) : cues_(cues), notes_(notes) {}

  void Open(plan::Shape picture) {
    const AssLibrary& ass = Ass();
    library_.reset(media::Allocated(ass.library_init()));
    ass.set_message_cb(library_.get(), &TextRenderer::OnMessage, this);
    ass.set_extract_fonts(library_.get(), 1);
    AddAttachedFonts();
    track_.reset(media::Allocated(ass.new_track(library_.get())));
    std::string header(cues_.header());
    ass.process_codec_private(track_.get(), header.data(), static_cast<int>(header.size()));
    ass.set_check_readorder(track_.get(), 0);
#if LIBASS_VERSION >= 0x01600010
    // Text from other formats breaks by Unicode's rules, as Chinese and Japanese need.
    if (!cues_.is_ass()) ass.track_set_feature(track_.get(), ASS_FEATURE_WRAP_UNICODE, 1);
#endif
    // And each of its lines runs in the direction of its own script.
    for (ASS_Style& style : std::span(track_->styles, cues_.is_ass() ? 0 : track_->n_styles))
      style.Encoding = -1;

    renderer_.reset(media::Allocated(ass.renderer_init(library_.get())));
    const auto [width, height] = picture.size;
    ass.set_frame_size(renderer_.get(), width, height);
    ass.set_storage_size(renderer_.get(), width, height);
    ass.set_pixel_aspect(renderer_.get(), av_q2d(av_inv_q(picture.pixel_aspect)));
    const std::string font = ShippedFont();
    ass.set_fonts(renderer_.get(), font.empty() ? nullptr : font.c_str(), nullptr,
                  ASS_FONTPROVIDER_AUTODETECT, nullptr, 1);
  }

  absl::StatusOr<std::optional<std::vector<PlacedImage>>> Render(Micros time) override {
    for (const std::vector<CueReader::TextCue>& cues = cues_.text(); added_ < cues.size();
         ++added_) {
      auto [shown, event] = cues[added_];
      Ass().process_chunk(track_.get(), event.data(), static_cast<int>(event.size()),
                          Milliseconds(shown.start), Milliseconds(shown.end - shown.start));
    }
    if (!std::exchange(begun_, true)) RenderEarlierCues(time);
    int changed = 0;
    const ASS_Image* masks =
        Ass().render_frame(renderer_.get(), track_.get(), Milliseconds(time), &changed);
    const bool was_shown = std::exchange(any_shown_, masks != nullptr);
    if (changed == 0 && was_shown == any_shown_) return std::nullopt;
    return Paint(masks);
  }

 private:
  static void OnMessage(int /*level*/, const char* format, va_list /*arguments*/, void* self) {
    if (!absl::StrContains(format, "not found in font") &&
        !absl::StrContains(format, "failed to find any fallback"))
      return;
    static_cast<TextRenderer*>(self)->notes_.Warn(
        plan::Warning::kSubtitleTextReplaced,
        "no font has some of the burnt subtitles' letters: install one for their script where the "
        "daemon runs");
  }

  void AddAttachedFonts() {
    const AVFormatContext& format = cues_.format();
    for (const AVStream* stream : std::span(format.streams, format.nb_streams)) {
      const AVCodecParameters& file = *stream->codecpar;
      std::string name = media::TagOf(stream->metadata, "filename");
      // FreeType passes over those that are no fonts.
      if (file.codec_type != AVMEDIA_TYPE_ATTACHMENT || name.empty() || file.extradata_size == 0)
        continue;
      Ass().add_font(library_.get(), name.data(), reinterpret_cast<char*>(file.extradata),
                     file.extradata_size);
    }
  }

  // So that a part of a job puts overlapping cues where a whole run has them.
  void RenderEarlierCues(Micros time) {
    std::vector<Micros> starts;
    const std::vector<CueReader::TextCue>& cues = cues_.text();
    for (auto cue = cues.rbegin(); cue != cues.rend() && starts.size() < kMostEarlierCues; ++cue) {
      if (cue->time.start <= time && cue->time.end > time) starts.push_back(time = cue->time.start);
    }
    std::ranges::reverse(starts);
    for (const Micros start : starts)
      Ass().render_frame(renderer_.get(), track_.get(), Milliseconds(start), nullptr);
  }

  const CueReader& cues_;
  plan::Notes& notes_;
  std::unique_ptr<ASS_Library, FreeAss> library_;
  std::unique_ptr<ASS_Track, FreeAss> track_;
  std::unique_ptr<ASS_Renderer, FreeAss> renderer_;
  size_t added_ = 0;
  bool begun_ = false;
  bool any_shown_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<SubtitleRenderer>> OpenTextRenderer(const CueReader& cues,
                                                                   plan::Shape picture,
                                                                   plan::Notes& notes) {
  if (!Ass().error().empty())
    return Error(kInvalidSpec, "burning in text needs libass: " + Ass().error());
  auto renderer = std::make_unique<TextRenderer>(cues, notes);
  renderer->Open(picture);
  return renderer;
}

}  // namespace transcoded::graphics
