#include "codec/media/container_headers.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <string_view>
#include <utility>

#include "codec/media/header_elements.h"

extern "C" {
#include <libavutil/bswap.h>
}

namespace transcoded::media {
namespace {

using ElementReader = std::optional<Element> (*)(const HeaderReader&, Extent);

// Its id and its length each begin with as many zero bits as they have further bytes.
std::optional<Element> FirstEbmlElement(const HeaderReader& read, Extent in) {
  const auto width_at = [&](int64_t offset) {
    return std::countl_zero(static_cast<uint8_t>(BigEndianAt(read, offset, 1))) + 1;
  };
  const int id_width = width_at(in.begin);
  const int width = width_at(in.begin + id_width);
  if (id_width > 4 || width > 8) return std::nullopt;
  const uint64_t unknown = (uint64_t{1} << (7 * width)) - 1;
  const uint64_t length = BigEndianAt(read, in.begin + id_width, width) & unknown;
  return Element{BigEndianAt(read, in.begin, id_width),
                 Within(in, in.begin + id_width + width, length == unknown ? UINT64_MAX : length)};
}

// Follows a path of types down, taking the first of each.
std::optional<Extent> Descend(const HeaderReader& read, ElementReader first, Extent in,
                              std::initializer_list<uint64_t> path) {
  for (const uint64_t type : path) {
    for (int count = 0;; ++count) {
      const std::optional<Element> element =
          count < kMostSiblings && in.begin < in.end ? first(read, in) : std::nullopt;
      if (!element) return std::nullopt;
      if (element->type == type) {
        in = element->contents;
        break;
      }
      in.begin = element->contents.end;
    }
  }
  return in;
}

std::optional<Extent> FindSampleEntries(const HeaderReader& read, Extent track) {
  return Descend(read, FirstBox, track,
                 {FourCc("mdia"), FourCc("minf"), FourCc("stbl"), FourCc("stsd")});
}

// The boxes in the first sample entry of a video track.
std::optional<Extent> FindVisualSampleEntry(const HeaderReader& read, int earlier_videos) {
  constexpr int kFieldsOfEntry = 78;
  std::optional<Extent> movie = Descend(read, FirstBox, kWholeInput, {FourCc("moov")});
  for (int count = 0; movie && count < kMostSiblings; ++count) {
    const std::optional<Extent> track = Descend(read, FirstBox, *movie, {FourCc("trak")});
    if (!track) break;
    movie->begin = track->end;
    const auto handler = Descend(read, FirstBox, *track, {FourCc("mdia"), FourCc("hdlr")});
    if (!handler || BigEndianAt(read, handler->begin + 8, 4) != FourCc("vide")) continue;
    if (earlier_videos-- > 0) continue;
    const auto entries = FindSampleEntries(read, *track);
    const auto entry = entries ? FirstBox(read, {entries->begin + 8, entries->end}) : std::nullopt;
    if (!entry) break;
    return Extent{entry->contents.begin + kFieldsOfEntry, entry->contents.end};
  }
  return std::nullopt;
}

// `clock` is the movie's.
void ReadEditList(const HeaderReader& read, Extent list, AVRational clock, Mp4Track& track) {
  constexpr uint64_t kNormalSpeed = 1 << 16;
  constexpr uint64_t kMostEdits = 4096;
  // An edit is its duration, its start in the media, and its speed.
  const int64_t width = BigEndianAt(read, list.begin, 1) == 1 ? 8 : 4;
  const uint64_t empty = width == 8 ? UINT64_MAX : UINT32_MAX;
  uint64_t left = std::min(BigEndianAt(read, list.begin + 4, 4), kMostEdits);
  int64_t time = 0;
  int pieces = 0;
  bool any_still = false;
  bool any_moving = false;
  for (int64_t at = list.begin + 8; left > 0 && at < list.end; --left, at += 2 * width + 4) {
    const auto duration = static_cast<int64_t>(BigEndianAt(read, at, width) & INT64_MAX);
    const Micros start = ToMicros(std::exchange(time, av_sat_add64(time, duration)), clock);
    const bool is_empty = BigEndianAt(read, at + width, width) == empty;
    if (duration == 0 || (is_empty && track.edit_starts.empty())) continue;
    track.edit_starts.push_back(start);
    const bool in_gap = !track.gaps.empty() && track.gaps.back().end == Micros::max();
    if (is_empty) {
      if (!in_gap) track.gaps.push_back({start, Micros::max()});
      continue;
    }
    ++pieces;
    if (in_gap) track.gaps.back().end = start;
    // Some writers leave every speed at zero, or put a 1 in its fraction.
    const uint64_t speed = BigEndianAt(read, at + 2 * width, 4);
    (speed > 1 ? any_moving : any_still) = true;
    if (speed > 1 && speed != kNormalSpeed) track.structure.unfollowed_edits = true;
  }
  track.structure.unfollowed_edits |= any_still && any_moving;
  (track.fragmented ? track.structure.unfollowed_edits : track.structure.several_edits) |=
      pieces > 1;
  if (track.fragmented) track.gaps.clear();
}

// Where the header of a movie has its clock's rate, and that of a track its id.
int64_t AfterDates(const HeaderReader& read, Extent header) {
  return header.begin + (BigEndianAt(read, header.begin, 1) == 1 ? 20 : 12);
}

void ReadSampleDescriptions(const HeaderReader& read, Extent entries, plan::TrackStructure& track) {
  if (BigEndianAt(read, entries.begin + 4, 4) < 2) return;
  track.several_descriptions = true;
  entries.begin += 8;
  std::optional<uint64_t> first_type;
  for (int count = 0; count < kMostSiblings && entries.begin < entries.end; ++count) {
    const std::optional<Element> entry = FirstBox(read, entries);
    if (!entry) break;
    if (!first_type) first_type = entry->type;
    track.several_codecs |= entry->type != first_type;
    entries.begin = entry->contents.end;
  }
}

}  // namespace

std::vector<Mp4Track> ReadMp4Tracks(const HeaderReader& read) {
  std::vector<Mp4Track> tracks;
  std::optional<Extent> movie = Descend(read, FirstBox, kWholeInput, {FourCc("moov")});
  const bool fragmented = movie && Descend(read, FirstBox, *movie, {FourCc("mvex")});
  const auto clock = movie ? Descend(read, FirstBox, *movie, {FourCc("mvhd")}) : std::nullopt;
  const uint64_t rate = clock ? BigEndianAt(read, AfterDates(read, *clock), 4) : 1;
  for (int count = 0; movie && count < kMostSiblings; ++count) {
    const std::optional<Extent> box = Descend(read, FirstBox, *movie, {FourCc("trak")});
    const auto header = box ? Descend(read, FirstBox, *box, {FourCc("tkhd")}) : std::nullopt;
    if (!box || !header) break;
    movie->begin = box->end;
    Mp4Track& track = tracks.emplace_back(
        Mp4Track{.id = static_cast<uint32_t>(BigEndianAt(read, AfterDates(read, *header), 4)),
                 .enabled_flag_at = header->begin + 3,
                 .fragmented = fragmented});
    if (const auto edits = Descend(read, FirstBox, *box, {FourCc("edts"), FourCc("elst")})) {
      ReadEditList(read, *edits, {1, static_cast<int>(std::clamp<uint64_t>(rate, 1, INT_MAX))},
                   track);
    }
    if (const auto entries = FindSampleEntries(read, *box)) {
      ReadSampleDescriptions(read, *entries, track.structure);
    }
  }
  return tracks;
}

std::optional<Mp4UserData> FindMp4UserData(const HeaderReader& read) {
  const auto box = Descend(read, FirstBox, kWholeInput, {FourCc("moov"), FourCc("udta")});
  if (!box) return std::nullopt;
  Mp4UserData found{box->begin, box->end};
  const auto meta = Descend(read, FirstBox, *box, {FourCc("meta")});
  // Its boxes follow a version and flags.
  const auto items =
      meta ? Descend(read, FirstBox, {meta->begin + 4, meta->end}, {FourCc("ilst")}) : std::nullopt;
  if (meta && items) found.around_items = {meta->begin - 8, items->begin - 8};
  return found;
}

std::optional<plan::Rect> FindMp4Crop(const HeaderReader& read, int earlier_videos,
                                      plan::Size size) {
  const std::optional<Extent> entry = FindVisualSampleEntry(read, earlier_videos);
  if (!entry) return std::nullopt;
  const std::optional<Extent> clap = Descend(read, FirstBox, *entry, {FourCc("clap")});
  if (!clap || clap->end - clap->begin < 32) return std::nullopt;
  // The width, the height, and how far the centre lies to the right of and below the picture's.
  double fields[4];
  for (int64_t i = 0; i < std::ssize(fields); ++i) {
    const uint64_t fraction = BigEndianAt(read, clap->begin + 8 * i, 8);
    if (static_cast<int32_t>(fraction) <= 0) return std::nullopt;
    fields[i] = 1.0 * static_cast<int32_t>(fraction >> 32) / static_cast<int32_t>(fraction);
  }
  const double spare_x = (size.width - fields[0]) / 2;
  const double spare_y = (size.height - fields[1]) / 2;
  if (std::abs(fields[2]) > spare_x || std::abs(fields[3]) > spare_y) return std::nullopt;
  return plan::WithoutBorders(size, {.top = static_cast<uint64_t>(spare_y + fields[3]),
                                     .bottom = static_cast<uint64_t>(spare_y - fields[3]),
                                     .left = static_cast<uint64_t>(spare_x + fields[2]),
                                     .right = static_cast<uint64_t>(spare_x - fields[2])});
}

std::optional<plan::Rect> FindMatroskaCrop(const HeaderReader& read, int earlier_videos,
                                           plan::Size size) {
  constexpr uint64_t kSegment = 0x18538067;
  constexpr uint64_t kTracks = 0x1654AE6B;
  constexpr uint64_t kTrackEntry = 0xAE;
  constexpr uint64_t kVideo = 0xE0;
  std::optional<Extent> tracks = Descend(read, FirstEbmlElement, kWholeInput, {kSegment, kTracks});
  for (int count = 0; tracks && count < kMostSiblings; ++count) {
    const std::optional<Extent> track = Descend(read, FirstEbmlElement, *tracks, {kTrackEntry});
    if (!track) break;
    tracks->begin = track->end;
    const std::optional<Extent> video = Descend(read, FirstEbmlElement, *track, {kVideo});
    if (!video) continue;
    if (earlier_videos-- > 0) continue;
    const auto pixel_crop = [&](uint64_t id) {
      const std::optional<Extent> found = Descend(read, FirstEbmlElement, *video, {id});
      return found ? BigEndianAt(read, found->begin, found->end - found->begin) : 0;
    };
    return plan::WithoutBorders(size, {.top = pixel_crop(0x54BB),
                                       .bottom = pixel_crop(0x54AA),
                                       .left = pixel_crop(0x54CC),
                                       .right = pixel_crop(0x54DD)});
  }
  return std::nullopt;
}

bool Mp4LacksPixelAspect(const HeaderReader& read, int earlier_videos) {
  const std::optional<Extent> entry = FindVisualSampleEntry(read, earlier_videos);
  if (!entry) return false;
  const std::optional<Extent> pasp = Descend(read, FirstBox, *entry, {FourCc("pasp")});
  // Some writers leave a box of zeros.
  return !pasp || BigEndianAt(read, pasp->begin, 4) == 0 ||
         BigEndianAt(read, pasp->begin + 4, 4) == 0;
}

std::optional<Micros> DurationOfTruncatedAsf(const HeaderReader& read) {
  // The first half of its GUID.
  constexpr uint64_t kFileProperties = 0xA1DCAB8C47A9CF11;
  constexpr int64_t kFirstObject = 30;
  constexpr int64_t kIsBroadcast = 1;
  const auto number_at = [&](int64_t offset) {
    return static_cast<int64_t>(av_bswap64(BigEndianAt(read, offset, 8)) % kWholeInput.end);
  };
  Extent objects{kFirstObject, number_at(16)};
  for (int count = 0; count < kMostSiblings && objects.begin < objects.end; ++count) {
    const int64_t at = objects.begin;
    objects.begin += number_at(at + 16);
    if (BigEndianAt(read, at, 8) != kFileProperties) continue;
    const int64_t size = number_at(at + 40);
    if ((number_at(at + 88) & kIsBroadcast) != 0 || size == 0 || !read(size - 1, 1).empty()) break;
    // In tenths of a microsecond, with a preroll that is in milliseconds.
    return Micros(number_at(at + 64) / 10) -
           std::chrono::milliseconds(number_at(at + 80) % INT_MAX);
  }
  return std::nullopt;
}

bool FlvStatesDuration(const HeaderReader& read) {
  // The name's length, the name, and the mark of a number.
  constexpr std::string_view kField("\0\10duration\0", 11);
  const std::vector<uint8_t> start = read(0, 4096);
  const auto field = std::ranges::search(start, kField);
  return !field.empty() && BigEndianAt(read, field.end() - start.begin(), 8) != 0;
}

bool HasEnhancedFlvVideo(const HeaderReader& read) {
  constexpr int kVideoTag = 9;
  constexpr int kTagHeaderBytes = 11;
  // Each tag, and the file's header, is followed by its size.
  constexpr int kTrailerBytes = 4;
  auto at = static_cast<int64_t>(BigEndianAt(read, 5, 4)) + kTrailerBytes;
  for (int count = 0; count < kMostSiblings; ++count) {
    const uint64_t head = BigEndianAt(read, at, 4);
    if (head == 0) break;
    if ((head >> 24 & 0x1F) == kVideoTag) return BigEndianAt(read, at + kTagHeaderBytes, 1) >= 0x80;
    at += kTagHeaderBytes + static_cast<int64_t>(head & 0xFFFFFF) + kTrailerBytes;
  }
  return false;
}

}  // namespace transcoded::media
