"""Watches a GPU's memory while commands run."""

import ctypes
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from programs import Command, Failed, run_batch


class Card:
    """One GPU, as NVML sees it."""

    def __init__(self, uuid: str) -> None:
        try:
            self._nvml = ctypes.CDLL("libnvidia-ml.so.1")
        except OSError as error:
            raise Failed(str(error)) from error
        self._handle = ctypes.c_void_p()
        self._call("nvmlInit_v2")
        self._call("nvmlDeviceGetHandleByUUID", uuid.encode(), ctypes.byref(self._handle))

    def used_mib(self) -> float:
        total_free_used = (ctypes.c_ulonglong * 3)()
        self._call("nvmlDeviceGetMemoryInfo", self._handle, total_free_used)
        return float(total_free_used[2]) / 2**20

    def close(self) -> None:
        self._call("nvmlShutdown")

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._nvml, name)(*arguments):
            raise Failed(f"{name} returned {status}")


def peak(card: Card, commands: Sequence[Command], streams: Callable[[], int]) -> tuple[float, int]:
    """The most MiB in use, and the most streams, while all the commands run at once."""
    most_mib, most_streams = 0.0, 0
    with ThreadPoolExecutor(1) as pool:
        batch = pool.submit(run_batch, commands, len(commands))
        while not batch.done():
            most_mib, most_streams = max(most_mib, card.used_mib()), max(most_streams, streams())
            time.sleep(0.05)
        batch.result()
    return most_mib, most_streams
