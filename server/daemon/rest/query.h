#pragma once

#include <google/protobuf/message.h>

#include <string>

#include "absl/status/status.h"

namespace transcoded::rest {

// Sets a field from a URL's text. `name` is the field's, in either spelling, or MAP.KEY. A repeated
// field gains an element. A failure is INVALID_SPEC.
absl::Status SetParameter(const std::string& name, const std::string& text,
                          google::protobuf::Message& message);

}  // namespace transcoded::rest
