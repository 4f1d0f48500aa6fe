#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace transcoded {

// What a task has to tell its client. Repeats are left out, and a damaged file cannot flood it.
class Notes {
 public:
  void Add(std::string note) {
    constexpr size_t kMostNotes = 200;
    if (lines_.size() < kMostNotes &&
        std::find(lines_.begin(), lines_.end(), note) == lines_.end()) {
      lines_.push_back(std::move(note));
    }
  }

  const std::vector<std::string>& lines() const { return lines_; }

 private:
  std::vector<std::string> lines_;
};

}  // namespace transcoded
