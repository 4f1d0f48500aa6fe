#pragma once

#include <memory>
#include <vector>

#include "base/status_macros.h"
#include "codec/stage/frame.h"

namespace transcoded::chain {

// A step between the decoder and the encoders. It may change, drop, repeat or hold back frames,
// which it gives to the FrameSink that is its constructor's last argument.
class Filter {
 public:
  virtual ~Filter() = default;

  // Frames come in display order, with their times and durations.
  virtual absl::Status Push(stage::Frame frame) = 0;
  // Passes on the frames that are held back.
  virtual absl::Status Flush() { return absl::OkStatus(); }
};

// Filters that feed each other in the order in which they were added.
class FilterList {
 public:
  explicit FilterList(stage::FrameSink sink) : sink_(std::move(sink)) {}
  FilterList(const FilterList&) = delete;
  FilterList& operator=(const FilterList&) = delete;

  template <class NewFilter, class... Arguments>
  NewFilter& Add(Arguments&&... arguments) {
    auto filter = std::make_unique<NewFilter>(
        std::forward<Arguments>(arguments)...,
        std::bind_front(&FilterList::PushTo, this, filters_.size() + 1));
    NewFilter& added = *filter;
    filters_.push_back(std::move(filter));
    return added;
  }

  absl::Status Push(stage::Frame frame) { return PushTo(0, std::move(frame)); }

  absl::Status Flush() {
    for (const std::unique_ptr<Filter>& filter : filters_) RETURN_IF_ERROR(filter->Flush());
    return absl::OkStatus();
  }

 private:
  absl::Status PushTo(size_t index, stage::Frame frame) {
    return index < filters_.size() ? filters_[index]->Push(std::move(frame))
                                   : sink_(std::move(frame));
  }

  std::vector<std::unique_ptr<Filter>> filters_;
  stage::FrameSink sink_;
};

}  // namespace transcoded::chain
