#include "server/daemon/http/body.h"

#include <algorithm>
#include <charconv>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/errors.h"
#include "base/status_macros.h"

namespace transcoded::http {
namespace {

constexpr size_t kPieceBytes = 64 << 10;
constexpr size_t kMaxLineBytes = 8 << 10;
constexpr int kMaxTrailers = 16;

absl::Status Malformed() { return Error(kInvalidSpec, "the body's chunks are malformed"); }

absl::Status ReadBytes(Connection& connection, uint64_t left, const BodySink& sink) {
  std::string piece(std::min<uint64_t>(left, kPieceBytes), '\0');
  while (left > 0) {
    ASSIGN_OR_RETURN(const size_t got,
                     connection.Read(piece.data(), std::min<uint64_t>(left, piece.size())));
    RETURN_IF_ERROR(sink({piece.data(), got}));
    left -= got;
  }
  return absl::OkStatus();
}

// Without its CR LF.
absl::StatusOr<std::string> ReadLine(Connection& connection) {
  std::string line;
  while (!line.ends_with('\n') && line.size() < kMaxLineBytes) {
    char next = 0;
    RETURN_IF_ERROR(connection.Read(&next, 1).status());
    line += next;
  }
  if (!line.ends_with("\r\n") || line.find('\r') != line.size() - 2) return Malformed();
  return line.substr(0, line.size() - 2);
}

absl::StatusOr<uint64_t> ReadChunkSize(Connection& connection) {
  ASSIGN_OR_RETURN(const std::string line, ReadLine(connection));
  const absl::string_view digits =
      absl::StripTrailingAsciiWhitespace(absl::string_view(line).substr(0, line.find(';')));
  uint64_t size = 0;
  const auto [stop, error] = std::from_chars(digits.begin(), digits.end(), size, /*base=*/16);
  if (error != std::errc() || stop != digits.end()) return Malformed();
  return size;
}

absl::Status SkipTrailers(Connection& connection) {
  for (int count = 0; count <= kMaxTrailers; ++count) {
    ASSIGN_OR_RETURN(const std::string trailer, ReadLine(connection));
    if (trailer.empty()) return absl::OkStatus();
    if (!absl::StrContains(trailer, ':')) break;
  }
  return Malformed();
}

}  // namespace

absl::Status ReadBody(Connection& connection, std::optional<int64_t> size, const BodySink& sink) {
  if (size) return ReadBytes(connection, *size, sink);
  while (true) {
    ASSIGN_OR_RETURN(const uint64_t chunk, ReadChunkSize(connection));
    if (chunk == 0) return SkipTrailers(connection);
    RETURN_IF_ERROR(ReadBytes(connection, chunk, sink));
    ASSIGN_OR_RETURN(const std::string excess, ReadLine(connection));
    if (!excess.empty()) return Malformed();
  }
}

}  // namespace transcoded::http
