#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "codec/media/ffmpeg.h"

struct AVFilterContext;
struct AVFilterGraph;

namespace transcoded::media {

// A graph of libavfilter's with one sink. The library is loaded when it is first needed: linked in,
// it would make every process take two thirds longer to start. Used by one thread.
class FilterGraph {
 public:
  using Sink = std::function<absl::Status(AvFramePtr)>;

  // The description names its own sources and sink, and must hold no text of a user's.
  static absl::StatusOr<FilterGraph> Open(const std::string& description, Sink sink);

  // Gives a frame to the `source`th source, or null to end it, and passes on what is then ready.
  absl::Status Push(const AVFrame* frame, size_t source = 0);

 private:
  struct FreeGraph {
    void operator()(AVFilterGraph* graph) const;
  };

  FilterGraph() = default;

  std::unique_ptr<AVFilterGraph, FreeGraph> graph_;
  // The graph owns these.
  std::vector<AVFilterContext*> sources_;
  AVFilterContext* end_ = nullptr;
  Sink sink_;
};

// Describes a source of frames like this one. Audio is timed in samples, and video in frames.
std::string AudioSourceLike(const AVFrame& frame);
std::string VideoSourceLike(const AVFrame& frame);

}  // namespace transcoded::media
