"""An exception for each reason of failure, grouped by gRPC's status codes."""

from collections.abc import Iterator


class Error(Exception):
    """Any failure. `reason` and `code` are names, such as BAD_INPUT and INVALID_ARGUMENT."""

    reason = ""
    code = ""

    @property
    def retryable(self) -> bool:
        """Whether the same call may succeed later."""
        return self.code in ("RESOURCE_EXHAUSTED", "UNAVAILABLE")


class InvalidArgumentError(Error):
    """The request or its input is at fault."""
    code = "INVALID_ARGUMENT"


class InvalidSpecError(InvalidArgumentError):
    """The request is malformed or impossible, or the daemon is too old for it."""
    reason = "INVALID_SPEC"


class UnknownDeviceError(InvalidArgumentError):
    """The daemon has no such device."""
    reason = "UNKNOWN_DEVICE"


class BadInputError(InvalidArgumentError):
    """The input is not media that can be transcoded."""
    reason = "BAD_INPUT"


class InputOverLimitError(InvalidArgumentError):
    """The input exceeds a limit, which the message names."""
    reason = "INPUT_OVER_LIMIT"


class InputKillsWorkerError(InvalidArgumentError):
    """The input crashed or hung every worker that tried it."""
    reason = "INPUT_KILLS_WORKER"


class ContentLostError(InvalidArgumentError):
    """The job is strict, and content is damaged, missing or dropped."""
    reason = "CONTENT_LOST"


class NotComparableError(InvalidArgumentError):
    """The video cannot be scored against that reference; the message says why."""
    reason = "NOT_COMPARABLE"


class NotFoundError(Error):
    """Something that the request names does not exist."""
    code = "NOT_FOUND"


class InputNotFoundError(NotFoundError):
    """There is no readable file at the input's path."""
    reason = "INPUT_NOT_FOUND"


class JobNotFoundError(NotFoundError):
    """The client has no job with that ID."""
    reason = "JOB_NOT_FOUND"


class ChannelNotFoundError(NotFoundError):
    """The client has no channel of that name."""
    reason = "CHANNEL_NOT_FOUND"


class NoSuchPathError(NotFoundError):
    """The daemon serves nothing at that HTTP path."""
    reason = "NO_SUCH_PATH"


class PermissionDeniedError(Error):
    """The client or the daemon may not do this."""
    code = "PERMISSION_DENIED"


class PathNotAllowedError(PermissionDeniedError):
    """The path is not under one of the daemon's media roots."""
    reason = "PATH_NOT_ALLOWED"


class AdminOnlyError(PermissionDeniedError):
    """The call needs the admin role."""
    reason = "ADMIN_ONLY"


class HostNotAllowedError(PermissionDeniedError):
    """The daemon may not contact the URL's host."""
    reason = "HOST_NOT_ALLOWED"


class RemoteDeniedError(PermissionDeniedError):
    """A remote server refused the credentials, or the URL has expired."""
    reason = "REMOTE_DENIED"


class OriginNotAllowedError(PermissionDeniedError):
    """A browser made the request for a site that may not use the daemon."""
    reason = "ORIGIN_NOT_ALLOWED"


class UrlInvalidError(PermissionDeniedError):
    """The URL is not one that this daemon signed."""
    reason = "URL_INVALID"


class UrlExpiredError(PermissionDeniedError):
    """The signed URL has expired."""
    reason = "URL_EXPIRED"


class ResourceExhaustedError(Error):
    """There is no room now."""
    code = "RESOURCE_EXHAUSTED"


class NoCapacityError(ResourceExhaustedError):
    """The queue is full, or the host is short of memory or threads."""
    reason = "NO_CAPACITY"


class ClientLimitError(ResourceExhaustedError):
    """The client has reached its limit on running jobs."""
    reason = "CLIENT_LIMIT"


class NoEncoderSessionError(ResourceExhaustedError):
    """The driver refused another NVENC session."""
    reason = "NO_ENCODER_SESSION"


class OutOfDeviceMemoryError(ResourceExhaustedError):
    """The GPU's memory is full."""
    reason = "OUT_OF_DEVICE_MEMORY"


class DiskFullError(ResourceExhaustedError):
    """A disk is full, or the spool has reached its quota."""
    reason = "DISK_FULL"


class UnavailableError(Error):
    """Something that the job needs has failed or is busy."""
    code = "UNAVAILABLE"


class NoServerError(UnavailableError):
    """The daemon does not answer."""
    reason = "NO_SERVER"


class DeviceLostError(UnavailableError):
    """A GPU failed, and the work could not move elsewhere."""
    reason = "DEVICE_LOST"


class DeviceError(UnavailableError):
    """The driver refused a call, and the work could not move elsewhere."""
    reason = "DEVICE_ERROR"


class DeviceUnavailableError(UnavailableError):
    """The named device is drained or quarantined."""
    reason = "DEVICE_UNAVAILABLE"


class DatabaseUnavailableError(UnavailableError):
    """The job database does not answer."""
    reason = "DATABASE_UNAVAILABLE"


class RemoteUnavailableError(UnavailableError):
    """A remote server kept failing, or did not answer."""
    reason = "REMOTE_UNAVAILABLE"


class InputChangedError(UnavailableError):
    """The input was modified or replaced during the job."""
    reason = "INPUT_CHANGED"


class OutputBusyError(UnavailableError):
    """Another job or channel is writing the output."""
    reason = "OUTPUT_BUSY"


class ShuttingDownError(UnavailableError):
    """The daemon is stopping."""
    reason = "SHUTTING_DOWN"


class FailedPreconditionError(Error):
    """Something must be put right before the call can succeed."""
    code = "FAILED_PRECONDITION"


class OutputFailedError(FailedPreconditionError):
    """The output could not be written."""
    reason = "OUTPUT_FAILED"


class JobUnfinishedError(FailedPreconditionError):
    """The job is still queued or running."""
    reason = "JOB_UNFINISHED"


class JobSucceededError(FailedPreconditionError):
    """The job has succeeded, so there is nothing to retry."""
    reason = "JOB_SUCCEEDED"


class HttpDisabledError(FailedPreconditionError):
    """The daemon was started without --http."""
    reason = "HTTP_DISABLED"


class UnauthenticatedError(Error):
    """The token is missing or unknown."""
    reason, code = "UNAUTHENTICATED", "UNAUTHENTICATED"


class RequestIdReusedError(Error):
    """The request ID belongs to a job with other files or settings."""
    reason, code = "REQUEST_ID_REUSED", "ALREADY_EXISTS"


class ChannelExistsError(Error):
    """The name belongs to another client's channel, or to one with other settings."""
    reason, code = "CHANNEL_EXISTS", "ALREADY_EXISTS"


class OutputMismatchError(Error):
    """The output lacks frames or audio that the input has, so it was not published."""
    reason, code = "OUTPUT_MISMATCH", "DATA_LOSS"


class ClientStalledError(Error):
    """The client neither sent nor read for too long."""
    reason, code = "CLIENT_STALLED", "DEADLINE_EXCEEDED"


class TimedOutError(Error):
    """The call's `timeout` has passed."""
    reason, code = "TIMED_OUT", "DEADLINE_EXCEEDED"


class CancelledError(Error):
    """The call or the job was cancelled."""
    reason, code = "CANCELLED", "CANCELLED"


class InternalError(Error):
    """The service itself is at fault."""
    reason, code = "INTERNAL", "INTERNAL"


def _family(kind: type[Error]) -> Iterator[type[Error]]:
    yield kind
    for child in kind.__subclasses__():
        yield from _family(child)


_BY_REASON = {kind.reason: kind for kind in _family(Error) if kind.reason}
_BY_CODE = {kind.code: kind for kind in _family(Error) if not kind.reason}


def error_for(reason: str, code: str, message: str) -> Error:
    """A reason that is newer than this package gets the class of its code."""
    error = _BY_REASON.get(reason, _BY_CODE.get(code, Error))(message)
    error.reason, error.code = reason, code
    return error
