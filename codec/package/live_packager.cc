#include "codec/package/live_packager.h"

#include "codec/package/packager.h"

namespace transcoded::package {

std::unique_ptr<media::OutputWriter> MakeLivePackager(const plan::Plan& plan,
                                                      const plan::PackagePlan& package,
                                                      media::Destination& destination,
                                                      media::Folder& /*folder*/) {
  return MakePackager(plan, package, destination);
}

absl::Status CloseLivePackage(const std::string& /*name*/, media::Destination& /*destination*/,
                              media::Folder& /*folder*/) {
  return absl::OkStatus();
}

}  // namespace transcoded::package
