#!/usr/bin/python3
"""A client in Python: streams a file through the daemon, or queues a job and follows it.

It needs grpcio, and the modules that protoc makes from the API; see README.md.
"""

import argparse
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import grpc
from transcode.v1 import job_pb2, job_pb2_grpc, service_pb2, service_pb2_grpc, spec_pb2

CHUNK_BYTES = 1 << 20
Metadata = tuple[tuple[str, str], ...]


def messages(start: service_pb2.TranscodeStart,
             source: BinaryIO) -> Iterator[service_pb2.TranscodeRequest]:
    yield service_pb2.TranscodeRequest(start=start)
    while chunk := source.read(CHUNK_BYTES):
        yield service_pb2.TranscodeRequest(input=chunk)


def stream(channel: grpc.Channel, metadata: Metadata, spec: spec_pb2.TranscodeSpec,
           source: Path, target: Path) -> None:
    """Both files travel over the call, so the daemon may be on another machine."""
    if target.exists() and target.samefile(source):
        sys.exit("the output is the same file as the input")
    stub = service_pb2_grpc.TranscodeServiceStub(channel)
    start = service_pb2.TranscodeStart(spec=spec, output_name=target.name)
    draft = target.with_name(f".{target.name}.part")
    try:
        with source.open("rb") as reader, draft.open("wb") as writer:
            for response in stub.Transcode(messages(start, reader), metadata=metadata):
                if response.HasField("output"):
                    if response.output.file_name != target.name:
                        sys.exit("this example takes only outputs of one file")
                    writer.write(response.output.data)
                elif response.HasField("result"):
                    print(f"{response.result.frames} frames on {response.result.devices}")
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def submit(channel: grpc.Channel, metadata: Metadata, spec: spec_pb2.TranscodeSpec,
           source: Path, target: Path) -> None:
    """Both paths are under a media root of the daemon's. The job outlives this program."""
    stub = job_pb2_grpc.JobServiceStub(channel)
    start = service_pb2.TranscodeStart(spec=spec, input_path=str(source.absolute()),
                                       output_path=str(target.absolute()))
    job = stub.CreateJob(job_pb2.CreateJobRequest(transcode=start), metadata=metadata).job
    for response in stub.WatchJob(job_pb2.WatchJobRequest(id=job.id), metadata=metadata):
        job = response.job
        frames = job.result.frames or job.progress.frames
        print(f"{job.id} {job_pb2.Job.State.Name(job.state)} {frames} frames")
    if job.state != job_pb2.Job.SUCCEEDED:
        sys.exit(f"{job.error.reason}: {job.error.message}")


def connect(address: str) -> grpc.Channel:
    if ca_file := os.environ.get("TRANSCODE_TLS_CA"):
        credentials = grpc.ssl_channel_credentials(Path(ca_file).read_bytes())
        return grpc.secure_channel(address.removeprefix("tls://"), credentials)
    if not address.startswith(("unix:", "127.0.0.1:", "localhost:", "[::1]:")):
        sys.exit("set TRANSCODE_TLS_CA to reach another machine")
    return grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["stream", "submit"])
    parser.add_argument("input", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--height", type=int, default=0)
    arguments = parser.parse_args()

    spec = spec_pb2.TranscodeSpec()
    spec.renditions.add(height=arguments.height)
    token = os.environ.get("TRANSCODE_TOKEN")
    metadata = (("authorization", f"Bearer {token}"),) if token else ()
    command = stream if arguments.command == "stream" else submit
    try:
        with connect(os.environ.get("TRANSCODE_SERVER", "127.0.0.1:50051")) as channel:
            command(channel, metadata, spec, arguments.input, arguments.output)
    except grpc.RpcError as error:
        trailers = dict(error.trailing_metadata() or ())
        sys.exit(f"{trailers.get('transcode-error-reason', error.code().name)}: {error.details()}")
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
