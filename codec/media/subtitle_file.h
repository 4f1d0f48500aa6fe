#pragma once

#include <memory>
#include <string>

#include "codec/media/byte_io.h"

namespace transcoded::media {

// All of a small file, such as an image. One of over 32 MiB is refused.
absl::StatusOr<std::string> ReadSmallFile(ByteSource& file);

// The file's text, in memory and in a form that libavformat reads. `encoding` is iconv's name for
// its character set; without one it must be Unicode.
absl::StatusOr<std::unique_ptr<ByteSource>> ReadSubtitleFile(ByteSource& file,
                                                             const std::string& encoding);

}  // namespace transcoded::media
