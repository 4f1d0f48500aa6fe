#pragma once

#include <optional>
#include <string>

#include "codec/channel/source.h"
#include "server/channel/hls/http_get.h"

namespace transcoded::channel {

// Tells a segment from any other of its playlist, also after the playlist has begun again.
struct SegmentName {
  int64_t sequence = -1;
  // Its link without the query, which may be a token that changes.
  std::string path;

  bool operator==(const SegmentName&) const = default;
};

// A segment that has been fetched and decrypted, with its initialisation segment in front.
struct FetchedSegment {
  SegmentName name;
  std::string bytes;
  Micros duration{0};
  Micros target_duration{0};
  bool after_discontinuity = false;
  bool live = false;
};

// Follows one media playlist. Used by one thread.
class SegmentFeed {
 public:
  struct Start {
    UrlParts url;
    // The playlist, if it has just been fetched.
    std::optional<std::string> text;
    // Nothing up to this one is given again.
    SegmentName played;
  };

  // `network` and `notes` must outlive it.
  SegmentFeed(Start start, const remote::NetworkOptions& network, SourceNotes& notes,
              const remote::Interrupt& interrupt)
      : start_(std::move(start)),
        network_(network),
        notes_(notes),
        interrupt_(interrupt),
        client_(network, interrupt) {}

  // Waits for the next segment; unset at the playlist's end. A live playlist is joined near its
  // edge. It fails when the playlist stands still, or does not go on from where it was.
  absl::StatusOr<std::optional<FetchedSegment>> Next();

 private:
  absl::Status Load();
  absl::Status Reload();
  void ChooseFirst();
  absl::Status CheckContinues() const;
  // Null until it is listed.
  const HlsSegment* Listed(int64_t sequence) const;
  absl::StatusOr<std::string> FetchWithMap(const HlsSegment& segment);
  absl::StatusOr<std::string> Fetch(const HlsResource& resource, int64_t sequence);
  absl::Status Sleep(Micros until) const;

  Start start_;
  const remote::NetworkOptions& network_;
  SourceNotes& notes_;
  remote::Interrupt interrupt_;
  LiveHttpClient client_;
  std::optional<MediaPlaylist> playlist_;
  // What its links are relative to.
  UrlParts base_;
  Micros next_load_{0};
  Micros last_growth_{0};
  std::optional<int64_t> next_;
  // The last that was given.
  std::optional<SegmentName> given_;
  bool owes_discontinuity_ = false;
  // The latest of each, and what they were fetched from.
  std::optional<HlsResource> map_;
  std::string map_bytes_;
  std::optional<std::string> key_link_;
  std::string key_;
};

}  // namespace transcoded::channel
