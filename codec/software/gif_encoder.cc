#include <deque>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "codec/media/filter_graph.h"
#include "codec/software/host_frames.h"
#include "codec/software/software_stages.h"

namespace transcoded::software {
namespace {

// A palette is made from its frames, which must wait for it. So a long GIF has several.
constexpr size_t kBytesToAPalette = 64 << 20;
constexpr size_t kMostFramesToAPalette = 3000;
// From limited-range BT.601, which the plan asks for.
constexpr const char* kToRgb = ",scale=flags=bicubic+accurate_rnd+full_chroma_int,format=bgra";

class GifEncoder final : public stage::Encoder {
 public:
  GifEncoder(media::CodecContextPtr context, media::ParametersPtr parameters,
             media::ProgressTracker& tracker)
      : context_(std::move(context)), parameters_(std::move(parameters)), tracker_(tracker) {}

  std::string name() const override { return "gif"; }
  AVPixelFormat input_format() const override { return AV_PIX_FMT_YUV420P; }
  const AVCodecParameters& parameters() const override { return *parameters_; }

  absl::Status Encode(const stage::Frame& frame, Timing timing,
                      const media::PacketSink& sink) override {
    // A copy, so that the frame goes back to its pool.
    AVFrame& copy = *waiting_.emplace_back(ShareAsAvFrame(frame));
    RETURN_IF_ERROR(
        media::CheckAv(av_frame_make_writable(&copy), "copying a picture", kNoCapacity));
    copy.pts = std::ssize(waiting_);
    times_.push_back(timing.pts);
    const size_t bytes = stage::Picture::PackedBytes(input_format(), frame.picture().size);
    const bool full =
        waiting_.size() * bytes >= kBytesToAPalette || waiting_.size() >= kMostFramesToAPalette;
    return full ? Flush(sink) : absl::OkStatus();
  }

  absl::Status Flush(const media::PacketSink& sink) override {
    if (waiting_.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const media::AvFramePtr palette, MakePalette());
    const std::string filters =
        absl::StrCat(media::VideoSourceLike(*waiting_.front()), kToRgb, "[frames];",
                     media::VideoSourceLike(*palette),
                     "[palette];[frames][palette]paletteuse=diff_mode=rectangle,buffersink");
    ASSIGN_OR_RETURN(media::FilterGraph graph,
                     media::FilterGraph::Open(filters, [&](media::AvFramePtr indexed) {
                       if (times_.empty())
                         return Error(kOutputMismatch, "the GIF would have a frame too many");
                       indexed->pts = times_.front();
                       times_.pop_front();
                       return media::EncodeFrame(*context_, indexed.get(), sink);
                     }));
    palette->pts = 0;
    RETURN_IF_ERROR(graph.Push(palette.get(), 1));
    RETURN_IF_ERROR(graph.Push(nullptr, 1));
    RETURN_IF_ERROR(PushWaiting(graph));
    waiting_.clear();
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<media::AvFramePtr> MakePalette() {
    media::AvFramePtr palette;
    ASSIGN_OR_RETURN(
        media::FilterGraph graph,
        media::FilterGraph::Open(absl::StrCat(media::VideoSourceLike(*waiting_.front()), kToRgb,
                                              ",palettegen,buffersink"),
                                 [&](media::AvFramePtr made) {
                                   palette = std::move(made);
                                   return absl::OkStatus();
                                 }));
    RETURN_IF_ERROR(PushWaiting(graph));
    if (!palette) return Error(kInternal, "no palette was made");
    return palette;
  }

  absl::Status PushWaiting(media::FilterGraph& graph) {
    const media::ProgressTracker::Doing encoding(
        tracker_, media::ProgressTracker::Activity::kEncodingInSoftware);
    for (const media::AvFramePtr& frame : waiting_) {
      RETURN_IF_ERROR(tracker_.Step());
      RETURN_IF_ERROR(graph.Push(frame.get()));
    }
    return graph.Push(nullptr);
  }

  media::CodecContextPtr context_;
  media::ParametersPtr parameters_;
  media::ProgressTracker& tracker_;
  // Numbered for the filters. `times_` has their own times.
  std::vector<media::AvFramePtr> waiting_;
  std::deque<int64_t> times_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<stage::Encoder>> OpenGifEncoder(
    const plan::EncoderSettings& settings, media::ProgressTracker& tracker) {
  ASSIGN_OR_RETURN(media::CodecContextPtr context, media::NewEncoder("gif"));
  context->width = settings.size.width;
  context->height = settings.size.height;
  context->time_base = settings.time_base;
  context->pix_fmt = AV_PIX_FMT_PAL8;
  RETURN_IF_ERROR(
      media::CheckAv(avcodec_open2(context.get(), nullptr, nullptr), "opening the GIF encoder"));
  ASSIGN_OR_RETURN(media::ParametersPtr parameters, media::ParametersOf(*context));
  return std::make_unique<GifEncoder>(std::move(context), std::move(parameters), tracker);
}

}  // namespace transcoded::software
