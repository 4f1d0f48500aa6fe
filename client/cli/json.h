#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "google/protobuf/message.h"

namespace transcoded::cli {

// One line of JSON under the API's field names. Unlike in protobuf's own JSON, 64-bit integers are
// numbers and durations are numbers of seconds. An unset message is null.
std::string ToJson(const google::protobuf::Message& message);

// The same, with the `notes` and `warnings` of the job that made the measurement.
std::string ToJson(const google::protobuf::Message& measurement,
                   const google::protobuf::Message& result);

// {NAME: [...]}, on one line.
std::string ListToJson(const char* name,
                       const std::vector<const google::protobuf::Message*>& items);

// {"error": {"code": ..., "reason": ..., "message": ...}}, on one line.
std::string ToJson(const absl::Status& failure);

}  // namespace transcoded::cli
