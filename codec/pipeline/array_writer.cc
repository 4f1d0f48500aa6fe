#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "codec/pipeline/output_writer.h"

namespace transcoded::pipeline {
namespace {

// Writes version 1.0 of NumPy's format: a header of text, and then the frames as they come.
class ArrayWriter final : public media::OutputWriter {
 public:
  ArrayWriter(const plan::VariantPlan& variant, media::Destination& destination)
      : name_(variant.file_name),
        size_(variant.rendition.value().encoder.size),
        destination_(destination) {}

  absl::Status Open(const media::VariantHeaders& /*headers*/) override {
    ASSIGN_OR_RETURN(file_, destination_.Create(name_));
    if (file_->seekable()) return absl::OkStatus();
    return Error(kInvalidSpec, "a NumPy array begins with its length, so it cannot go to a pipe");
  }

  absl::Status Write(size_t variant, int /*track*/, media::PacketPtr packet) override {
    if (packet->size != FrameBytes()) return Error(kOutputMismatch, "a frame has the wrong size");
    RETURN_IF_ERROR(file_->Write(size(variant), media::BytesOf(*packet)));
    ++frames_;
    return absl::OkStatus();
  }

  absl::Status Finish() override {
    constexpr char kPreamble[] = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, kHeaderBytes - 10, 0};
    std::string header(kPreamble, sizeof kPreamble);
    absl::StrAppendFormat(&header,
                          "{'descr': '|u1', 'fortran_order': False, 'shape': (%d, %d, %d, 3)}",
                          frames_, size_.height, size_.width);
    header.resize(kHeaderBytes, ' ');
    header.back() = '\n';
    return file_->Write(0, media::BytesOf(header));
  }

  int64_t size(size_t /*variant*/) const override { return kHeaderBytes + frames_ * FrameBytes(); }

 private:
  // The format asks for a multiple of 64. This has room for any shape.
  static constexpr int kHeaderBytes = 128;

  int64_t FrameBytes() const { return int64_t{3} * size_.width * size_.height; }

  std::string name_;
  plan::Size size_;
  media::Destination& destination_;
  std::unique_ptr<media::ByteSink> file_;
  int64_t frames_ = 0;
};

}  // namespace

std::unique_ptr<media::OutputWriter> MakeArrayWriter(const plan::Plan& plan,
                                                     media::Destination& destination) {
  return std::make_unique<ArrayWriter>(plan.variants.front(), destination);
}

}  // namespace transcoded::pipeline
