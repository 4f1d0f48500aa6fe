#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace transcoded::schedule {

// Remembers whose turn it is. It keeps a number for each client's name, of which there are only as
// many as tokens and certificates. Not thread-safe.
class RoundRobin {
 public:
  // Lowest for the client that has gone longest without a turn.
  uint64_t LastOf(const std::string& client) const {
    const auto found = last_.find(client);
    return found != last_.end() ? found->second : 0;
  }

  void Take(const std::string& client) { last_[client] = ++count_; }

 private:
  std::map<std::string, uint64_t> last_;
  uint64_t count_ = 0;
};

}  // namespace transcoded::schedule
