#pragma once

#include <memory>

#include "codec/media/output_writer.h"

namespace transcoded::package {

// hls.js fetches no more parts of a segment that it has begun once it has seen the playlist's end.
// So Finish lists the last parts for this long before it closes the playlists.
inline constexpr Micros kTimeForLastParts = std::chrono::milliseconds(500);

// Writes a rolling presentation into a folder that an earlier packager may have written to, and
// that `folder` reads. If that one did not finish, the playlists carry on after a discontinuity.
// Otherwise they begin afresh, and the old segments are removed. No segment's name is used twice.
//
// After a failure, such as a full disk, destroy it and make another. All four must outlive it.
std::unique_ptr<media::OutputWriter> MakeLivePackager(
    const plan::Plan& plan, const plan::PackagePlan& package, media::Destination& destination,
    media::Folder& folder, Micros time_for_last_parts = kTimeForLastParts);

// The same for a destination that cannot be read, so it always begins afresh, from number 1.
std::unique_ptr<media::OutputWriter> MakeLivePackager(const plan::Plan& plan,
                                                      const plan::PackagePlan& package,
                                                      media::Destination& destination);

// Closes the playlists and the manifest of the output `name`, if a packager has left them open.
absl::Status CloseLivePackage(const std::string& name, media::Destination& destination,
                              media::Folder& folder);

}  // namespace transcoded::package
