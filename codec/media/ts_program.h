#pragma once

#include <map>
#include <optional>
#include <vector>

#include "codec/media/ffmpeg.h"
#include "codec/plan/source_info.h"

namespace transcoded::media {

// One programme of a transport stream. libavformat makes a stream for each PID of the whole
// multiplex, and further ones when a programme's table changes. This says which of those streams
// are the programme's tracks, and which stream carries each track now.
class TsProgram {
 public:
  // Before the format is analysed, which may read later tables. `format` must outlive this.
  explicit TsProgram(const AVFormatContext& format);

  // After the analysis. Unset takes the first programme with video, or else with audio.
  absl::Status Choose(std::optional<int> number);

  // A stream that a later table brought is a further track, or a track's successor. Which of the
  // two shows only at its first packet, so the roles are final once packets have been routed until
  // there is no such stream, or Settle is called.
  bool has_undecided_streams() const { return !undecided_.empty(); }
  void Settle() { undecided_.clear(); }

  // These two are about a stream that existed at the choice.
  plan::TrackRole RoleOf(int stream) const { return roles_[stream]; }
  int NumberOf(int stream) const;

  struct Route {
    // Unset when the packet belongs to no track.
    std::optional<int> track;
    // Set for the first packet after a track has moved: the stream that carried it until now.
    std::optional<int> left;
    // The packet is the programme's picture, audio or subtitle, and no track takes it.
    bool lost = false;
  };

  // Takes the stream of every packet, in order.
  Route RouteOf(int index);

 private:
  using Table = std::vector<int>;

  struct Program {
    int number = 0;
    Table streams;
  };

  const AVStream& stream(int index) const { return *format_.streams[index]; }
  bool HasPlayable(const Table& table, AVMediaType type) const;
  bool IsPlayable(const Table& table) const;
  // As the latest table that libavformat has read lists them.
  Table CurrentStreams() const;
  void AssignRoles();
  void Adopt(int stream);
  void MatchSuccessors(const Table& table);

  const AVFormatContext& format_;
  // As their first tables list them.
  std::vector<Program> programs_;
  Program own_;
  std::vector<plan::TrackRole> roles_;
  Table undecided_;
  // By track.
  std::map<int, int> carriers_;
  // By stream: the track that it takes over with its first packet, under `matched_table_`.
  std::map<int, int> successors_;
  Table matched_table_;
  std::vector<bool> has_carried_;
};

}  // namespace transcoded::media
