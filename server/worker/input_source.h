#pragma once

#include <memory>

#include "codec/media/byte_io.h"
#include "server/common/remote/range_reader.h"

namespace transcoded::worker {

// The input that a command's first descriptor stands for: a file, a pipe, or a link to a remote
// file. It borrows the descriptor and the tracker.
absl::StatusOr<std::unique_ptr<media::ByteSource>> SourceOfInput(int fd,
                                                                 media::ProgressTracker& tracker,
                                                                 remote::RenewUrl renew);

}  // namespace transcoded::worker
