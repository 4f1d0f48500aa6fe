"""Makes a bundled library quicker to load, as two flags of the linker would have.

conda-forge has gRPC and Abseil only as some ninety shared libraries, and every command pays for
loading them.
"""

from __future__ import annotations

import struct
from pathlib import Path
from typing import NamedTuple

# Programs may replace operator new, or the unwinder.
_INTERPOSABLE = ("libstdc++.", "libgcc_s.")

_SEGMENT = struct.Struct("<IIQQQQQQ")
_RELOCATION = struct.Struct("<QIIq")
_SYMBOL = struct.Struct("<IBBHQQ")
_PT_LOAD, _PT_DYNAMIC = 1, 2
_PF_WRITE = 2
_DT_SYMTAB, _DT_RELA, _DT_RELASZ = 6, 7, 8
_R_64, _R_GLOB_DAT, _R_RELATIVE = 1, 6, 8
_STT_FUNC = 2


class _Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    physical_address: int
    file_size: int
    memory_size: int
    alignment: int


def _segments(data: bytearray) -> dict[int, _Segment]:
    """By where each one's header lies in the file."""
    [start], [count] = struct.unpack_from("<Q", data, 32), struct.unpack_from("<H", data, 56)
    places = range(start, start + count * _SEGMENT.size, _SEGMENT.size)
    return {place: _Segment(*_SEGMENT.unpack_from(data, place)) for place in places}


def _bind_own_functions(data: bytearray) -> None:
    """As -Bsymbolic-functions: the loader no longer looks up the library's calls to itself."""
    segments = _segments(data).values()

    def offset_of(address: int) -> int:
        return next(s.offset + address - s.address for s in segments
                    if s.type == _PT_LOAD and 0 <= address - s.address < s.file_size)

    [dynamic] = [s for s in segments if s.type == _PT_DYNAMIC]
    entries = data[dynamic.offset:dynamic.offset + dynamic.file_size]
    tags = {tag: value for tag, value in struct.iter_unpack("<qQ", entries)}
    symbols, first = offset_of(tags[_DT_SYMTAB]), offset_of(tags[_DT_RELA])
    for place in range(first, first + tags[_DT_RELASZ], _RELOCATION.size):
        target, kind, symbol, addend = _RELOCATION.unpack_from(data, place)
        if kind in (_R_64, _R_GLOB_DAT):
            entry = symbols + symbol * _SYMBOL.size
            _, info, _, section, value, _ = _SYMBOL.unpack_from(data, entry)
            if info & 0xF == _STT_FUNC and section != 0:
                _RELOCATION.pack_into(data, place, target, _R_RELATIVE, 0, value + addend)


def _join_read_only_segments(data: bytearray) -> None:
    """As -z noseparate-code: one mapping in place of three."""
    loads = [(place, s) for place, s in _segments(data).items() if s.type == _PT_LOAD]
    first_place, joined = loads[0]
    for place, following in loads[1:]:
        in_line = following.address - following.offset == joined.address - joined.offset
        if ((joined.flags | following.flags) & _PF_WRITE or not in_line
                or following.file_size != following.memory_size):
            break
        size = following.offset + following.file_size - joined.offset
        joined = joined._replace(flags=joined.flags | following.flags, file_size=size,
                                 memory_size=size)
        _SEGMENT.pack_into(data, first_place, *joined)
        _SEGMENT.pack_into(data, place, *[0] * len(_Segment._fields))


def rewrite(library: Path) -> None:
    data = bytearray(library.read_bytes())
    if not library.name.startswith(_INTERPOSABLE):
        _bind_own_functions(data)
    _join_read_only_segments(data)
    library.write_bytes(data)
