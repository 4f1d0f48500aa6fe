#include "server/daemon/rest/openapi_schemas.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace transcoded::rest {
namespace {

using google::protobuf::FieldDescriptor;
using Json = nlohmann::json;

// "Job.State" for transcode.v1.Job.State.
template <typename Type>
std::string ShortNameOf(const Type& type) {
  return std::string(type.full_name()).substr(type.file()->package().size() + 1);
}

Json ReferenceTo(const std::string& name) { return {{"$ref", "#/components/schemas/" + name}}; }

Json Typed(const char* type, const char* format) { return {{"type", type}, {"format", format}}; }

std::string OneofNoteOn(const FieldDescriptor& field) {
  const google::protobuf::OneofDescriptor* oneof = field.containing_oneof();
  if (oneof == nullptr || oneof->field_count() < 2) return "";
  std::vector<std::string> names;
  names.reserve(oneof->field_count());
  for (int i = 0; i < oneof->field_count(); ++i) names.emplace_back(oneof->field(i)->json_name());
  return absl::StrCat(" Set at most one of ", absl::StrJoin(names, ", "), ".");
}

}  // namespace

std::string Unwrap(const google::protobuf::SourceLocation& place) {
  return absl::StrJoin(
      absl::StrSplit(place.leading_comments, absl::ByAnyChar(" \n"), absl::SkipEmpty()), " ");
}

Json Schemas::Of(const google::protobuf::Descriptor& message) {
  if (message.full_name() == "google.protobuf.Timestamp") return Typed("string", "date-time");
  if (message.full_name() == "google.protobuf.Duration") {
    return {{"type", "string"}, {"pattern", R"(^-?[0-9]+(\.[0-9]+)?s$)"}, {"example", "1.5s"}};
  }
  const std::string name = ShortNameOf(message);
  if (definitions_.contains(name)) return ReferenceTo(name);
  // It is there before its fields, which may refer to it.
  definitions_[name] = {{"type", "object"}, {"description", CommentOn(message)}};
  for (int i = 0; i < message.field_count(); ++i) {
    Json property = Property(*message.field(i));
    definitions_[name]["properties"][std::string(message.field(i)->json_name())] =
        std::move(property);
  }
  return ReferenceTo(name);
}

Json Schemas::Of(const google::protobuf::EnumDescriptor& type) {
  Json names = Json::array();
  std::string description = CommentOn(type) + "\n";
  for (int i = 0; i < type.value_count(); ++i) {
    const std::string name(type.value(i)->name());
    names.push_back(name);
    absl::StrAppend(&description, "\n- `", name, "`: ", CommentOn(*type.value(i)));
  }
  definitions_[ShortNameOf(type)] = {
      {"type", "string"}, {"enum", names}, {"description", description}};
  return ReferenceTo(ShortNameOf(type));
}

Json Schemas::Of(const FieldDescriptor& field) {
  if (field.is_map()) {
    return {{"type", "object"},
            {"additionalProperties", OfElement(*field.message_type()->map_value())}};
  }
  if (field.is_repeated()) return {{"type", "array"}, {"items", OfElement(field)}};
  return OfElement(field);
}

Json Schemas::OfElement(const FieldDescriptor& field) {
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return Of(*field.message_type());
    case FieldDescriptor::CPPTYPE_ENUM:
      return Of(*field.enum_type());
    case FieldDescriptor::CPPTYPE_BOOL:
      return {{"type", "boolean"}};
    case FieldDescriptor::CPPTYPE_INT32:
      return Typed("integer", "int32");
    case FieldDescriptor::CPPTYPE_UINT32:
      return Typed("integer", "int64");
    // JavaScript's numbers cannot hold these.
    case FieldDescriptor::CPPTYPE_INT64:
    case FieldDescriptor::CPPTYPE_UINT64:
      return Typed("string", "int64");
    case FieldDescriptor::CPPTYPE_FLOAT:
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return Typed("number", "double");
    case FieldDescriptor::CPPTYPE_STRING:
      break;
  }
  if (field.type() == FieldDescriptor::TYPE_BYTES) return Typed("string", "byte");
  return {{"type", "string"}};
}

Json Schemas::Property(const FieldDescriptor& field) {
  Json schema = Of(field);
  // OpenAPI 3.0 ignores whatever stands beside a reference.
  if (schema.contains("$ref")) schema = {{"allOf", Json::array({schema})}};
  schema["description"] = CommentOn(field) + OneofNoteOn(field);
  return schema;
}

}  // namespace transcoded::rest
