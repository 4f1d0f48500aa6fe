#include "server/daemon/rest/openapi.h"

#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/descriptor_database.h>

#include <future>
#include <map>
#include <string_view>

#include "absl/strings/ascii.h"
#include "base/errors.h"
#include "server/daemon/rest/openapi_schemas.h"
#include "server/daemon/rest/transcode_query.h"

namespace transcoded::rest {

// The build defines it. Its one file is a FileDescriptorSet of transcode.v1.
std::map<std::string_view, std::string_view> CommentedDescriptors();

namespace {

namespace protobuf = google::protobuf;

using Json = nlohmann::json;
using Form = Endpoint::Form;

// All that does not come from the protos or the endpoints.
constexpr char kFrame[] = R"({
  "openapi": "3.0.3",
  "info": {
    "title": "transcoded",
    "description": "Transcodes video on GPUs. Bodies are protobuf's JSON mapping of transcode.v1.",
    "license": {"name": "MIT"}
  },
  "servers": [{"url": "/"}],
  "security": [{"bearer": []}, {"basic": []}],
  "components": {
    "securitySchemes": {
      "bearer": {"type": "http", "scheme": "bearer", "description": "A token of --token-file."},
      "basic": {"type": "http", "scheme": "basic", "description": "The token is the password."}
    },
    "responses": {
      "Error": {
        "description": "The request failed. Programs should match the error's `reason`.",
        "content": {"application/json": {"schema": {
          "type": "object",
          "required": ["error"],
          "properties": {"error": {"$ref": "#/components/schemas/JobError"}}
        }}}
      }
    }
  }
})";

constexpr char kMediaBody[] = R"({
  "description": "The input, unless a parameter names it. Its Content-Type is ignored.",
  "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
})";

constexpr char kMediaResponse[] = R"({
  "description": "The output. With dry-run, a TranscodeResult instead.",
  "headers": {
    "Transcode-Result": {"description": "A TranscodeResult as JSON.", "schema": {"type": "string"}},
    "Transcode-Warnings": {
      "description": "The result's warnings, between commas. Absent when there is none.",
      "schema": {"type": "string"}
    }
  },
  "content": {"*/*": {"schema": {"type": "string", "format": "binary"}}}
})";

Json Parameter(const std::string& name, const char* place, const std::string& help, Json schema) {
  return {{"name", name}, {"in", place}, {"description", help}, {"schema", std::move(schema)}};
}

Json Content(const char* type, Json schema) { return {{type, {{"schema", std::move(schema)}}}}; }

// Not thread-safe.
class Document {
 public:
  absl::StatusOr<std::string> Render(const std::vector<Endpoint>& endpoints) {
    RETURN_IF_ERROR(LoadProtos());
    Json document = Json::parse(kFrame);
    document["info"]["version"] = TRANSCODED_VERSION;
    for (const Endpoint& endpoint : endpoints) {
      ASSIGN_OR_RETURN(const protobuf::MethodDescriptor* rpc, RpcOf(endpoint));
      document["paths"][endpoint.route.path][absl::AsciiStrToLower(endpoint.route.method)] =
          Operation(endpoint, *rpc);
    }
    schemas_.Of(*pool_.FindMessageTypeByName("transcode.v1.JobError"));
    Json& schemas = document["components"]["schemas"];
    const Json reason = schemas_.Of(*pool_.FindEnumTypeByName("transcode.v1.ErrorReason"));
    schemas = schemas_.definitions();
    schemas["JobError"]["properties"]["reason"] = reason;
    return document.dump(1) + "\n";
  }

 private:
  absl::Status LoadProtos() {
    protobuf::FileDescriptorSet set;
    bool loaded = set.ParseFromString(std::string(CommentedDescriptors().begin()->second));
    for (const protobuf::FileDescriptorProto& file : set.file()) {
      loaded = loaded && commented_.Add(file);
    }
    return loaded ? absl::OkStatus() : Error(kInternal, "the API's descriptors are damaged");
  }

  // No two RPCs share a request's type.
  absl::StatusOr<const protobuf::MethodDescriptor*> RpcOf(const Endpoint& endpoint) const {
    const protobuf::Descriptor* request =
        pool_.FindMessageTypeByName(endpoint.request->full_name());
    for (int i = 0; request != nullptr && i < request->file()->service_count(); ++i) {
      const protobuf::ServiceDescriptor& service = *request->file()->service(i);
      for (int j = 0; j < service.method_count(); ++j) {
        if (service.method(j)->input_type() == request) return service.method(j);
      }
    }
    return Error(kInternal, "no RPC stands for " + endpoint.route.path);
  }

  Json Operation(const Endpoint& endpoint, const protobuf::MethodDescriptor& rpc) {
    const bool takes_media = endpoint.form == Form::kProbe || endpoint.form == Form::kTranscode;
    const bool for_admins = endpoint.route.audience == http::Audience::kAdmin;
    const std::string comment = CommentOn(rpc);
    const std::string summary = comment.substr(0, comment.find(". "));
    const Json error = {{"$ref", "#/components/responses/Error"}};
    Json operation = {
        {"operationId", std::string(rpc.name()) + (endpoint.route.method == "PUT" ? "ByPut" : "")},
        {"summary", summary},
        // The rest of such a comment is about gRPC's messages.
        {"description", takes_media ? summary + ". The request's body is the input."
                                    : comment + (for_admins ? " It needs the admin role." : "")},
        {"x-role", for_admins ? "admin" : "client"},
        {"responses", {{"200", Success(endpoint, rpc)}, {"4XX", error}, {"5XX", error}}}};
    if (!takes_media) {
      AddFields(endpoint.route, *rpc.input_type(), operation);
      return operation;
    }
    operation["requestBody"] = Json::parse(kMediaBody);
    for (const auto& [name, help] :
         endpoint.form == Form::kProbe ? InputParameters() : TranscodeParameters()) {
      operation["parameters"].push_back(Parameter(name, "query", help, {{"type", "string"}}));
    }
    return operation;
  }

  void AddFields(const http::Route& route, const protobuf::Descriptor& request, Json& operation) {
    const std::string path_field = PathFieldOf(route.path);
    for (int i = 0; i < request.field_count(); ++i) {
      const protobuf::FieldDescriptor& field = *request.field(i);
      if (field.name() == path_field) {
        Json parameter = Parameter(path_field, "path", CommentOn(field), schemas_.Of(field));
        parameter["required"] = true;
        operation["parameters"].push_back(std::move(parameter));
      } else if (route.method == "POST") {
        operation["requestBody"] = {{"description", CommentOn(request)},
                                    {"content", Content("application/json", schemas_.Of(request))}};
      } else {
        // OpenAPI sends an object's keys as they are, so they must bring the prefix.
        const std::string name(field.json_name());
        const std::string hint = field.is_map() ? " Write each key as `" + name + ".NAME`." : "";
        operation["parameters"].push_back(
            Parameter(name, "query", CommentOn(field) + hint, schemas_.Of(field)));
      }
    }
  }

  Json Success(const Endpoint& endpoint, const protobuf::MethodDescriptor& rpc) {
    if (endpoint.form == Form::kTranscode) return Json::parse(kMediaResponse);
    const bool has_lines = endpoint.form == Form::kLines;
    return {
        {"description", CommentOn(*rpc.output_type()) + (has_lines ? " One on each line." : "")},
        {"content", Content(has_lines ? "application/x-ndjson" : "application/json",
                            schemas_.Of(*rpc.output_type()))}};
  }

  protobuf::SimpleDescriptorDatabase commented_;
  // For protobuf's own types.
  protobuf::DescriptorPoolDatabase compiled_{*protobuf::DescriptorPool::generated_pool()};
  protobuf::MergedDescriptorDatabase both_{&commented_, &compiled_};
  protobuf::DescriptorPool pool_{&both_};
  Schemas schemas_;
};

}  // namespace

http::Route::Handler OpenApiHandler(std::vector<Endpoint> endpoints) {
  const auto render = [endpoints = std::move(endpoints)] { return Document().Render(endpoints); };
  return [document = std::async(std::launch::deferred, render).share()](
             const http::Request& /*request*/) -> absl::StatusOr<http::Response> {
    ASSIGN_OR_RETURN(std::string json, document.get());
    return http::Response{200, std::move(json), "application/json"};
  };
}

}  // namespace transcoded::rest
