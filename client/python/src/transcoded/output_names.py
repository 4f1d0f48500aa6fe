"""The names of an output's files. A server may write no others, not even in the same folder."""

import os
import re

from transcode.v1 import spec_pb2

_NUMBER = re.compile(r"%(0\d)?d")


def _is_package(name: str) -> bool:
    return name.lower().endswith((".m3u8", ".mpd"))


def has_many_files(name: str, spec: spec_pb2.TranscodeSpec) -> bool:
    return bool(_is_package(name) or _NUMBER.search(name) or spec.HasField("ladder")
                or len(spec.renditions) > 1 or spec.HasField("sprite_interval"))


def _member_prefix(playlist: str) -> str:
    """What the daemon begins the names of segments and sheets with, as in base/package_name.h."""
    stem = (playlist.rpartition(".")[0] if "." in playlist else playlist).encode()
    plain = re.sub(rb"[^A-Za-z0-9.-]", b"_", stem[:120])
    if plain == stem:
        return f"{plain.decode()}-"
    fnv = 2166136261
    for byte in stem:
        fnv = (fnv ^ byte) * 16777619 % 2**32
    return f"{plain.decode()}-{fnv:08x}-"


def _sheets(index: str) -> str:
    return re.escape(_member_prefix(index)) + r"sheet-\d+\.jpg"


def file_names(name: str) -> re.Pattern[str]:
    """Matches the whole name of each file that the output `name` can have."""
    stem, extension = (re.escape(part) for part in os.path.splitext(name))
    forms = [re.escape(name)]
    if _is_package(name):
        prefix = _member_prefix(name)
        forms += [rf"{stem}(\.m3u8|\.mpd|-poster\.jpg)", _sheets(f"{prefix}sprites.vtt"),
                  re.escape(prefix) + r"[^/\\\x00]*\.(m3u8|mp4|m4s|ts|vtt)"]
    else:
        forms += [rf"{stem}-[\w-]+{extension}", _sheets(name)]
        if number := _NUMBER.search(name):
            forms.append(re.escape(name[:number.start()]) + r"\d+" + re.escape(name[number.end():]))
    return re.compile("|".join(forms), re.ASCII)
