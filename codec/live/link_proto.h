#pragma once

// Between the link's messages and their protobuf form.

#include "codec/live/link.h"
#include "transcode/worker/link.pb.h"

namespace transcoded::live {

transcode::link::LinkMessage ToProto(const LinkMessage& message);
absl::StatusOr<LinkMessage> FromProto(const transcode::link::LinkMessage& message);

}  // namespace transcoded::live
