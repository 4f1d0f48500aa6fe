"""The API in Python, generated from the protos on import."""

import importlib
import os
import subprocess
import sys
import tempfile
import types

from harness import PATIENCE, SOURCE

# The tests fork only to exec, and gRPC's fork handlers can hang on that.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
grpc = importlib.import_module("grpc")


def generate_into(folder, source=SOURCE):
    """Returns the protos. It takes the system's protoc, which suits the system's Python."""
    protos = sorted((source / "proto/transcode/v1").glob("*.proto"))
    subprocess.run(["/usr/bin/protoc", "-I", source / "proto", f"--python_out={folder}",
                    "--plugin=protoc-gen-grpc=/usr/bin/grpc_python_plugin",
                    f"--grpc_out={folder}", *protos], check=True, timeout=PATIENCE)
    return protos


def _generate():
    with tempfile.TemporaryDirectory() as folder:
        protos = generate_into(folder)
        sys.path.insert(0, folder)
        names = {}
        for proto in protos:
            names.update(vars(importlib.import_module(f"transcode.v1.{proto.stem}_pb2")))
        stubs = importlib.import_module("transcode.v1.service_pb2_grpc")
        sys.path.remove(folder)
    return types.SimpleNamespace(**names), stubs


# `pb` holds every message and enum value of transcode.v1.
pb, rpc = _generate()


def connect(address, options=()):
    return grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0),
                                           ("grpc.use_local_subchannel_pool", 1), *options])


def requests(data=b"", chunk=1 << 20, **start):
    """The messages of a Transcode call; `start` holds TranscodeStart's fields."""
    yield pb.TranscodeRequest(start=pb.TranscodeStart(**start))
    for offset in range(0, len(data), chunk):
        yield pb.TranscodeRequest(input=data[offset:offset + chunk])


def collect(call):
    """Reads a Transcode call to its end. Returns the result and {file name: bytes}."""
    result, files = None, {}
    for response in call:
        assert result is None, "a message came after the result"
        if response.HasField("output"):
            files.setdefault(response.output.file_name, bytearray()).extend(response.output.data)
        elif response.HasField("result"):
            result = response.result
    assert result is not None, "the call succeeded without a result"
    return result, files


def failure(error):
    """The names of a grpc.RpcError's code and reason."""
    return error.code().name, dict(error.trailing_metadata() or ()).get("transcode-error-reason")


def health(channel, service=""):
    """Asks grpc.health.v1, whose two messages are one short field each."""
    check = channel.unary_unary("/grpc.health.v1.Health/Check")
    answer = check(b"\x0a" + bytes([len(service)]) + service.encode(), timeout=PATIENCE)
    return {b"\x08\x01": "SERVING", b"\x08\x02": "NOT_SERVING"}.get(answer, "UNKNOWN")
