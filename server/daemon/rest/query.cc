#include "server/daemon/rest/query.h"

#include <google/protobuf/descriptor.h>

#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "base/utf8.h"

namespace transcoded::rest {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

absl::StatusOr<const FieldDescriptor*> FindField(const Message& message, const std::string& name) {
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  std::vector<std::string> known;
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor* field = type.field(i);
    if (field->json_name() == name || field->name() == name) return field;
    known.emplace_back(field->json_name());
  }
  return Error(kInvalidSpec, known.empty() ? "this path takes no parameters"
                                           : "expected one of " + absl::StrJoin(known, ", "));
}

absl::Status SetValue(const FieldDescriptor* field, const std::string& text, Message& message) {
  const google::protobuf::Reflection& fields = *message.GetReflection();
  if (field->type() == FieldDescriptor::TYPE_ENUM && field->is_repeated()) {
    const auto* value = field->enum_type()->FindValueByName(absl::AsciiStrToUpper(text));
    if (value == nullptr) return Error(kInvalidSpec, "there is no such value as " + text);
    fields.AddEnum(&message, field, value);
  } else if (field->type() == FieldDescriptor::TYPE_STRING && !field->is_repeated()) {
    if (!utf8::is_valid(text.begin(), text.end())) return Error(kInvalidSpec, "expected UTF-8");
    fields.SetString(&message, field, text);
  } else if (field->type() == FieldDescriptor::TYPE_INT32 && !field->is_repeated()) {
    int32_t number = 0;
    if (!absl::SimpleAtoi(text, &number)) return Error(kInvalidSpec, "expected a whole number");
    fields.SetInt32(&message, field, number);
  } else {
    return Error(kInvalidSpec, "this field cannot be given in a URL");
  }
  return absl::OkStatus();
}

absl::Status SetField(const std::string& name, const std::string& text, Message& message) {
  const size_t dot = name.find('.');
  ASSIGN_OR_RETURN(const FieldDescriptor* field, FindField(message, name.substr(0, dot)));
  if (field->is_map() != (dot != std::string::npos)) {
    return Error(kInvalidSpec, "expected " + std::string(field->json_name()) +
                                   (field->is_map() ? ".NAME=VALUE" : "=VALUE"));
  }
  if (!field->is_map()) return SetValue(field, text, message);
  Message& entry = *message.GetReflection()->AddMessage(&message, field);
  RETURN_IF_ERROR(SetValue(field->message_type()->map_key(), name.substr(dot + 1), entry));
  return SetValue(field->message_type()->map_value(), text, entry);
}

}  // namespace

absl::Status SetParameter(const std::string& name, const std::string& text, Message& message) {
  return WhileDoing("the parameter " + name, SetField(name, text, message));
}

}  // namespace transcoded::rest
