#include "codec/media/log_watch.h"

#include <cstdarg>
#include <mutex>
#include <utility>

extern "C" {
#include <libavutil/log.h>
}

namespace transcoded::media {
namespace {

thread_local const LogWatch::Listener* current_listener = nullptr;

void TellListener(void* source, int level, const char* text, va_list /*arguments*/) {
  if (current_listener != nullptr) (*current_listener)(source, level, text);
}

}  // namespace

LogWatch::LogWatch(Listener listener)
    : listener_(std::move(listener)), outer_(std::exchange(current_listener, &listener_)) {
  static std::once_flag installed;
  std::call_once(installed, av_log_set_callback, TellListener);
}

LogWatch::~LogWatch() { current_listener = outer_; }

}  // namespace transcoded::media
