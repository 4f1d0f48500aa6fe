#pragma once

#include <string>

#include "transcode/v1/channel.pb.h"

namespace transcoded::cli {

// The arguments of `channel`, beside those that describe a transcode.
struct ChannelArguments {
  enum class Verb { kCreate, kList, kShow, kStop, kStart, kDelete };

  Verb verb = Verb::kList;
  std::string name;
  // All but its `transcode`.
  transcode::v1::ChannelSpec spec;
};

}  // namespace transcoded::cli
