#pragma once

#include <memory>
#include <vector>

#include "base/status_macros.h"
#include "codec/media/output_writer.h"

namespace transcoded::channel {

// Headers with their own copy of the codecs' parameters, for a writer that opens files later.
struct OwnedHeaders {
  static absl::StatusOr<std::shared_ptr<const OwnedHeaders>> Copy(
      const media::VariantHeaders& from) {
    auto copy = std::make_shared<OwnedHeaders>(OwnedHeaders{from});
    for (std::vector<media::TrackHeader>& variant : copy->variants) {
      for (media::TrackHeader& track : variant) {
        ASSIGN_OR_RETURN(copy->parameters.emplace_back(), media::CopyParameters(*track.parameters));
        track.parameters = copy->parameters.back().get();
      }
    }
    return copy;
  }

  media::VariantHeaders variants;
  std::vector<media::ParametersPtr> parameters;
};

}  // namespace transcoded::channel
