#include "codec/media/filter_graph.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/late_library.h"
#include "base/status_macros.h"
#include "codec/media/audio_conformer.h"

extern "C" {
#include <libavfilter/avfilter.h>
#include <libavfilter/buffersink.h>
#include <libavfilter/buffersrc.h>
}

namespace transcoded::media {
namespace {

struct FilterLibrary : LateLibrary {
  FilterLibrary() : LateLibrary("libavfilter.so." AV_STRINGIFY(LIBAVFILTER_VERSION_MAJOR)) {}

  LATE_FUNCTION(avfilter_, graph_alloc);
  LATE_FUNCTION(avfilter_, graph_config);
  LATE_FUNCTION(avfilter_, graph_free);
  LATE_FUNCTION(avfilter_, graph_parse_ptr);
  LATE_FUNCTION(av_, buffersink_get_frame);
  LATE_FUNCTION(av_, buffersrc_write_frame);
};

const FilterLibrary& Filters() {
  static const auto* library = new FilterLibrary;
  return *library;
}

}  // namespace

void FilterGraph::FreeGraph::operator()(AVFilterGraph* graph) const {
  Filters().graph_free(&graph);
}

absl::StatusOr<FilterGraph> FilterGraph::Open(const std::string& description, Sink sink) {
  const FilterLibrary& library = Filters();
  if (!library.error().empty()) {
    return Error(kInvalidSpec, "this needs FFmpeg's libavfilter: " + library.error());
  }
  FilterGraph self;
  self.sink_ = std::move(sink);
  self.graph_.reset(Allocated(library.graph_alloc()));
  AVFilterGraph* graph = self.graph_.get();
  graph->nb_threads = 1;
  const std::string doing = "making the filters " + description;
  RETURN_IF_ERROR(CheckAv(
      library.graph_parse_ptr(graph, description.c_str(), nullptr, nullptr, nullptr), doing));
  for (AVFilterContext* filter : std::span(graph->filters, graph->nb_filters)) {
    if (filter->nb_inputs == 0) self.sources_.push_back(filter);
    if (filter->nb_outputs == 0) self.end_ = filter;
  }
  RETURN_IF_ERROR(CheckAv(library.graph_config(graph, nullptr), doing));
  return self;
}

absl::Status FilterGraph::Push(const AVFrame* frame, size_t source) {
  int result = Filters().buffersrc_write_frame(sources_[source], frame);
  while (result >= 0) {
    AvFramePtr filtered = NewAvFrame();
    result = Filters().buffersink_get_frame(end_, filtered.get());
    if (result == AVERROR(EAGAIN) || result == AVERROR_EOF) return absl::OkStatus();
    if (result >= 0) RETURN_IF_ERROR(sink_(std::move(filtered)));
  }
  return CheckAv(result, "filtering");
}

std::string AudioSourceLike(const AVFrame& frame) {
  const AVChannelLayout& layout = frame.ch_layout;
  const uint64_t speakers = layout.order == AV_CHANNEL_ORDER_NATIVE
                                ? layout.u.mask
                                : UsualLayout(layout.nb_channels).u.mask;
  return absl::StrFormat("abuffer=sample_fmt=%d:sample_rate=%d:time_base=1/%d:channel_layout=0x%x",
                         frame.format, frame.sample_rate, frame.sample_rate, speakers);
}

std::string VideoSourceLike(const AVFrame& frame) {
  return absl::StrFormat("buffer=pix_fmt=%d:video_size=%dx%d:time_base=1/1:pixel_aspect=1/1",
                         frame.format, frame.width, frame.height);
}

}  // namespace transcoded::media
