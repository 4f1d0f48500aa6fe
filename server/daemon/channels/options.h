#pragma once

#include <string>

#include "base/seconds.h"

namespace transcoded::channels {

struct ChannelOptions {
  std::string state_dir;
  std::string webhook_secret;  // Empty when this node sends no webhooks.
  Seconds lease = 30;
  // Whether it leaves to other nodes every channel that they can run.
  bool answers_only = false;
};

}  // namespace transcoded::channels
