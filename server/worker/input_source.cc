#include "server/worker/input_source.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/remote/input_link.h"

namespace transcoded {
namespace {

class RemoteSource final : public ByteSource {
 public:
  RemoteSource(RemoteInput input, Monitor& monitor, RenewUrl renew)
      : monitor_(monitor),
        reader_(std::move(input), [&monitor] { return monitor.Step(); }, std::move(renew)) {}

  std::optional<int64_t> size() const override { return reader_.size(); }

  std::string Identity() const override {
    const RemoteInput& input = reader_.input();
    if (input.version.validator.empty()) return "";
    // The daemon signs its own URLs anew for each task, in the query.
    return absl::StrCat(input.url.host, ":", input.url.port, input.url.path, "?",
                        input.renewable ? "" : input.url.query, " ", input.version.size, " ",
                        input.version.validator);
  }

  absl::StatusOr<size_t> Read(int64_t offset, std::span<uint8_t> buffer) override {
    RETURN_IF_ERROR(monitor_.Step());
    const Monitor::Doing waiting(monitor_, Monitor::Activity::kWaitingForPeer);
    return reader_.Read(offset, buffer);
  }

 private:
  Monitor& monitor_;
  RangeReader reader_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ByteSource>> SourceOfInput(int fd, Monitor& monitor,
                                                          RenewUrl renew) {
  if (!IsInputLink(fd)) return SourceOfDescriptor(fd, monitor);
  ASSIGN_OR_RETURN(RemoteInput input, ReadInputLink(fd));
  return std::make_unique<RemoteSource>(std::move(input), monitor, std::move(renew));
}

}  // namespace transcoded
