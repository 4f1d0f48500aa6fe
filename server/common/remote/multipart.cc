#include "server/common/remote/multipart.h"

#include <openssl/evp.h>
#include <unistd.h>

#include <algorithm>
#include <pugixml.hpp>
#include <sstream>
#include <utility>

#include "absl/strings/escaping.h"
#include "base/status_macros.h"
#include "base/system_error.h"
#include "server/common/remote/attempts.h"
#include "server/common/remote/parallel_for.h"

namespace transcoded::remote {
namespace {

constexpr int64_t kMaxParts = 10'000;
constexpr int kNotFound = 404;

absl::StatusOr<std::string> Md5Header(const FileSlice& slice) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> md5(EVP_MD_CTX_new(),
                                                                    EVP_MD_CTX_free);
  bool ok = md5 && EVP_DigestInit(md5.get(), EVP_md5()) == 1;
  std::vector<unsigned char> buffer(256 << 10);
  for (int64_t done = 0; ok && done < slice.size;) {
    const size_t wanted = std::min(std::ssize(buffer), slice.size - done);
    const ssize_t count = pread(slice.fd, buffer.data(), wanted, slice.offset + done);
    if (count <= 0) return SystemError(kOutputFailed, "cannot read the finished output");
    ok = EVP_DigestUpdate(md5.get(), buffer.data(), count) == 1;
    done += count;
  }
  unsigned size = 0;
  if (!ok || EVP_DigestFinal(md5.get(), buffer.data(), &size) != 1) {
    return Error(kInternal, "OpenSSL cannot compute MD5");
  }
  return "Content-MD5: " + absl::Base64Escape({reinterpret_cast<char*>(buffer.data()), size});
}

// Signs each attempt anew. With `may_be_missing`, a 404 is an answer rather than a failure.
absl::StatusOr<HttpReply> Ask(HttpClient& client, const RemoteObject& object, HttpRequest request,
                              const QueryParameters& query, bool may_be_missing = false) {
  HttpReply reply;
  RETURN_IF_ERROR(WithRetries(client, [&] {
    ASSIGN_OR_RETURN(request.url, object.UrlFor(request.method, query, request.headers));
    ASSIGN_OR_RETURN(reply, client.Send(request));
    // Completing takes so long that S3 says 200 first, and only then how it went.
    const bool failed_late = object.is_s3() && HasXmlElement(reply.body, "Error");
    if ((reply.succeeded() && !failed_late) || (may_be_missing && reply.status == kNotFound)) {
      return absl::OkStatus();
    }
    return ReplyFailure(reply, kOutputFailed);
  }));
  return reply;
}

absl::Status NotS3(absl::string_view lacking) {
  return Error(kOutputFailed, absl::StrCat("the server's reply has no ", lacking,
                                           ", so it is not S3 (--s3-endpoint)"));
}

}  // namespace

absl::StatusOr<std::string> PutSlice(HttpClient& client, const RemoteObject& object,
                                     const FileSlice& slice, const QueryParameters& query,
                                     std::vector<std::string> headers) {
  if (object.is_s3()) {
    ASSIGN_OR_RETURN(headers.emplace_back(), Md5Header(slice));
  }
  ASSIGN_OR_RETURN(
      const HttpReply reply,
      Ask(client, object, {.method = "PUT", .headers = std::move(headers), .slice = slice}, query));
  std::string etag = reply.Header("etag");
  if (object.is_s3() && etag.empty()) return NotS3("ETag");
  return etag;
}

absl::Status SendParts(HttpClient& client, const RemoteObject& object, const FileSlice& file,
                       int64_t part_bytes, const std::string& content_type,
                       MultipartUpload& upload) {
  ASSIGN_OR_RETURN(
      const HttpReply begun,
      Ask(client, object, {.method = "POST", .headers = {"Content-Type: " + content_type}},
          {{"uploads", ""}}));
  upload = {object.name(), file.size, XmlElement(begun.body, "UploadId")};
  if (upload.id.empty()) return NotS3("UploadId");

  part_bytes = std::max(part_bytes, file.size / kMaxParts + 1);
  upload.etags.resize(std::max<int64_t>(1, (file.size + part_bytes - 1) / part_bytes));
  return ParallelFor(client, 0, upload.etags.size(), [&](HttpClient& own, size_t index) {
    const int64_t offset = static_cast<int64_t>(index) * part_bytes;
    ASSIGN_OR_RETURN(
        upload.etags[index],
        PutSlice(own, object, {file.fd, offset, std::min(part_bytes, file.size - offset)},
                 {{"partNumber", absl::StrCat(index + 1)}, {"uploadId", upload.id}}, {}));
    return absl::OkStatus();
  });
}

absl::Status CompleteUpload(HttpClient& client, const RemoteObject& object,
                            const MultipartUpload& upload) {
  pugi::xml_document document;
  pugi::xml_node list = document.append_child("CompleteMultipartUpload");
  for (size_t i = 0; i < upload.etags.size(); ++i) {
    pugi::xml_node part = list.append_child("Part");
    part.append_child("PartNumber").text() = i + 1;
    part.append_child("ETag").text() = upload.etags[i].c_str();
  }
  std::ostringstream text;
  document.save(text, "", pugi::format_raw | pugi::format_no_declaration);
  HttpRequest request{
      .method = "POST", .headers = {"Content-Type: application/xml"}, .text = text.str()};
  ASSIGN_OR_RETURN(const HttpReply reply, Ask(client, object, std::move(request),
                                              {{"uploadId", upload.id}}, /*may_be_missing=*/true));
  if (reply.succeeded()) return absl::OkStatus();

  // An earlier attempt may have completed it, and only its answer been lost.
  ASSIGN_OR_RETURN(const HttpReply head,
                   Ask(client, object, {.method = "HEAD"}, {}, /*may_be_missing=*/true));
  if (head.succeeded() && head.Header("content-length") == absl::StrCat(upload.size)) {
    return absl::OkStatus();
  }
  return Error(kOutputFailed, "the server has dropped the unfinished upload");
}

absl::Status AbortUpload(HttpClient& client, const RemoteObject& object,
                         const MultipartUpload& upload) {
  if (upload.id.empty()) return absl::OkStatus();
  return Ask(client, object, {.method = "DELETE"}, {{"uploadId", upload.id}},
             /*may_be_missing=*/true)
      .status();
}

}  // namespace transcoded::remote
