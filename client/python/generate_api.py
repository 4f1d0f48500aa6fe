"""usage: generate_api.py PROTOS FOLDER

Writes the package transcode.v1, the API's messages and their type stubs, into FOLDER.
"""

import importlib.util
import re
import shutil
import subprocess
import sys
from pathlib import Path

MODULE = '''"""The messages of {proto}. Generated; do not edit."""

from google.protobuf import descriptor_pool as _descriptor_pool
from google.protobuf.internal import builder as _builder
{imports}

DESCRIPTOR = _descriptor_pool.Default().AddSerializedFile({descriptor})
_builder.BuildMessageAndEnumDescriptors(DESCRIPTOR, globals())
_builder.BuildTopDescriptorsAndMessages(DESCRIPTOR, __name__, globals())
'''


def find_protoc() -> list[str]:
    if importlib.util.find_spec("grpc_tools"):
        return [sys.executable, "-m", "grpc_tools.protoc"]
    if program := shutil.which("protoc"):
        return [program]
    sys.exit("building transcoded needs grpcio-tools, or protoc 3.20 or later on PATH")


def portable(module: str, proto: Path) -> str:
    """protoc's module refuses any protobuf older than protoc. Its descriptor suits them all."""
    descriptor = re.search(r"AddSerializedFile\((b'.*')\)", module)
    if not descriptor:
        sys.exit(f"protoc made a module of an unknown form from {proto}")
    imports = re.findall(r"^from \S+ import \w+_pb2 as \w+$", module, re.MULTILINE)
    return MODULE.format(proto=proto.name, imports="\n".join(imports), descriptor=descriptor[1])


def generate(root: Path, folder: Path) -> None:
    protos = sorted(root.glob("transcode/v1/*.proto"))
    package = folder / "transcode/v1"
    shutil.rmtree(package, ignore_errors=True)
    package.mkdir(parents=True)
    subprocess.run([*find_protoc(), f"-I{root}", f"--python_out={folder}", f"--pyi_out={folder}",
                    *protos], check=True)
    for proto in protos:
        module = package / f"{proto.stem}_pb2.py"
        module.write_text(portable(module.read_text(), proto))
    (package / "__init__.py").touch()
    (package / "py.typed").touch()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    generate(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
