"""The names of an output's files. A server may write no others, not even in the same folder."""

import os
import re

from transcode.v1 import spec_pb2

_NUMBER = re.compile(r"%(0\d)?d")


def is_package(name: str) -> bool:
    return name.lower().endswith((".m3u8", ".mpd"))


def has_many_files(name: str, spec: spec_pb2.TranscodeSpec) -> bool:
    return bool(is_package(name) or _NUMBER.search(name) or spec.HasField("ladder")
                or len(spec.renditions) > 1 or spec.HasField("sprite_interval"))


def name_hash(name: bytes) -> int:
    """FNV-1a, as in base/package_name.h."""
    fnv = 2166136261
    for byte in name:
        fnv = (fnv ^ byte) * 16777619 % 2**32
    return fnv


def member_prefix(playlist: str) -> str:
    """What the daemon begins the names of segments and sheets with, as in base/package_name.h."""
    stem = os.fsencode(playlist.rpartition(".")[0] if "." in playlist else playlist)
    plain = re.sub(rb"[^A-Za-z0-9.-]", b"_", stem[:120])
    if plain == stem:
        return f"{plain.decode()}-"
    return f"{plain.decode()}-{name_hash(stem):08x}-"


def playlists_of_segment(name: str) -> list[str]:
    """Those that could come to have a segment, or a segments' header, of this name."""
    if not re.search(r"-(init[^-]*\.mp4|[0-9]{5,}\.(ts|m4s))$", name):
        return []
    return [f"{name[:track.start()]}.m3u8" for track in re.finditer("-(v|audio)", name)]


def _sheets(index: str) -> str:
    return re.escape(member_prefix(index)) + r"sheet-\d+\.jpg"


def file_names(name: str) -> re.Pattern[str]:
    """Matches the whole name of each file that the output `name` can have."""
    stem, extension = (re.escape(part) for part in os.path.splitext(name))
    forms = [re.escape(name)]
    if is_package(name):
        prefix = member_prefix(name)
        forms += [rf"{stem}(\.m3u8|\.mpd|-poster\.jpg)", _sheets(f"{prefix}sprites.vtt"),
                  re.escape(prefix) + r"[^/\\\x00]*\.(m3u8|mp4|m4s|ts|vtt)"]
    else:
        forms += [rf"{stem}-[\w-]+{extension}", _sheets(name)]
        if number := _NUMBER.search(name):
            forms.append(re.escape(name[:number.start()]) + r"\d+" + re.escape(name[number.end():]))
    return re.compile("|".join(forms), re.ASCII)
