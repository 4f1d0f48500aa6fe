#pragma once

#include <string>

#include "google/protobuf/stubs/common.h"

namespace transcoded {

// Whether the text may stand in a message's string field. File names need not.
inline bool IsUtf8(const std::string& text) {
  return google::protobuf::internal::IsStructurallyValidUTF8(text);
}

}  // namespace transcoded
