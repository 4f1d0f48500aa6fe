#include "codec/media/ts_program.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace transcoded::media {
namespace {

bool Contains(const std::vector<int>& streams, int stream) {
  return std::ranges::find(streams, stream) != streams.end();
}

std::span<AVProgram* const> ProgramsOf(const AVFormatContext& format) {
  return {format.programs, format.nb_programs};
}

std::vector<int> StreamsOf(const AVProgram& program) {
  return {program.stream_index, program.stream_index + program.nb_stream_indexes};
}

AVMediaType TypeOf(const AVStream& stream) { return stream.codecpar->codec_type; }

// From 0, for a stream that cannot take the track's place, to 4.
int Likeness(const AVStream& track, const AVStream& stream) {
  const bool same_codec = track.codecpar->codec_id == stream.codecpar->codec_id;
  const bool decoded = TypeOf(track) == AVMEDIA_TYPE_VIDEO || TypeOf(track) == AVMEDIA_TYPE_AUDIO;
  if (TypeOf(track) != TypeOf(stream) || !(same_codec || decoded)) return 0;
  const bool same_language =
      TagOf(track.metadata, "language") == TagOf(stream.metadata, "language");
  return 1 + (same_language ? 2 : 0) + (same_codec ? 1 : 0);
}

}  // namespace

TsProgram::TsProgram(const AVFormatContext& format) : format_(format) {
  for (const AVProgram* program : ProgramsOf(format)) {
    programs_.push_back({program->id, StreamsOf(*program)});
  }
}

bool TsProgram::HasPlayable(const Table& table, AVMediaType type) const {
  return std::ranges::any_of(table, [&](int index) {
    const AVCodecParameters& found = *stream(index).codecpar;
    // A live stream's first keyframe, which tells its size, may come after the analysis. In a file,
    // even a stream without packets is given a start.
    const bool begun = format_.pb->seekable == 0 && stream(index).start_time != AV_NOPTS_VALUE;
    return found.codec_type == type && (found.width > 0 || found.sample_rate > 0 || begun);
  });
}

bool TsProgram::IsPlayable(const Table& table) const {
  return HasPlayable(table, AVMEDIA_TYPE_VIDEO) || HasPlayable(table, AVMEDIA_TYPE_AUDIO);
}

absl::Status TsProgram::Choose(std::optional<int> number) {
  // Some tables may have come only during the analysis.
  const bool had_tables =
      std::ranges::any_of(programs_, [](const Program& one) { return !one.streams.empty(); });
  if (!had_tables) programs_.clear();
  for (const AVProgram* program : ProgramsOf(format_)) {
    const auto known = std::ranges::find(programs_, program->id, &Program::number);
    if (!had_tables) {
      programs_.push_back({program->id, StreamsOf(*program)});
    } else if (known != programs_.end() && known->streams.empty()) {
      known->streams = StreamsOf(*program);
    }
  }
  std::vector<int> playable;
  const Program* chosen = nullptr;
  for (const Program& program : programs_) {
    if (!IsPlayable(program.streams)) continue;
    playable.push_back(program.number);
    const bool better = chosen == nullptr || (!HasPlayable(chosen->streams, AVMEDIA_TYPE_VIDEO) &&
                                              HasPlayable(program.streams, AVMEDIA_TYPE_VIDEO));
    if (number ? program.number == number : better) chosen = &program;
  }
  if (number && chosen == nullptr) {
    return Error(kInvalidSpec,
                 absl::StrCat("there is no programme ", *number, ": the input has ",
                              playable.empty() ? "none" : absl::StrJoin(playable, ", ")));
  }
  if (chosen != nullptr) own_ = *chosen;
  AssignRoles();
  return absl::OkStatus();
}

TsProgram::Table TsProgram::CurrentStreams() const {
  Table renumbered;
  for (const AVProgram* program : ProgramsOf(format_)) {
    if (program->id == own_.number && program->nb_stream_indexes > 0) return StreamsOf(*program);
    // Recordings that were put end to end need not number their programmes alike.
    if (renumbered.empty() && std::ranges::count(programs_, program->id, &Program::number) == 0) {
      renumbered = StreamsOf(*program);
    }
  }
  return renumbered;
}

void TsProgram::AssignRoles() {
  roles_.assign(format_.nb_streams, plan::TrackRole::kStandby);
  for (const Program& program : programs_) {
    if (!IsPlayable(program.streams)) continue;
    for (const int index : program.streams) roles_[index] = plan::TrackRole::kOtherProgram;
  }
  // During the analysis libavformat adds up the tables, so this has all that any of them listed.
  const Table listed = CurrentStreams();
  const bool alone = std::ranges::count_if(programs_, [this](const Program& program) {
                       return IsPlayable(program.streams);
                     }) <= 1;
  for (int index = 0; index < std::ssize(roles_); ++index) {
    const AVCodecParameters& found = *stream(index).codecpar;
    const bool has_forerunner = std::ranges::any_of(
        own_.streams, [&](int track) { return Likeness(stream(track), stream(index)) > 0; });
    // A PID that no table lists is the programme's only if there is no other.
    const bool ours = Contains(listed, index) || (alone && IsPlayable({index}));
    if (Contains(own_.streams, index) || (ours && !has_forerunner)) {
      Adopt(index);
    } else if (ours && (found.width > 0 || found.sample_rate > 0)) {
      undecided_.push_back(index);
    }
  }
}

void TsProgram::Adopt(int stream) {
  roles_[stream] = plan::TrackRole::kOwn;
  carriers_[stream] = stream;
}

int TsProgram::NumberOf(int stream) const {
  if (roles_[stream] == plan::TrackRole::kOwn) return own_.number;
  const auto program = std::ranges::find_if(
      programs_, [&](const Program& one) { return Contains(one.streams, stream); });
  return program != programs_.end() ? program->number : 0;
}

void TsProgram::MatchSuccessors(const Table& table) {
  matched_table_ = table;
  successors_.clear();
  Table newcomers = table;
  Table orphans;
  for (const auto& [track, carrier] : carriers_) {
    if (std::erase(newcomers, carrier) == 0) orphans.push_back(track);
  }
  // A track that is back on its first PID is most alike of all.
  constexpr int kItself = 5;
  for (int wanted = kItself; wanted > 0; --wanted) {
    std::erase_if(orphans, [&](int track) {
      const auto found = std::ranges::find_if(newcomers, [&](int index) {
        return (index == track ? kItself : Likeness(stream(track), stream(index))) == wanted;
      });
      if (found == newcomers.end()) return false;
      successors_[*found] = track;
      newcomers.erase(found);
      return true;
    });
  }
}

TsProgram::Route TsProgram::RouteOf(int index) {
  has_carried_.resize(format_.nb_streams);
  for (const auto& [track, carrier] : carriers_) {
    if (carrier != index) continue;
    has_carried_[index] = true;
    return {.track = track};
  }
  const Table table = CurrentStreams();
  if (table != matched_table_) MatchSuccessors(table);
  const bool undecided = std::erase(undecided_, index) > 0;
  if (const auto successor = successors_.extract(index)) {
    has_carried_[index] = true;
    const int track = successor.mapped();
    return {.track = track, .left = std::exchange(carriers_[track], index)};
  }
  if (undecided) {
    Adopt(index);
    return {.track = index};
  }
  const AVMediaType type = TypeOf(stream(index));
  const bool content =
      type == AVMEDIA_TYPE_VIDEO || type == AVMEDIA_TYPE_AUDIO || type == AVMEDIA_TYPE_SUBTITLE;
  const bool elsewhere = std::ranges::any_of(ProgramsOf(format_), [&](const AVProgram* program) {
    return Contains(StreamsOf(*program), index);
  });
  const bool known = index < std::ssize(roles_) && roles_[index] == plan::TrackRole::kOtherProgram;
  // At the input's end, libavformat gives what it still held of a stream that a track has left.
  return {.lost =
              content && !has_carried_[index] && (Contains(table, index) || !(elsewhere || known))};
}

}  // namespace transcoded::media
