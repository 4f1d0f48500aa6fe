#pragma once

#include <google/protobuf/descriptor.h>

#include <nlohmann/json.hpp>
#include <string>

namespace transcoded::rest {

// The text above a declaration in its .proto file, on one line.
std::string Unwrap(const google::protobuf::SourceLocation& place);

template <typename Declaration>
std::string CommentOn(const Declaration& declaration) {
  google::protobuf::SourceLocation place;
  return declaration.GetSourceLocation(&place) ? Unwrap(place) : "";
}

// Describes protobuf's JSON mapping in OpenAPI's schemas. Not thread-safe.
class Schemas {
 public:
  // Each gives a schema, and defines the types to which that refers.
  nlohmann::json Of(const google::protobuf::Descriptor& message);
  nlohmann::json Of(const google::protobuf::EnumDescriptor& type);
  nlohmann::json Of(const google::protobuf::FieldDescriptor& field);

  // The document's components.schemas.
  const nlohmann::json& definitions() const { return definitions_; }

 private:
  nlohmann::json OfElement(const google::protobuf::FieldDescriptor& field);
  nlohmann::json Property(const google::protobuf::FieldDescriptor& field);

  nlohmann::json definitions_ = nlohmann::json::object();
};

}  // namespace transcoded::rest
