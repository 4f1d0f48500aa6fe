"""Follows a durable job, across restarts of the daemon."""

import math
import time
from collections.abc import Iterator

from transcode.v1 import job_pb2
from transcoded import errors
from transcoded.connection import QUICK_CALL_LIMIT, Connection, Deadline
from transcoded.results import Job

_RECONNECT_PATIENCE_SECONDS = 120
_RECONNECT_PAUSE_SECONDS = 0.5
# A proxy that loses its server can end a call in any of these ways.
_INTERRUPTIONS = errors.UnavailableError, errors.CancelledError, errors.InternalError


def watch_job(connection: Connection, job_id: str, deadline: Deadline) -> Iterator[Job]:
    # A daemon that has never answered is not waited for.
    give_up = -math.inf
    while True:
        heard = False
        try:
            # Each call is short, so that a node that hangs is left for another.
            with connection.call("JobService/WatchJob", iter([job_pb2.WatchJobRequest(id=job_id)]),
                                 job_pb2.WatchJobResponse, deadline, QUICK_CALL_LIMIT) as responses:
                for response in responses:
                    heard = True
                    job = Job.of(response.job)
                    yield job
                    if job.ended:
                        return
            raise errors.InternalError("the server did not send the job's end")
        except _INTERRUPTIONS:
            if connection.closed:
                raise errors.CancelledError("the client is closed") from None
            if heard:
                give_up = time.monotonic() + _RECONNECT_PATIENCE_SECONDS
            if time.monotonic() > give_up:
                raise
        time.sleep(_RECONNECT_PAUSE_SECONDS)
