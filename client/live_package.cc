#include "client/live_package.h"

#include <fstream>
#include <sstream>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "base/package_files.h"
#include "client/staged_files.h"

namespace transcoded {
namespace {

// The value of the first attribute of that name, or nothing.
std::string AttributeIn(const std::string& xml, const std::string& name) {
  const size_t found = xml.find(" " + name + "=\"");
  if (found == std::string::npos) return "";
  const size_t start = found + name.size() + 3;
  return xml.substr(start, xml.find('"', start) - start);
}

// Zero if there is none. It may be a duration, such as PT2.000S.
double NumberIn(const std::string& xml, const std::string& name) {
  const std::string text = absl::StrReplaceAll(AttributeIn(xml, name), {{"PT", ""}, {"S", ""}});
  double number = 0;
  return absl::SimpleAtod(text, &number) ? number : 0;
}

// DASH ends a live presentation by giving it a duration in place of its updates. That is where the
// last period's first stream ends. Unset unless the text is an open manifest of the daemon's.
std::optional<std::string> EndedManifest(const std::string& text) {
  const std::string updates = AttributeIn(text, "minimumUpdatePeriod");
  const size_t last_period = text.rfind("<Period ");
  if (updates.empty() || last_period == std::string::npos) return std::nullopt;
  const std::string period =
      text.substr(last_period, text.find("</SegmentTimeline>", last_period) - last_period);
  const size_t last_run = period.rfind("<S ");
  const size_t pattern = period.find("<SegmentTemplate ");
  if (last_run == std::string::npos || pattern == std::string::npos) return std::nullopt;
  const std::string run = period.substr(last_run);
  const std::string timeline = period.substr(pattern);
  const double ticks = NumberIn(run, "t") + NumberIn(run, "d") * (NumberIn(run, "r") + 1) -
                       NumberIn(timeline, "presentationTimeOffset");
  const double end = NumberIn(period, "start") + ticks / NumberIn(timeline, "timescale");
  return absl::StrReplaceAll(
      text,
      {{"minimumUpdatePeriod=\"" + updates,
        absl::StrFormat("mediaPresentationDuration=\"PT%.3fS", end)},
       {"publishTime=\"" + AttributeIn(text, "publishTime"),
        absl::FormatTime("publishTime=\"%Y-%m-%dT%H:%M:%E3SZ", absl::Now(), absl::UTCTimeZone())}});
}

}  // namespace

LivePackage::LivePackage(const std::filesystem::path& target)
    : folder_(target.parent_path()),
      playlist_(MultivariantNameOf(target.filename())),
      manifest_(ManifestNameOf(target.filename())) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder_, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (IsInPackage(name, playlist_) || name == LiveStateNameOf(playlist_)) old_files_.insert(name);
  }
  old_stems_ = EarlierLiveStems(playlist_, old_files_,
                                [this](const std::string& name) { return Read(name); });
}

std::string LivePackage::Read(const std::string& name) const {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(folder_ / name, ignored)) return "";
  std::ostringstream text;
  text << std::ifstream(folder_ / name).rdbuf();
  return text.str();
}

void LivePackage::WillWrite(const std::string& name) {
  old_files_.erase(name);
  // The daemon's record of these files is about to be wrong.
  std::error_code ignored;
  if (const std::string state = LiveStateNameOf(playlist_); old_files_.erase(state) > 0) {
    std::filesystem::remove(folder_ / state, ignored);
  }
}

void LivePackage::Wrote(const std::string& name) {
  wrote_manifest_ = wrote_manifest_ || name == manifest_;
  if (name != playlist_ || !stems_.empty()) return;
  stems_ = StemsIn(Read(playlist_), playlist_);
  old_stems_.insert(stems_.begin(), stems_.end());
  std::error_code ignored;
  for (const std::string& old : old_files_) {
    if (IsFileOfStreams(old, old_stems_, playlist_))
      std::filesystem::remove(folder_ / old, ignored);
  }
  old_files_.clear();
}

void LivePackage::EndPlaylists() const {
  StagedFiles files(folder_);
  const auto replace = [&](const std::string& name, const std::optional<std::string>& ended) {
    if (ended && files.Append(name, *ended).ok()) files.Publish(name).IgnoreError();
  };
  for (const std::string& stem : stems_) {
    const std::string name = stem + std::string(kMediaPlaylistSuffix);
    replace(name, WithEndList(Read(name)));
  }
  if (wrote_manifest_) replace(manifest_, EndedManifest(Read(manifest_)));
}

}  // namespace transcoded
