#include "codec/package/live_folder.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "base/package_files.h"
#include "base/status_macros.h"
#include "codec/package/live_listing.h"
#include "codec/package/live_playlists.h"

namespace transcoded::package {
namespace {

// What the destination writes before it renames that to the result. Any other name is its own.
std::string WithoutDraftMarks(const std::string& name) {
  constexpr std::string_view kMark = ".new";
  if (name.size() <= kMark.size() || !name.starts_with('.') || !name.ends_with(kMark)) return name;
  return name.substr(1, name.size() - 1 - kMark.size());
}

// Those that a player could be led to now.
std::vector<std::string> ListedFiles(const LiveState& state) {
  const std::vector<MediaStream> streams = StreamsOf(state);
  std::vector<std::string> names;
  for (const LiveState::Segment& segment : state.listed()) {
    AddSegmentNames(streams, segment, names);
    AddPartNames(streams, segment, names);
  }
  if (state.has_growing()) AddPartNames(streams, state.growing(), names);
  for (const LiveState::Period& period : state.periods()) AddInitNames(streams, period, names);
  return names;
}

}  // namespace

std::optional<std::string> LiveFolder::Read(const std::string& name) const {
  if (!found_.contains(name)) return std::nullopt;
  const absl::StatusOr<std::unique_ptr<media::ByteSource>> file = folder_->Open(name);
  if (!file.ok() || (*file)->size().value_or(0) > kLargestSegment) return std::nullopt;
  std::vector<uint8_t> bytes((*file)->size().value_or(0));
  for (size_t done = 0; done < bytes.size();) {
    const size_t count = (*file)->Read(done, std::span(bytes).subspan(done)).value_or(0);
    if (count == 0) return std::nullopt;
    done += count;
  }
  return std::string(bytes.begin(), bytes.end());
}

absl::Status LiveFolder::Survey(const LiveState* fresh) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, folder_->List());
  for (const std::string& name : names) {
    const std::string meant = WithoutDraftMarks(name);
    if (IsInPackage(meant, name_) || meant == LiveStateNameOf(name_)) found_.insert(name);
  }
  stems_ = EarlierLiveStems(MultivariantNameOf(name_), found_,
                            [this](const std::string& name) { return Read(name).value_or(""); });
  earlier_ = DecodeState(Read(LiveStateNameOf(name_)).value_or(""), name_);
  found_state_ = earlier_.has_value();
  const LiveState* const stored = earlier_ ? &*earlier_ : nullptr;
  for (const LiveState* state : {fresh, stored}) {
    if (state == nullptr) continue;
    for (const LiveState::Stream& stream : state->streams()) stems_.insert(stream.stem());
    stems_.insert(state->old_stems().begin(), state->old_stems().end());
    next_number_ = std::max(next_number_, state->next_number());
    next_period_ = std::max(next_period_, state->next_period());
  }
  const std::string manifest = Read(ManifestNameOf(name_)).value_or("");
  const auto is_in_manifest = [&](const std::string& stem) {
    return absl::StrContains(manifest, "\"" + stem + "-init");
  };
  if (std::ranges::none_of(stems_, is_in_manifest)) found_.erase(ManifestNameOf(name_));
  for (const std::string& name : found_) {
    const std::optional<MediaFileName> file = ParseMediaFileName(name, name_);
    if (!file || !stems_.contains(file->stem)) continue;
    int64_t& next = file->is_init ? next_period_ : next_number_;
    next = std::max(next, file->is_init ? file->number : file->number + 1);
  }
  if (!earlier_) return absl::OkStatus();
  const bool was_listed = !earlier_->listed().empty();
  // Its parts have been listed, so it must end with them.
  if (earlier_->has_growing()) ListSegment(*earlier_);
  ContinueNumbers(*earlier_);
  if (!was_listed || !IsOpenAndWhole(*earlier_)) earlier_.reset();
  return absl::OkStatus();
}

bool LiveFolder::IsOpenAndWhole(const LiveState& state) const {
  const std::vector<MediaStream> streams = StreamsOf(state);
  // This is the last one to be closed.
  if (absl::StrContains(Read(streams.back().PlaylistName()).value_or(""), "#EXT-X-ENDLIST")) {
    return false;
  }
  // A batch job may have taken the name since. Its playlists need not have the same names.
  const std::set<std::string> linked = StemsIn(Read(state.playlist()).value_or(""), name_);
  std::set<std::string> own;
  for (const MediaStream& stream : streams) own.insert(stream.stem);
  if (!linked.empty() && linked != own && state.old_stems().empty()) return false;
  std::vector<std::string> joinable;
  if (state.low_latency()) AddSegmentNames(streams, *state.listed().rbegin(), joinable);
  return std::ranges::all_of(ListedFiles(state), [&](const std::string& name) {
    return found_.contains(name) || std::ranges::count(joinable, name) > 0;
  });
}

void LiveFolder::ContinueNumbers(LiveState& state) const {
  state.set_next_number(next_number_);
  state.set_next_period(next_period_);
}

absl::Status LiveFolder::JoinLastParts(const LiveState& state) {
  const std::vector<MediaStream> streams = StreamsOf(state);
  const LiveState::Segment& last = *state.listed().rbegin();
  for (int i = 0; i < last.tracks_size(); ++i) {
    const std::string name = streams[i].SegmentName(last.number());
    if (found_.contains(name) || last.tracks(i).parts().empty()) continue;
    std::string segment;
    for (int part = 0; part < last.tracks(i).parts_size(); ++part) {
      const std::optional<std::string> bytes = Read(streams[i].PartName(last.number(), part));
      if (!bytes) return Error(kOutputFailed, "cannot read a part that an earlier run wrote");
      segment += *bytes;
    }
    RETURN_IF_ERROR(Write(name, media::BytesOf(segment)));
  }
  return absl::OkStatus();
}

// A manifest cannot be closed by adding a line, so players are told by its absence.
absl::Status LiveFolder::EndWithoutState() {
  const std::string manifest = ManifestNameOf(name_);
  if (absl::StrContains(Read(manifest).value_or(""), R"(type="dynamic")")) {
    RETURN_IF_ERROR(Remove(manifest));
  }
  for (const std::string& stem : stems_) {
    const std::string name = plan::MediaPlaylistName(stem);
    if (const std::optional<std::string> ended = WithEndList(Read(name).value_or(""))) {
      RETURN_IF_ERROR(Write(name, media::BytesOf(*ended)));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<LiveState> LiveFolder::Begin(LiveState fresh) {
  if (folder_ == nullptr) return fresh;
  RETURN_IF_ERROR(Survey(&fresh));
  if (earlier_ && !earlier_->finished() && earlier_->settings() == fresh.settings() &&
      earlier_->streams_size() == fresh.streams_size()) {
    LiveState state = *std::exchange(earlier_, std::nullopt);
    RETURN_IF_ERROR(JoinLastParts(state));
    RETURN_IF_ERROR(Save(state, /*new_manifest=*/true));
    RETURN_IF_ERROR(Publish(state, {}));
    return state;
  }
  if (earlier_) {
    RETURN_IF_ERROR(JoinLastParts(*earlier_));
    RETURN_IF_ERROR(SaveAsFinished(*earlier_));
    RETURN_IF_ERROR(WritePlaylists(*earlier_));
  } else {
    RETURN_IF_ERROR(EndWithoutState());
  }
  // The old segments stay until the new playlists have taken their place.
  ContinueNumbers(fresh);
  fresh.mutable_old_stems()->Assign(stems_.begin(), stems_.end());
  RETURN_IF_ERROR(Save(fresh, /*new_manifest=*/false));
  return fresh;
}

absl::Status LiveFolder::Close() {
  RETURN_IF_ERROR(Survey(nullptr));
  if (!earlier_) {
    RETURN_IF_ERROR(EndWithoutState());
    return found_state_ ? absl::OkStatus() : Remove(LiveStateNameOf(name_));
  }
  RETURN_IF_ERROR(JoinLastParts(*earlier_));
  return Finish(*earlier_, {});
}

absl::Status LiveFolder::Save(LiveState& state, bool new_manifest) {
  if (new_manifest) {
    state.set_published_unix_millis(
        std::max(absl::ToUnixMillis(absl::Now()), state.published_unix_millis() + 1));
  }
  if (folder_ == nullptr) return absl::OkStatus();
  return Write(LiveStateNameOf(name_), media::BytesOf(EncodeState(state)));
}

absl::Status LiveFolder::SaveAsFinished(LiveState& state) {
  // A run that was killed while it finished may have written the last manifest already.
  const bool settled = state.finished() && state.published_unix_millis() != published_;
  state.set_finished(true);
  return Save(state, /*new_manifest=*/!settled);
}

absl::Status LiveFolder::WritePlaylists(const LiveState& state) {
  const auto write_manifest = [&] {
    const int64_t published = state.published_unix_millis();
    if (state.manifest().empty() || std::exchange(published_, published) == published) {
      return absl::OkStatus();
    }
    return Write(state.manifest(), media::BytesOf(LiveManifest(state)));
  };
  // A later run tells from the last media playlist whether all were closed.
  if (state.finished()) RETURN_IF_ERROR(write_manifest());
  for (int i = 0; i < state.streams_size(); ++i) {
    RETURN_IF_ERROR(Write(plan::MediaPlaylistName(state.streams(i).stem()),
                          media::BytesOf(LiveMediaPlaylist(state, i))));
  }
  RETURN_IF_ERROR(write_manifest());
  std::string text = LiveMultivariantPlaylist(state);
  if (text == multivariant_) return absl::OkStatus();
  multivariant_ = std::move(text);
  return Write(state.playlist(), media::BytesOf(multivariant_));
}

absl::Status LiveFolder::Publish(LiveState& state, const std::vector<std::string>& expired) {
  RETURN_IF_ERROR(WritePlaylists(state));
  for (const std::string& name : expired) RETURN_IF_ERROR(Remove(name));
  RETURN_IF_ERROR(RemoveLeftovers(state));
  state.clear_old_stems();
  return absl::OkStatus();
}

absl::Status LiveFolder::RemoveLeftovers(const LiveState& state) {
  if (found_.empty()) return absl::OkStatus();
  const std::vector<MediaStream> streams = StreamsOf(state);
  std::vector<std::string> wanted = ListedFiles(state);
  for (const LiveState::Segment& segment : state.retired()) {
    AddSegmentNames(streams, segment, wanted);
    AddPartNames(streams, segment, wanted);
  }
  for (const MediaStream& stream : streams) wanted.push_back(stream.PlaylistName());
  wanted.insert(wanted.end(), {state.playlist(), state.manifest(), LiveStateNameOf(name_)});
  std::ranges::sort(wanted);
  for (const std::string& name : found_) {
    const std::string meant = WithoutDraftMarks(name);
    const bool ours = IsFileOfStreams(meant, stems_, name_) || meant == state.playlist() ||
                      meant == LiveStateNameOf(name_) || meant == ManifestNameOf(name_);
    if (ours && !std::ranges::binary_search(wanted, name)) RETURN_IF_ERROR(Remove(name));
  }
  found_.clear();
  return absl::OkStatus();
}

absl::Status LiveFolder::Finish(LiveState& state, const std::vector<std::string>& expired) {
  RETURN_IF_ERROR(SaveAsFinished(state));
  bool knows_more = found_state_;
  if (!state.listed().empty()) {
    RETURN_IF_ERROR(Publish(state, expired));
    const LiveState::Segment& last = *state.listed().rbegin();
    knows_more = state.next_number() > last.number() + 1 || state.next_period() > last.period() + 1;
  }
  // The state stays only if the files that are left do not tell which numbers have been used.
  return folder_ == nullptr || knows_more ? absl::OkStatus() : Remove(LiveStateNameOf(name_));
}

}  // namespace transcoded::package
