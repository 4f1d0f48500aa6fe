#pragma once

#include <memory>

#include "codec/media/byte_io.h"
#include "codec/pipeline/further_inputs.h"
#include "server/common/control/task_files.h"
#include "server/common/remote/range_reader.h"

namespace transcoded::worker {

// The input that a command's first descriptor stands for: a file, a pipe, or a link to a remote
// file. It borrows the descriptor and the tracker.
absl::StatusOr<std::unique_ptr<media::ByteSource>> SourceOfInput(int fd,
                                                                 media::ProgressTracker& tracker,
                                                                 remote::RenewUrl renew);

struct FurtherSources {
  std::vector<std::unique_ptr<media::ByteSource>> owned;
  pipeline::NamedBytes by_name;
};

// The files and the tracker must outlive them.
absl::StatusOr<FurtherSources> SourcesOfFurtherInputs(const control::TaskFiles& files,
                                                      media::ProgressTracker& tracker);

}  // namespace transcoded::worker
