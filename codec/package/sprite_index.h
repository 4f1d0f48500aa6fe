#pragma once

#include <string>

#include "absl/strings/str_format.h"
#include "base/name_pattern.h"
#include "codec/package/webvtt.h"
#include "codec/plan/plan.h"

namespace transcoded::package {

// Where a thumbnail lies on its sheet. Thumbnails are counted from 0, over all the sheets.
inline plan::Rect PlaceOnSheet(const plan::SpritePlan& sprites, plan::Size thumbnail,
                               int64_t number) {
  return {static_cast<int>(number % sprites.columns) * thumbnail.width,
          static_cast<int>(number / sprites.columns % sprites.rows) * thumbnail.height,
          thumbnail.width, thumbnail.height};
}

// That thumbnail's cue in the WebVTT index, with the empty line before it.
inline std::string SpriteCue(const plan::SpritePlan& sprites, plan::Size thumbnail, int64_t number,
                             TimeRange shown) {
  const int64_t sheet = sprites.first_sheet + number / sprites.columns / sprites.rows;
  const plan::Rect place = PlaceOnSheet(sprites, thumbnail, number);
  return absl::StrFormat("\n%s --> %s\n%s#xywh=%d,%d,%d,%d\n", WebVttTime(shown.start),
                         WebVttTime(shown.end),
                         NamePattern::Parse(sprites.sheet_pattern).value().Name(sheet), place.x,
                         place.y, place.width, place.height);
}

}  // namespace transcoded::package
