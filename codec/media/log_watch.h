#pragma once

#include <functional>
#include <string_view>

namespace transcoded::media {

// libavformat tells of some things only in its log. While this lives, what the thread that made it
// logs goes to `listener`. Nothing is printed.
class LogWatch {
 public:
  // `source` is the context that logs, and `text` is the message before it is filled in.
  using Listener = std::function<void(const void* source, int level, std::string_view text)>;

  explicit LogWatch(Listener listener);
  ~LogWatch();
  LogWatch(const LogWatch&) = delete;
  LogWatch& operator=(const LogWatch&) = delete;

 private:
  Listener listener_;
  const Listener* outer_;
};

}  // namespace transcoded::media
