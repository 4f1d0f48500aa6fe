#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace transcoded {

// A kind of failure: its status code, and the name of its transcode.v1.ErrorReason.
struct Reason {
  absl::StatusCode code;
  const char* name;
};

// The request is at fault.
inline constexpr Reason kInvalidSpec{absl::StatusCode::kInvalidArgument, "INVALID_SPEC"};
inline constexpr Reason kUnknownDevice{absl::StatusCode::kInvalidArgument, "UNKNOWN_DEVICE"};
inline constexpr Reason kPathNotAllowed{absl::StatusCode::kPermissionDenied, "PATH_NOT_ALLOWED"};

// The input is at fault; never retried.
inline constexpr Reason kInputNotFound{absl::StatusCode::kNotFound, "INPUT_NOT_FOUND"};
inline constexpr Reason kBadInput{absl::StatusCode::kInvalidArgument, "BAD_INPUT"};
inline constexpr Reason kInputOverLimit{absl::StatusCode::kInvalidArgument, "INPUT_OVER_LIMIT"};
inline constexpr Reason kInputKillsWorker{absl::StatusCode::kInvalidArgument, "INPUT_KILLS_WORKER"};
inline constexpr Reason kContentLost{absl::StatusCode::kInvalidArgument, "CONTENT_LOST"};
inline constexpr Reason kNotComparable{absl::StatusCode::kInvalidArgument, "NOT_COMPARABLE"};

// Nothing is published. The first two may pass.
inline constexpr Reason kInputChanged{absl::StatusCode::kUnavailable, "INPUT_CHANGED"};
inline constexpr Reason kOutputBusy{absl::StatusCode::kUnavailable, "OUTPUT_BUSY"};
inline constexpr Reason kOutputMismatch{absl::StatusCode::kDataLoss, "OUTPUT_MISMATCH"};

// There is no room now; the work waits or goes elsewhere.
inline constexpr Reason kNoCapacity{absl::StatusCode::kResourceExhausted, "NO_CAPACITY"};
inline constexpr Reason kNoEncoderSession{absl::StatusCode::kResourceExhausted,
                                          "NO_ENCODER_SESSION"};
inline constexpr Reason kOutOfDeviceMemory{absl::StatusCode::kResourceExhausted,
                                           "OUT_OF_DEVICE_MEMORY"};
inline constexpr Reason kDiskFull{absl::StatusCode::kResourceExhausted, "DISK_FULL"};

// A device is at fault. After kDeviceLost its worker must be replaced; after kDeviceError it need
// not be. Either way the work may run elsewhere.
inline constexpr Reason kDeviceLost{absl::StatusCode::kUnavailable, "DEVICE_LOST"};
inline constexpr Reason kDeviceError{absl::StatusCode::kUnavailable, "DEVICE_ERROR"};
inline constexpr Reason kDeviceUnavailable{absl::StatusCode::kUnavailable, "DEVICE_UNAVAILABLE"};

// The client may not do this, or not now.
inline constexpr Reason kUnauthenticated{absl::StatusCode::kUnauthenticated, "UNAUTHENTICATED"};
inline constexpr Reason kAdminOnly{absl::StatusCode::kPermissionDenied, "ADMIN_ONLY"};
inline constexpr Reason kClientLimit{absl::StatusCode::kResourceExhausted, "CLIENT_LIMIT"};

// Durable jobs.
inline constexpr Reason kJobNotFound{absl::StatusCode::kNotFound, "JOB_NOT_FOUND"};
inline constexpr Reason kJobUnfinished{absl::StatusCode::kFailedPrecondition, "JOB_UNFINISHED"};
inline constexpr Reason kJobSucceeded{absl::StatusCode::kFailedPrecondition, "JOB_SUCCEEDED"};
inline constexpr Reason kRequestIdReused{absl::StatusCode::kAlreadyExists, "REQUEST_ID_REUSED"};
inline constexpr Reason kDatabaseUnavailable{absl::StatusCode::kUnavailable,
                                             "DATABASE_UNAVAILABLE"};

// Stored channels.
inline constexpr Reason kChannelNotFound{absl::StatusCode::kNotFound, "CHANNEL_NOT_FOUND"};
inline constexpr Reason kChannelExists{absl::StatusCode::kAlreadyExists, "CHANNEL_EXISTS"};

// The daemon's own HTTP address.
inline constexpr Reason kOriginNotAllowed{absl::StatusCode::kPermissionDenied,
                                          "ORIGIN_NOT_ALLOWED"};
inline constexpr Reason kNoSuchPath{absl::StatusCode::kNotFound, "NO_SUCH_PATH"};
inline constexpr Reason kHttpDisabled{absl::StatusCode::kFailedPrecondition, "HTTP_DISABLED"};
inline constexpr Reason kUrlInvalid{absl::StatusCode::kPermissionDenied, "URL_INVALID"};
inline constexpr Reason kUrlExpired{absl::StatusCode::kPermissionDenied, "URL_EXPIRED"};

// Other servers.
inline constexpr Reason kHostNotAllowed{absl::StatusCode::kPermissionDenied, "HOST_NOT_ALLOWED"};
inline constexpr Reason kRemoteDenied{absl::StatusCode::kPermissionDenied, "REMOTE_DENIED"};
inline constexpr Reason kRemoteUnavailable{absl::StatusCode::kUnavailable, "REMOTE_UNAVAILABLE"};

// These never reach a client. The job runs again, whole; the task runs again, with a software
// decoder; and the task runs again, without what has been found not to work on its card.
inline constexpr Reason kCannotSplit{absl::StatusCode::kAborted, "CANNOT_SPLIT"};
inline constexpr Reason kCannotReplay{absl::StatusCode::kAborted, "CANNOT_REPLAY"};
inline constexpr Reason kSwitchedOff{absl::StatusCode::kAborted, "SWITCHED_OFF"};
// Nor does this: the task was stopped to make room for another, and runs again.
inline constexpr Reason kPreempted{absl::StatusCode::kAborted, "PREEMPTED"};
// Nor does this: a self-test got pictures that differ from the pattern.
inline constexpr Reason kWrongPictures{absl::StatusCode::kDataLoss, "WRONG_PICTURES"};

inline constexpr Reason kShuttingDown{absl::StatusCode::kUnavailable, "SHUTTING_DOWN"};
inline constexpr Reason kOutputFailed{absl::StatusCode::kFailedPrecondition, "OUTPUT_FAILED"};
inline constexpr Reason kClientStalled{absl::StatusCode::kDeadlineExceeded, "CLIENT_STALLED"};
inline constexpr Reason kCancelled{absl::StatusCode::kCancelled, "CANCELLED"};
inline constexpr Reason kInternal{absl::StatusCode::kInternal, "INTERNAL"};

inline constexpr absl::string_view kReasonPayload = "transcode.v1.ErrorReason";

inline absl::Status Error(Reason reason, absl::string_view message) {
  absl::Status status(reason.code, message);
  status.SetPayload(kReasonPayload, absl::Cord(reason.name));
  return status;
}

// The reason's name; that of kInternal when the status carries none.
inline std::string ReasonOf(const absl::Status& status) {
  const auto name = status.GetPayload(kReasonPayload);
  return name ? std::string(*name) : kInternal.name;
}

inline bool Is(const absl::Status& status, Reason reason) {
  return !status.ok() && ReasonOf(status) == reason.name;
}

// The same failure, as "DOING: message". Success and interruptions pass unchanged.
inline absl::Status WhileDoing(absl::string_view doing, const absl::Status& status) {
  if (status.ok() || Is(status, kCancelled) || Is(status, kShuttingDown)) return status;
  return Error({status.code(), ReasonOf(status).c_str()},
               absl::StrCat(doing, ": ", status.message()));
}

}  // namespace transcoded
