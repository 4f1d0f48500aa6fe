#include "codec/channel/source.h"

#include "base/status_macros.h"

namespace transcoded::channel {
namespace {

class SingleSource final : public LiveSource {
 public:
  explicit SingleSource(std::unique_ptr<media::ByteSource> bytes)
      : delivery_(bytes->size() ? Delivery::kStored : Delivery::kStreamed),
        bytes_(std::move(bytes)) {}

  absl::StatusOr<std::unique_ptr<media::ByteSource>> Connect() override {
    return std::move(bytes_);
  }
  Delivery delivery() const override { return delivery_; }
  bool reconnects() const override { return false; }

 private:
  Delivery delivery_;
  std::unique_ptr<media::ByteSource> bytes_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<LiveSource>> MakeDescriptorSource(int fd,
                                                                 media::ProgressTracker& tracker) {
  ASSIGN_OR_RETURN(std::unique_ptr<media::ByteSource> bytes,
                   media::SourceOfDescriptor(fd, tracker));
  return std::make_unique<SingleSource>(std::move(bytes));
}

}  // namespace transcoded::channel
