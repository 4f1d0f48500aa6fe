#pragma once

#include <functional>
#include <string>

namespace transcoded::nvidia {

// Something that the driver did and should not have. The job still comes out right, by way of
// software or another attempt, but the card's owner should know.
struct DriverFault {
  // Each is a label of the daemon's metric.
  static constexpr char kDecoderError[] = "decoder_error";
  static constexpr char kDecoderPictures[] = "decoder_pictures";
  static constexpr char kEncoderRefusal[] = "encoder_refusal";
  static constexpr char kEncoderPictures[] = "encoder_pictures";
  static constexpr const char* kKinds[] = {kDecoderError, kDecoderPictures, kEncoderRefusal,
                                           kEncoderPictures};

  const char* kind;
  std::string detail;
  // The feature that is to blame, if that is plain. It is then switched off.
  std::string feature;
};

// Called on the thread of the task that met the fault.
using DriverFaultSink = std::function<void(const DriverFault&)>;

}  // namespace transcoded::nvidia
