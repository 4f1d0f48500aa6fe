#pragma once

// AMF0, the encoding of RTMP's commands and of FLV's metadata.

#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/string_view.h"

namespace transcoded::rtmp {

// Its views are into the bytes that were read.
struct AmfValue {
  // Empty unless it is a string.
  absl::string_view text;
  // Zero unless it is a number.
  double number = 0;
  // An object's or an ECMA array's own properties, each with its `text`.
  std::map<absl::string_view, absl::string_view> properties;
};

// Takes one value from the front of `bytes`. Unset if that is malformed, cut short or too deep.
std::optional<AmfValue> ReadAmf(absl::string_view& bytes);

std::string AmfNumber(double number);
// Of less than 64 KiB.
std::string AmfString(absl::string_view text);
std::string AmfNull();
// The values are already encoded.
std::string AmfObject(std::initializer_list<std::pair<absl::string_view, std::string>> properties);

}  // namespace transcoded::rtmp
