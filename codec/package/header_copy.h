#pragma once

#include "base/status_macros.h"
#include "codec/media/muxer.h"

namespace transcoded::package {

// A track's header, with all that it points to.
class HeaderCopy {
 public:
  static absl::StatusOr<HeaderCopy> Of(const media::TrackHeader& header) {
    HeaderCopy copy;
    ASSIGN_OR_RETURN(copy.parameters_, media::CopyParameters(*header.parameters));
    copy.source_.reset(media::Allocated(avformat_alloc_context()));
    RETURN_IF_ERROR(media::CopyStream(*header.source, *copy.source_));
    copy.header_ = header;
    copy.header_.parameters = copy.parameters_.get();
    copy.header_.source = copy.source_->streams[0];
    return copy;
  }

  const media::TrackHeader& get() const { return header_; }

 private:
  media::TrackHeader header_;
  media::ParametersPtr parameters_;
  media::MuxerContextPtr source_;
};

}  // namespace transcoded::package
