"""Reads the values of options, some of which may be written as on the command line.

Each function raises ValueError with what it expected.
"""

import re
from collections.abc import Iterable, Sequence
from datetime import timedelta
from fractions import Fraction
from typing import Any

from google.protobuf.duration_pb2 import Duration

from transcoded.options import Rate, Time

_NUMBER = r"(?:\d+\.?\d*|\.\d+)"
_SECONDS_IN = {"d": 86400, "h": 3600, "min": 60, "ms": 0.001, "m": 60, "sec": 1, "s": 1}
_TIME_PART = rf"({_NUMBER})({'|'.join(_SECONDS_IN)})"
_SYNONYMS = {"auto": "unspecified", "h265": "hevc", "jpg": "jpeg", "m3u8": "hls", "mpd": "dash"}


def _seconds(time: Time) -> float:
    if isinstance(time, timedelta):
        return time.total_seconds()
    if not isinstance(time, str):
        return time
    if re.fullmatch(rf"{_NUMBER}|\d+(:[0-5]?\d){{1,2}}(\.\d*)?", time):
        return sum(float(part) * 60.0 ** i for i, part in enumerate(reversed(time.split(":"))))
    if re.fullmatch(f"({_TIME_PART})+", time):
        return sum(float(count) * _SECONDS_IN[unit] for count, unit in re.findall(_TIME_PART, time))
    raise ValueError('expected a time such as 90, "90s" or "1:30"')


def duration(time: Time) -> Duration:
    seconds = _seconds(time)
    if not 0 <= seconds < 1e11:
        raise ValueError("expected a time from zero up")
    whole, microseconds = divmod(round(seconds * 1_000_000), 1_000_000)
    return Duration(seconds=whole, nanos=microseconds * 1000)


def rate(value: Rate) -> int:
    match = re.fullmatch(rf"({_NUMBER})([kmg]?)", str(value).lower())
    if not match or not float(match[1]):
        raise ValueError('expected a rate such as 48000, "800k" or "3M"')
    return round(float(match[1]) * {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}[match[2]])


def file_size(value: int | str) -> int:
    match = re.fullmatch(rf"({_NUMBER}) ?(?:([kmgt])(ib|b)?|b)?", str(value).lower())
    unit = 1024 if match and match[3] == "ib" else 1000
    size = int(Fraction(match[1]) * unit ** " kmgt".index(match[2] or " ")) if match else 0
    if size < 1:
        raise ValueError('expected a size such as 500000, "10MB" or "8MiB"')
    return size


def frame_rate(value: float | str) -> float:
    if not re.fullmatch(rf"{_NUMBER}|\d+/[1-9]\d*", str(value)) or not Fraction(value):
        raise ValueError('expected frames a second, such as 25 or "30000/1001"')
    return float(Fraction(value))


def numbers(value: Sequence[int] | str, form: str) -> Sequence[int]:
    """`form` is such as "WxH"."""
    parts = re.split("[x+]", value) if isinstance(value, str) else value
    if len(parts) != len(re.split("[x+]", form)) or not all(str(n).isdecimal() for n in parts):
        raise ValueError(f"expected {form}, or those numbers in a tuple")
    return [int(part) for part in parts]


def words(value: Iterable[Any] | str) -> list[str]:
    return [str(word).strip() for word in (value.split(",") if isinstance(value, str) else value)]


def choice(enum: Any, prefix: str, value: str) -> Any:
    """The member of one of the API's enums, whose names begin with `prefix`."""
    members = {name.removeprefix(prefix).lower().replace("_", "-"): number
               for name, number in enum.items()}
    word = str(value).lower()
    word = _SYNONYMS.get(word, word)
    if word not in members:
        raise ValueError("expected one of " + ", ".join(list(members)[1:]))
    return members[word]
