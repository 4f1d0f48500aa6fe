#include "client/cli/json.h"

#include "absl/time/time.h"
#include "base/errors.h"
#include "client/cli/text.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/duration.pb.h"
#include "google/protobuf/timestamp.pb.h"
#include "nlohmann/json.hpp"

namespace transcoded::cli {
namespace {

using Field = google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using Json = nlohmann::ordered_json;

Json Convert(const Message& message);

// `index` is used only for a repeated field.
Json ConvertValue(const Message& message, const Field* field, int index) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
#define FIELD_VALUE(Type)                                                     \
  (field->is_repeated() ? reflection.GetRepeated##Type(message, field, index) \
                        : reflection.Get##Type(message, field))
  switch (field->cpp_type()) {
    case Field::CPPTYPE_INT32:
      return FIELD_VALUE(Int32);
    case Field::CPPTYPE_INT64:
      return FIELD_VALUE(Int64);
    case Field::CPPTYPE_UINT32:
      return FIELD_VALUE(UInt32);
    case Field::CPPTYPE_UINT64:
      return FIELD_VALUE(UInt64);
    case Field::CPPTYPE_FLOAT:
      return FIELD_VALUE(Float);
    case Field::CPPTYPE_DOUBLE:
      return FIELD_VALUE(Double);
    case Field::CPPTYPE_BOOL:
      return FIELD_VALUE(Bool);
    case Field::CPPTYPE_STRING:
      return FIELD_VALUE(String);
    case Field::CPPTYPE_ENUM:
      return FIELD_VALUE(Enum)->name();
    case Field::CPPTYPE_MESSAGE:
      return Convert(FIELD_VALUE(Message));
  }
#undef FIELD_VALUE
  return nullptr;
}

// In order of key, which is text.
Json ConvertMap(const Message& message, const Field* field) {
  std::map<std::string, Json> entries;
  for (int i = 0; i < message.GetReflection()->FieldSize(message, field); ++i) {
    const Json entry = ConvertValue(message, field, i);
    entries[entry["key"]] = entry["value"];
  }
  return entries;
}

Json Convert(const Message& message) {
  if (const auto* time = dynamic_cast<const google::protobuf::Timestamp*>(&message)) {
    return absl::FormatTime(
        "%Y-%m-%dT%H:%M:%E3SZ",
        absl::FromUnixSeconds(time->seconds()) + absl::Nanoseconds(time->nanos()),
        absl::UTCTimeZone());
  }
  if (const auto* time = dynamic_cast<const google::protobuf::Duration*>(&message)) {
    return Seconds(*time);
  }
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  Json object = Json::object();
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const Field* field = message.GetDescriptor()->field(i);
    Json& value = object[field->name()];
    if (field->is_map()) {
      value = ConvertMap(message, field);
    } else if (field->is_repeated()) {
      value = Json::array();
      for (int index = 0; index < reflection.FieldSize(message, field); ++index) {
        value.push_back(ConvertValue(message, field, index));
      }
    } else if (!field->has_presence() || reflection.HasField(message, field)) {
      value = ConvertValue(message, field, 0);
    }
  }
  return object;
}

std::string Line(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

}  // namespace

std::string ToJson(const Message& message) { return Line(Convert(message)); }

std::string ToJson(const Message& measurement, const Message& result) {
  auto json = Convert(measurement);
  const auto job = Convert(result);
  for (const char* name : {"notes", "warnings"}) json[name] = job.at(name);
  return Line(json);
}

std::string ListToJson(const char* name, const std::vector<const Message*>& items) {
  Json object = Json::object();
  Json& list = object[name] = Json::array();
  for (const Message* item : items) list.push_back(Convert(*item));
  return Line(object);
}

std::string ToJson(const absl::Status& failure) {
  return Line({{"error",
                {{"code", absl::StatusCodeToString(failure.code())},
                 {"reason", ReasonOf(failure)},
                 {"message", std::string(failure.message())}}}});
}

}  // namespace transcoded::cli
