#include "client/cli/progress_bar.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "client/cli/text.h"

namespace transcoded::cli {
namespace {

int TerminalColumns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

// A line that reaches the last column wraps, and could not be drawn over.
std::string Clip(const std::string& text, int columns) { return text.substr(0, columns - 1); }

std::string WithBar(double done, const std::string& text, int columns) {
  done = std::clamp(done, 0.0, 1.0);
  const std::string figures = absl::StrFormat("%3d%%  %s", static_cast<int>(done * 100), text);
  const int width = std::min(24, columns - static_cast<int>(figures.size()) - 4);
  if (width < 5) return Clip(figures, columns);
  const int filled = static_cast<int>(done * width);
  return absl::StrCat("[", std::string(filled, '#'), std::string(width - filled, '-'), "] ",
                      figures);
}

}  // namespace

std::string ProgressLine(const transcode::v1::Progress& progress, int columns) {
  if (progress.phase() == transcode::v1::Progress::PHASE_QUEUED) {
    return Clip("waiting for a device", columns);
  }
  const double position = Seconds(progress.position());
  const double duration = Seconds(progress.duration());
  const double elapsed = Seconds(progress.elapsed());
  std::string text = ClockText(position);
  if (elapsed > 0 && position > 0) {
    const double speed = position / elapsed;
    absl::StrAppendFormat(&text, "  %.0f frames/s  %.1fx", progress.frames() / elapsed, speed);
    if (duration > 0)
      absl::StrAppend(&text, "  ", ClockText((duration - position) / speed), " left");
  }
  if (progress.dropped_frames() > 0) {
    absl::StrAppend(&text, "  ", progress.dropped_frames(), " dropped");
  }
  return duration > 0 ? WithBar(position / duration, text, columns) : Clip(text, columns);
}

bool ProgressBar::IsPossible() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) && (terminal == nullptr || absl::string_view(terminal) != "dumb");
}

ProgressBar::~ProgressBar() {
  if (drawn_at_ != absl::InfinitePast()) Draw("");
}

void ProgressBar::Show(const transcode::v1::Progress& progress) {
  working_ = true;
  Draw(ProgressLine(progress, TerminalColumns()));
}

void ProgressBar::ShowUpload(int64_t sent, int64_t total) {
  if (working_ || absl::Now() - drawn_at_ < absl::Milliseconds(100)) return;
  const std::string text = absl::StrCat(SizeText(sent), " sent");
  const int columns = TerminalColumns();
  Draw(total > 0 ? WithBar(static_cast<double>(sent) / total, text, columns) : Clip(text, columns));
}

void ProgressBar::Draw(const std::string& line) {
  std::fputs(absl::StrCat("\r", line, "\x1b[K").c_str(), stderr);
  drawn_at_ = absl::Now();
}

}  // namespace transcoded::cli
