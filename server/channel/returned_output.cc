#include "server/channel/returned_output.h"

#include <algorithm>

#include "base/status_macros.h"
#include "transcode/worker/channel.pb.h"

namespace transcoded::channel {
namespace {

constexpr size_t kChunkBytes = 64 << 10;

absl::Status SendBytes(const control::ControlSocket& socket, const std::string& name,
                       std::span<const uint8_t> bytes, bool completes) {
  transcode::worker::ChannelEvent event;
  transcode::v1::OutputChunk& chunk = *event.mutable_output();
  chunk.set_file_name(name);
  do {
    const size_t size = std::min(bytes.size(), kChunkBytes);
    chunk.set_data(std::string(bytes.begin(), bytes.begin() + size));
    bytes = bytes.subspan(size);
    chunk.set_complete(completes && bytes.empty());
    RETURN_IF_ERROR(socket.Send(event, {}, absl::InfiniteDuration()));
  } while (!bytes.empty());
  return absl::OkStatus();
}

class ReturnedStream final : public media::ByteSink {
 public:
  ReturnedStream(const control::ControlSocket& socket, std::string name)
      : socket_(socket), name_(std::move(name)) {}

  bool seekable() const override { return false; }

  absl::Status Write(int64_t /*offset*/, std::span<const uint8_t> bytes) override {
    return SendBytes(socket_, name_, bytes, /*completes=*/false);
  }

  absl::StatusOr<std::unique_ptr<media::ByteSource>> Reread() override {
    return Error(kInternal, "a live stream cannot be read back");
  }

 private:
  const control::ControlSocket& socket_;
  std::string name_;
};

class ReturnedOutput final : public media::Destination {
 public:
  explicit ReturnedOutput(const control::ControlSocket& socket) : socket_(socket) {}

  absl::StatusOr<std::unique_ptr<media::ByteSink>> Create(const std::string& name) override {
    return std::make_unique<ReturnedStream>(socket_, name);
  }

  absl::Status Replace(const std::string& name, std::span<const uint8_t> bytes) override {
    return SendBytes(socket_, name, bytes, /*completes=*/true);
  }

  absl::Status Remove(const std::string& name) override {
    transcode::worker::ChannelEvent event;
    event.mutable_output()->set_file_name(name);
    event.mutable_output()->set_removed(true);
    return socket_.Send(event, {}, absl::InfiniteDuration());
  }

 private:
  const control::ControlSocket& socket_;
};

}  // namespace

std::unique_ptr<media::Destination> MakeReturnedOutput(const control::ControlSocket& socket) {
  return std::make_unique<ReturnedOutput>(socket);
}

}  // namespace transcoded::channel
