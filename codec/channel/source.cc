#include "codec/channel/source.h"

#include "base/status_macros.h"

namespace transcoded {
namespace {

class SingleSource final : public LiveSource {
 public:
  explicit SingleSource(std::unique_ptr<ByteSource> bytes)
      : delivery_(bytes->size() ? Delivery::kStored : Delivery::kStreamed),
        bytes_(std::move(bytes)) {}

  absl::StatusOr<std::unique_ptr<ByteSource>> Connect() override { return std::move(bytes_); }
  Delivery delivery() const override { return delivery_; }
  bool reconnects() const override { return false; }

 private:
  Delivery delivery_;
  std::unique_ptr<ByteSource> bytes_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<LiveSource>> MakeDescriptorSource(int fd, ProgressTracker& tracker) {
  ASSIGN_OR_RETURN(std::unique_ptr<ByteSource> bytes, SourceOfDescriptor(fd, tracker));
  return std::make_unique<SingleSource>(std::move(bytes));
}

}  // namespace transcoded
