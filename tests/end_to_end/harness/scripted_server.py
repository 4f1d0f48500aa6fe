"""A server that does as a test says, for what no real daemon can be made to do on cue."""

import concurrent.futures
import os
import tempfile
import threading

from harness import PATIENCE
from harness.api import grpc, pb, rpc
from harness.cli import Cli


def chunk(name, data):
    return pb.TranscodeResponse(output=pb.OutputChunk(file_name=name, data=data))


def result(**fields):
    return pb.TranscodeResponse(result=pb.TranscodeResult(**fields))


def progress(**fields):
    return pb.TranscodeResponse(progress=pb.Progress(**fields))


def abort(context, code, reason, message):
    context.set_trailing_metadata([("transcode-error-reason", reason)])
    context.abort(grpc.StatusCode[code], message)


def echo(start, requests, context):
    """Sends the input back as the output."""
    if not start.output_path and not start.validate_only:
        yield chunk(start.output_name or "output.mp4", b"")
        for request in requests:
            yield chunk(start.output_name or "output.mp4", request.input)
    yield result()


class ScriptedServer(rpc.TranscodeServiceServicer):
    """Answers Transcode with `script(start, requests, context)`, and StatPaths with `stat`."""

    def __init__(self):
        self.script = echo
        self.stat = lambda path: pb.PathStatus()
        self.spec_revision = 0
        self.starts = []
        self.call_ended = threading.Event()
        self._folder = tempfile.TemporaryDirectory(prefix="transcoded-test-", dir="/tmp")
        self.address = f"unix:{self._folder.name}/socket"
        self._server = grpc.server(concurrent.futures.ThreadPoolExecutor(4))
        rpc.add_TranscodeServiceServicer_to_server(self, self._server)
        self._server.add_insecure_port(self.address)
        self.port = self._server.add_insecure_port("127.0.0.1:0")
        self._server.start()
        self.cli = Cli(self.address, os.environ)

    def Transcode(self, requests, context):
        context.add_callback(self.call_ended.set)
        self.starts.append(next(requests).start)
        yield from self.script(self.starts[-1], requests, context)

    def StatPaths(self, request, context):
        return pb.StatPathsResponse(paths=map(self.stat, request.paths))

    def ListDevices(self, request, context):
        return pb.ListDevicesResponse(spec_revision=self.spec_revision)

    def add(self, service):
        self._server.add_generic_rpc_handlers([service])

    def stop(self):
        assert self._server.stop(grace=None).wait(PATIENCE)

    def close(self):
        self.cli.close()
        self.stop()
        self._folder.cleanup()
