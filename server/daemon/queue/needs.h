#pragma once

#include <set>
#include <string>
#include <vector>

#include "server/daemon/jobs/request.h"

namespace transcoded::queue {

namespace v1 = transcode::v1;

// What a node must have to run a job, as far as that can be told before the input is seen.
struct Needs {
  std::set<std::string> codecs;  // To encode.
  std::string device;            // Empty for any.
  std::string decode_device;
  std::set<std::string> nvenc_codecs;  // Those among `codecs` for which NVENC was named.
  std::set<std::string> cuda_codecs;   // The same for the CUDA encoder, and "mjpeg".
  // Stands for the host or the bucket of the input, so that a slow one has a lane to itself. Empty
  // for a path.
  std::string source;
  int spec_revision = 0;

  static Needs Of(const v1::TranscodeStart& start, const std::vector<jobs::JobOutput>& outputs);

  // The form that is stored: "h264+hevc+nvenc-hevc,gpu:1,", and any source after a further comma. A
  // node that knows nothing of NVENC being named takes the third for a codec that it lacks, and so
  // leaves the job alone. "cuda-h264" and a later revision of the spec are among the codecs for
  // the same reason.
  std::string Text() const;
  static Needs FromText(const std::string& text);
};

}  // namespace transcoded::queue
