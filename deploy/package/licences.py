"""Lists the conda packages that the bundle holds parts of, and copies their licences."""

from __future__ import annotations

import json
import shutil
from pathlib import Path
from typing import Any

# These are compiled into the programs, so no library file leads to them.
_HEADER_ONLY = {"cli11", "cpp-httplib", "ffnvcodec-headers", "nlohmann_json", "utfcpp"}
# These ask for no notice beside compiled code, and their packages have no text.
_NO_TEXT = {"blessing", "BSL-1.0"}
# These leave their licence to another package of the same recipe.
_TEXT_IN = {"libfreetype6": "freetype"}

_PREFACE = """\
transcoded's own source is under the MIT licence. These programs are linked with x264, x265 and a
GPL build of FFmpeg, so the package as a whole is under the GNU GPL, version 3 or later.

It holds parts of the conda-forge packages below. The folder of each name has its licence. The
libraries are changed only in how they are linked and in the paths at which they look for files.

"""


def _copy_texts(package: dict[str, Any], environment: Path, folder: Path) -> None:
    cached = Path(package["extracted_package_dir"], "info/licenses")
    if cached.is_dir():
        shutil.copytree(cached, folder, copy_function=shutil.copyfile)
        return
    installed = [name for name in package["files"] if name.startswith("share/licenses/")]
    if not installed and package["license"] not in _NO_TEXT:
        raise SystemExit(f"found no licence of {package['name']} in {cached}. If the package cache "
                         f"was cleaned, remove {environment} and run ./dev package again.")
    for name in installed:
        folder.mkdir(exist_ok=True)
        shutil.copyfile(environment / name, folder / Path(name).name)


def collect(libraries: list[Path], environment: Path, folder: Path) -> None:
    unclaimed = {str(path.resolve().relative_to(environment.resolve())) for path in libraries}
    folder.mkdir(parents=True)
    rows = []
    records = (json.loads(path.read_bytes()) for path in environment.glob("conda-meta/*.json"))
    packages = {record["name"]: record for record in records}
    for name, package in sorted(packages.items()):
        if name in _HEADER_ONLY or unclaimed.intersection(package["files"]):
            unclaimed.difference_update(package["files"])
            _copy_texts(packages[_TEXT_IN.get(name, name)], environment, folder / name)
            rows.append("{name:20} {version:14} {build:22} {license}\n".format_map(package))
    if unclaimed:
        raise SystemExit(f"no conda package owns {', '.join(sorted(unclaimed))}")
    (folder / "README").write_text(_PREFACE + "".join(rows))
